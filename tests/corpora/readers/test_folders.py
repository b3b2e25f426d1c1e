from pathlib import Path

from tx_tui.corpora.readers.folders import FileChoice


def test_numbered_files_without_a_suffix_are_documents():
    paths = [Path("sci.space/60151"), Path("notes.txt"), Path("Makefile"), Path("LICENSE")]
    assert FileChoice(documents=(".txt",)).belonging(paths) == paths[:2]
    assert FileChoice(parallel=(".de", ".en")).belonging(paths) == []

"""Word vectors as word2vec text, and as the pair of TSV files that the projector loads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tx_tui.corpora.common.printable import printable, spreadsheet_cell


def write_embeddings(words: Sequence[str], vectors: NDArray[np.float32], folder: Path) -> None:
    # A reader would take a space for the end of the word.
    names = ["_".join(printable(word).split()) or "_" for word in words]
    row_format = "\t".join(["%.9g"] * vectors.shape[1]) + "\n"  # 9 digits restore any float32
    with (
        (folder / "word2vec.txt").open("w", encoding="utf-8") as word2vec,
        (folder / "vectors.tsv").open("w", encoding="utf-8") as table,
        (folder / "metadata.tsv").open("w", encoding="utf-8") as labels,
    ):
        word2vec.write(f"{len(words)} {vectors.shape[1]}\n")
        for name, vector in zip(names, vectors, strict=True):
            row = row_format % tuple(vector.tolist())
            word2vec.write(name + " " + row.replace("\t", " "))
            table.write(row)
            labels.write(f"{_label(name)}\n")  # with one column, the projector wants no header


def _label(word: str) -> str:
    # The projector knows no quoting, and a spreadsheet would unquote `"=1"` into a formula.
    return f"'{word}" if word.startswith('"') else spreadsheet_cell(word)

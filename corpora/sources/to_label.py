"""A source as the texts that a model is to label."""

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.labelled import KIND, Labelled
from tx_tui.corpora.readers import files, registry
from tx_tui.corpora.readers.file_reader import FileReader
from tx_tui.corpora.readers.text import tagged
from tx_tui.corpora.record_types.labelled import LabelledTexts
from tx_tui.corpora.record_types.texts import TextColumn, Texts
from tx_tui.corpora.records import GAP, Text, citation
from tx_tui.corpora.sources import locations
from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.corpora.sources.reading import check_source, read
from tx_tui.corpora.spec import DataSpec, Progress


def texts_to_label(spec: DataSpec, whole_files: bool, progress: Progress) -> list[Labelled]:
    """Returns each line, paragraph, row or sentence. A treebank's sentences keep their words.

    With `whole_files`, each of several documents is one text, as it is in the folder of a class.
    """
    entry = CATALOG.get(spec.source.lower())
    if entry and entry.kind == KIND:
        return list(read(spec, KIND, progress).all())
    if entry or spec.source.startswith(locations.HUB_PREFIX):
        return list(map(_unlabelled, read(spec, "texts", progress).all()))
    spec = check_source(spec, KIND)
    reader = FileReader[Text](spec, TextColumn, progress, verbatim=False)
    paths = reader.unpack(locations.local_files(spec, KIND, progress), LabelledTexts().files(spec))
    found: list[Labelled] = []
    for path in paths:
        if files.format_suffix(path) in tagged.SUFFIXES:
            found += (each for file in reader.opened([path]) for each in tagged.read(file))
            continue
        Texts().read(reader, [path])
        texts = list(map(_unlabelled, reader.records.splits.pop("train")))
        if whole_files and len(paths) > 1 and files.format_suffix(path) not in registry.TABLES:
            whole = " ".join(text.text for text in texts)
            texts = [Labelled(whole, (), (), files.escaped(f"{path.parent.name}/{path.name}"))]
        found += texts
    if not found:
        raise UserError(f"{spec.source} has no text in it: choose another source")
    return found


def _unlabelled(text: Text) -> Labelled:
    return Labelled(" ".join(text.text.replace(GAP, " ").split()), (), (), citation(text.places, 0))

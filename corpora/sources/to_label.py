"""A source as the texts that a model is to label."""

from contextlib import suppress
from dataclasses import replace as replace_fields

from msgspec.structs import replace

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.labelled import KIND, Labelled
from tx_tui.corpora.readers import files, registry
from tx_tui.corpora.readers.base import File
from tx_tui.corpora.readers.file_reader import FileReader
from tx_tui.corpora.readers.label_columns import LabelColumns
from tx_tui.corpora.readers.tabular import labelled_tables
from tx_tui.corpora.readers.text import tagged
from tx_tui.corpora.record_types.labelled import LabelledTexts
from tx_tui.corpora.record_types.texts import TextColumn, Texts
from tx_tui.corpora.records import GAP, Text, citation
from tx_tui.corpora.sources import locations
from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.corpora.sources.download import fetch
from tx_tui.corpora.sources.reading import check_source, read
from tx_tui.corpora.spec import DataSpec, Progress


def texts_to_label(spec: DataSpec, whole_files: bool, progress: Progress) -> list[Labelled]:
    """Returns each line, paragraph, row or sentence. A treebank's sentences keep their words.

    With `whole_files`, each of several documents is one text, as it is in the folder of a class.
    """
    entry = CATALOG.get(spec.source.lower())
    if entry and entry.kind != KIND:
        return list(map(_unlabelled, read(spec, "texts", progress).all()))
    spec = check_source(spec, KIND)
    as_text = replace(spec, columns="".join(spec.column_names[:1]))
    reader = FileReader[Text](as_text, TextColumn, progress, verbatim=False)
    if spec.source.startswith(locations.HUB_PREFIX):
        from tx_tui.corpora.sources import hub

        splits, reader.card, _ = hub.dataset(spec.source, progress)
        given = [path for paths in splits.values() for path in paths]
    elif spec.source in CATALOG:
        given = fetch(spec.source, progress)
    else:
        given = locations.local_files(spec, KIND, progress)
    paths = reader.unpack(given, LabelledTexts().files(spec))
    found: list[Labelled] = []
    for path in paths:
        (file,) = reader.opened([path])
        if own := _labelled(replace_fields(file, spec=spec)):
            found += own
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


def _labelled(file: File) -> list[Labelled]:
    """Reads a file of tagged words as training does, so that it keeps its words and sentences."""
    if tagged.holds_tagged_words(file):
        return list(tagged.read(file, keeps_lines=True))
    if read_rows := registry.table_reader(file):
        table = replace_fields(file, choice=LabelColumns(file.spec, str(file.path)))
        with suppress(UserError):  # a table to label need not have labels
            found = list(labelled_tables.read(table, read_rows(table)))
            if any(each.spans for each in found):
                return found
    return []

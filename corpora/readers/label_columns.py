"""Which columns of a table hold a text, its label and its document, and the labels' names."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.readers import files
from tx_tui.corpora.readers.base import File
from tx_tui.corpora.readers.columns import ColumnChoice, by_name

_WORDS = ("tokens", "words", "word", "token", "form")
_TEXTS = ("text", "sentence", "content", *_WORDS, "review", "data")
_TAGS = ("ner_tags", "ner", "tags", "tag", "upos", "pos_tags", "pos")
_LABELS = (
    *("label", "labels", "entities", *_TAGS[:4]),
    *("class", "category", "sentiment", "genre", "author", *_TAGS[4:]),
)
_ID = r"(id|no|nr|num|number|idx|index|name|title)?"
_GROUPS = {
    "document": [
        re.compile(name + _ID)
        for name in ("document", "doc", "work", "novel", "play", "title", "book", "poem", "file")
    ],
    "sentence": [re.compile(f"(sentence|sent){_ID}")],
}


@dataclass(frozen=True)
class LabelColumns(ColumnChoice):
    chosen: dict[str, str] = field(default_factory=dict, compare=False)
    """What each cell of the rows is for, in their order, and the name of its column."""

    counts = (2, 1, 3)
    example = "the text and its label, like text,label, and its document if there is one"
    too_few = "give the text and its label a column each"
    nested = True

    @property
    def wanted(self) -> str:
        return "the text and its label"

    def usual(self, names: Sequence[str]) -> list[list[list[int]]]:
        """Returns the usual layouts. Tags go with words, even if the whole text has a column."""
        singular = [name for name in _WORDS if name != "words"]  # which may be their count
        return [
            [text, label]
            for texts, labels in ((singular, _TAGS), (_TEXTS, _LABELS))
            for text in filter(None, (by_name(name, names) for name in texts))
            for label in filter(None, (by_name(name, names) for name in labels))
        ]

    def is_header(self, row: Sequence[str]) -> bool:
        return super().is_header(row) or any(by_name(name, row) for name in ("label", "class"))

    def columns(self, names: Sequence[str]) -> list[int]:
        """Returns the columns of text and label, and any that are named for their groups."""
        if len(self.spec.column_names) == 1:
            raise UserError(f"{self.name} is a table: give --columns {self.example}")
        found = super().columns(names)
        if not self.spec.columns and not self.named(names):
            is_label_first = any(found[0] in by_name(name, names) for name in _LABELS)
            if is_label_first or any(found[1] in by_name(name, names) for name in _TEXTS):
                found.reverse()
        roles = dict(zip(("text", "label", "document"), found, strict=False))
        bare = {at: re.sub(r"[\W_]", "", it.casefold()) for at, it in enumerate(names)}
        for role, patterns in _GROUPS.items():
            fitting = (at for each in patterns for at in bare if each.fullmatch(bare[at]))
            if (at := next((at for at in fitting if at not in found), None)) is not None:
                roles.setdefault(role, at)
        self.chosen.clear()
        self.chosen.update({role: names[at] for role, at in roles.items()})
        return list(roles.values())


def class_names(file: File, column: str) -> dict[str, str]:
    """Maps a column's numbers to the names that `datasets` keeps. There, -1 means no label."""
    feature: object = _stored_features(file) or file.card.features
    for name in column.split("."):
        feature = feature.get(name) if isinstance(feature, Mapping) else None
    while isinstance(feature, Mapping | list) and feature and "names" not in feature:
        feature = feature[0] if isinstance(feature, list) else feature.get("feature")  # a list's
    names = feature.get("names") if isinstance(feature, Mapping) else None
    if not isinstance(names, list):
        return {}
    return {"-1": ""} | {str(number): str(name) for number, name in enumerate(names)}


def _stored_features(file: File) -> object:
    """Returns the features that `datasets` has written into a Parquet or Arrow file, if any."""
    suffix = files.format_suffix(file.path)
    if suffix not in (".parquet", ".arrow"):
        return None
    import pyarrow as pa
    import pyarrow.parquet

    if suffix == ".parquet":
        schema = pyarrow.parquet.read_schema(pa.BufferReader(file.content))
    else:
        schema = pa.ipc.open_stream(file.content).schema
    with suppress(KeyError, TypeError, msgspec.DecodeError):
        return msgspec.json.decode(schema.metadata[b"huggingface"])["info"]["features"]
    return None

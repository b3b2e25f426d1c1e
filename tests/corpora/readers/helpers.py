from pathlib import Path

from tx_tui.corpora.readers.base import File
from tx_tui.corpora.record_types.texts import TextColumn
from tx_tui.corpora.records import Records
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec


def in_memory(name, text):
    return File(
        path=Path(name),
        content=text.encode(),
        spec=DataSpec(source=name),
        choice=TextColumn(DataSpec(source=name), name),
        records=Records(),
        room=10**6,
        tick=lambda: None,
    )


def records_of(source, **settings):
    return read(DataSpec(source=str(source), **settings), "texts")


def cited(source):
    """Each stretch of text, after its citation."""
    records = records_of(source)
    return [
        (citation, text[start:end].strip())
        for text, places, _ in records.splits["train"]
        for (start, citation), (end, _) in zip(places, [*places[1:], (None, "")], strict=True)
    ]

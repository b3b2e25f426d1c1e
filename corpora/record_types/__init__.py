"""The record types by name. To add one, write its module and list it here."""

from pkgutil import resolve_name
from typing import Any

from tx_tui.corpora.record_types.base import RecordType
from tx_tui.corpora.spec import Kind

_TYPES = {
    "texts": "tx_tui.corpora.record_types.texts:Texts",
    "pairs": "tx_tui.corpora.record_types.pairs:SentencePairs",
    "labelled texts": "tx_tui.corpora.record_types.labelled:LabelledTexts",
    "conversations": "tx_tui.corpora.record_types.conversations:Conversations",
}


def record_type(kind: Kind) -> RecordType[Any]:
    found: RecordType[Any] = resolve_name(_TYPES[kind])()
    return found

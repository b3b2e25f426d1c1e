"""Text from users, corpora, models and logs, made harmless for terminals and spreadsheets."""

import re

_LINE_BREAKS = re.compile(r"[\t\n\v\f\r\x85\u2028\u2029]")
# C0 and C1 controls, marks that reorder a line, and surrogates, which can't be encoded.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` on one line, without control characters."""
    return _CONTROLS.sub("", _LINE_BREAKS.sub(" ", text))


def spreadsheet_cell(text: str) -> str:
    """`text` as a cell that no spreadsheet takes for a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

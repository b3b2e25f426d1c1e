"""The texts that a script gives to `log`, such as samples. They are kept in `texts.jsonl`."""

from contextlib import suppress
from pathlib import Path

import msgspec

from tx_tui.corpora.common.printable import printable
from tx_tui.engine.logs.tail import LineTail
from tx_tui.engine.runs.events import Rewind

MAX_CHARACTERS = 20_000


class LoggedText(msgspec.Struct, tag_field="event", tag="text"):
    step: int
    name: str
    text: str


_DECODER: msgspec.json.Decoder[LoggedText | Rewind] = msgspec.json.Decoder(LoggedText | Rewind)


def storable(text: str) -> str:
    """Cuts a text to the limit, and escapes the lone surrogates that JSON can't hold."""
    cut = text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}…"
    return str(cut.encode(errors="backslashreplace").decode())


def encode_text(step: int, name: str, text: str) -> bytes:
    return msgspec.json.encode(LoggedText(step, name, storable(text))) + b"\n"


class LoggedTexts:
    """Follows `texts.jsonl`. A text replaces an earlier one of the same step and name."""

    def __init__(self, path: Path) -> None:
        self.by_step: dict[int, dict[str, str]] = {}
        self._tail = LineTail(path)

    def load(self) -> bool:
        """Reads to the end of the file. Returns whether there was anything new."""
        has_changed = self._read()
        while not self._tail.caught_up:
            has_changed |= self._read()
        return has_changed

    def _read(self) -> bool:
        data, started_over = self._tail.read()
        if started_over:
            self.by_step = {}
        for line in data.splitlines():
            with suppress(ValueError, RecursionError, msgspec.DecodeError):  # a kill cut it off
                if isinstance(event := _DECODER.decode(line), LoggedText):
                    self.by_step.setdefault(event.step, {})[printable(event.name)] = event.text
                else:
                    self.by_step = {at: own for at, own in self.by_step.items() if at <= event.step}
        return bool(data) or started_over

"""Bytes into lines of text, for files and stdin alike."""

import codecs
import re

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MAX_LINE_CHARACTERS

_WINDOWS_LINE_END = re.compile(r"\r(?<!\r\r)\r*+\n")  # converted twice, it has two returns


def check_encoding(encoding: str) -> str:
    """Returns an encoding's standard name, and refuses one that is unknown."""
    try:
        b"a".decode(encoding, "ignore")
    except (LookupError, ValueError) as error:
        raise UserError(
            f"{encoding!r} is not an encoding: try utf-8, cp1252, latin-1 or utf-16"
        ) from error
    return codecs.lookup(encoding).name


class Decoder:
    """Decodes bytes into text without BOMs, and with one kind of line end.

    A lone carriage return ends a line only where most lines end so, as on old Macs. Elsewhere it is
    a space: as a line end, it would shift one of two parallel files against the other.
    """

    def __init__(self, encoding: str, name: object):
        self.stray_returns = 0
        self._encoding, self._name = encoding, name
        self._decoder = codecs.getincrementaldecoder(encoding)()
        self._lines_done, self._unfinished = 0, ""
        self._returns_end_lines = False

    def decode(self, chunk: bytes, final: bool = True) -> str:
        """The lines that `chunk` completes, with their ends."""
        text = self._unfinished + self._characters(chunk, final).replace("\ufeff", "")
        end = len(text) if final else text.rfind("\n") + 1
        text, self._unfinished = _WINDOWS_LINE_END.sub("\n", text[:end]), text[end:]
        returns = text.count("\r")
        if not self._lines_done:
            self._returns_end_lines = returns > text.count("\n")
        if not self._returns_end_lines:
            self.stray_returns += returns
        text = text.replace("\r", "\n" if self._returns_end_lines else " ")
        self._lines_done += text.count("\n")
        if len(self._unfinished) > MAX_LINE_CHARACTERS:
            raise _too_long(self._name, self._lines_done + 1)
        return text

    def _characters(self, chunk: bytes, final: bool) -> str:
        try:
            if final and not (self._lines_done or self._unfinished or self._decoder.getstate()[0]):
                text = chunk.decode(self._encoding)  # unlike a stream, whole UTF-16 needs no BOM
            else:
                text = self._decoder.decode(chunk, final)
        except UnicodeError as error:
            before = chunk[: getattr(error, "start", 0)].decode(self._encoding, "replace")
            raise self._misread(before, "such as cp1252 or utf-16") from error
        if "\x00" in text:
            advice = "such as utf-16-le, or save it as plain text: it has NUL bytes"
            raise self._misread(text.partition("\x00")[0], advice)
        return text

    def _misread(self, before: str, advice: str) -> UserError:
        line = self._lines_done + before.count("\n") + 1
        return UserError(
            f"{self._name}, line {line} is not {self._encoding} text. "
            f"Name its encoding with --encoding, {advice}"
        )


def split_lines(text: str, name: object) -> list[str]:
    """Splits at newlines only. `str.splitlines` would also split at U+2028, U+0085 and others."""
    lines = text.split("\n")
    if max(map(len, lines)) > MAX_LINE_CHARACTERS:
        number = next(n for n, line in enumerate(lines, 1) if len(line) > MAX_LINE_CHARACTERS)
        raise _too_long(name, number)
    return lines


def _too_long(name: object, line: int) -> UserError:
    return UserError(
        f"{name}, line {line} has over {MAX_LINE_CHARACTERS:,} characters: break it up"
    )

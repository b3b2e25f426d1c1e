"""A whole work as it is written, with its citations, to be read a passage at a time."""

import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, Self

import regex

from tx_tui.corpora.records import GAP, Places, citation, show_gaps
from tx_tui.corpora.sources.reading import check_source, read
from tx_tui.corpora.spec import DataSpec, Progress
from tx_tui.corpora.supplements import bracketed, by_character, is_attested
from tx_tui.corpora.tokenization.greek import ELISION
from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.engine.probes.adapters.base import MaskedLM

_REACH = 400  # characters: more than a model's window has on one side of a word
_LETTER = regex.compile(rf"(?!{ELISION})[\p{{L}}\p{{N}}]\p{{M}}*")
_BREAK = regex.compile(rf"[\s{GAP}]|\Z")
_LONGEST_RUN = 200  # without a space, as in a script that has none


class Stretch(NamedTuple):
    """Words with no gap among them."""

    words: list[Word]
    spans: list[tuple[int, int]]
    """Where each word stands in the work. A word without letters has an empty span."""


class Work(NamedTuple):
    text: str
    places: Places
    source: str = ""
    """The work's source, with its paths absolute."""
    signs: str = ""
    """Whose each character is: see `supplements`."""

    @classmethod
    def read(cls, spec: DataSpec, progress: Progress) -> Self:
        spec = check_source(spec, "texts")
        records = read(spec, "texts", progress)
        parts: list[str] = []
        places: list[tuple[int, str]] = []
        size, signs = 0, list[str]()
        for number, (text, own, own_signs) in enumerate(records.all(), 1):
            first = len(parts)
            bounds = [*(own or [(0, "")]), (len(text), "")]
            for (start, name), (stop, _) in pairwise(bounds):
                places.append((size, name or f"text {number}"))
                parts.append(unicodedata.normalize("NFC", text[start:stop]))
                size += len(parts[-1])
            parts.append("\n")
            signs.append(by_character("".join(parts[first:]), own_signs))
            size += 1
        return cls("".join(parts), places, spec.source, "".join(signs))

    def is_attested(self, start: int, stop: int) -> bool:
        return is_attested(self.signs[start:stop])

    def where(self, offset: int) -> str:
        return citation(self.places, offset)

    def break_after(self, offset: int) -> int:
        """The first offset from there on that is in no word."""
        offset = min(offset, len(self.text))
        found = _BREAK.search(self.text, offset, offset + _LONGEST_RUN)
        return found.start() if found else offset

    def around(self, start: int, stop: int, reach: int = _REACH) -> tuple[str, str]:
        """What stands before `start` and after `stop`."""
        first, last = self._widened(start, stop, reach)
        return self.shown(first, start).lstrip(), self.shown(stop, last).rstrip()

    def shown(self, start: int, stop: int) -> str:
        """A part of the work on one line, in its editor's brackets."""
        characters = bracketed(self.text[start:stop], self.signs[start:stop])
        return regex.sub(r"\s+", " ", show_gaps("".join(characters)))

    def stretches(self, model: MaskedLM, start: int, stop: int) -> Iterator[Stretch]:
        """Yields the words from `start` to `stop`, with their context, as `model` reads them."""
        offset, last = self._widened(start, stop, _REACH)
        for part in self.text[offset:last].split(GAP):
            words = model.words(" ".join(part.split()))
            # The model may change a letter's case or spelling, but it keeps their number.
            letters = [match.span() for match in _LETTER.finditer(part)]
            spans, done = [], 0
            for word in words:
                own = letters[done : (done := done + len(_LETTER.findall(word.text)))]
                spans.append((offset + own[0][0], offset + own[-1][1]) if own else (0, 0))
            yield Stretch(words, spans)
            offset += len(part) + len(GAP)

    def _widened(self, start: int, stop: int, reach: int) -> tuple[int, int]:
        first = min(start, self.break_after(start - reach)) if start > reach else 0
        return first, self.break_after(stop + reach)

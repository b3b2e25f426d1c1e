"""The broken and lost words of a typed edition, and writing letters back into them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import regex

from tx_tui.corpora.common.scripts import UNSPACED
from tx_tui.corpora.leiden import grammar
from tx_tui.corpora.leiden.detection import has_marks
from tx_tui.corpora.leiden.grammar import CLOSERS, Piece
from tx_tui.corpora.leiden.lengths import Length
from tx_tui.corpora.records import GAP
from tx_tui.corpora.tokenization.words import MASK_WORD, TYPED_MASK

_WHOLE = "\ufdd0"  # stands for a typed mask, which joins no letters
_IN_WORD = rf"(?:(?!{UNSPACED})[\p{{L}}\p{{M}}{GAP}])"  # in other scripts, each letter is a word
_WORD = regex.compile(rf"{_WHOLE}|{_IN_WORD}++(?:(?<=\p{{Greek}}\p{{M}}*{GAP}*)['’᾽᾿])?")
_OPENERS = {closing: opening for opening, closing in CLOSERS.items()}
_BRACKET = regex.compile(r"\[(?!(?i:MASK)\]|\d+\])")


class BrokenWord(NamedTuple):
    """A word with lost letters, or a place where whole words are lost."""

    typed: str
    letters: list[str]
    """The letters that survive before, between and after the losses."""
    losses: list[Piece]
    """The stretches that are lost, with offsets from the start of `typed`."""

    @property
    def is_mask(self) -> bool:
        return self.losses[0].is_mask

    @property
    def lengths(self) -> list[Length]:
        return [loss.lost or Length() for loss in self.losses]

    def written(self, supplied: Sequence[str]) -> str:
        """Returns the word as it was typed, with the letters for each loss in square brackets."""
        text, done = "", 0
        for loss, letters in zip(self.losses, supplied, strict=True):
            text += self.typed[done : loss.start]
            done = loss.stop
            if letters:
                text += loss.frame.format(letters)
            elif text[-1:] + self.typed[done : done + 1] == "[]":  # it would be a gap again
                text, done = text[:-1], done + 1
            elif loss.frame == "{}]":
                text = text[:-1] if text.endswith("[") else f"{text}]"
            elif loss.frame == "[{}":
                is_empty = self.typed[done : done + 1] == "]"
                text, done = text + "[" * (not is_empty), done + is_empty
        return text + self.typed[done:]


class Edition(NamedTuple):
    """A typed text, cut at its broken words."""

    words: list[BrokenWord]
    typed: list[str]
    """The typed text before, between and after the broken words."""
    read: list[str]
    """The stretches of `typed`, without the editor's marks."""

    @classmethod
    def of(cls, text: str) -> Self:
        """Cuts a text at its gaps, or raises `UnreadBracket`. One with only masks may be prose."""
        if TYPED_MASK.search(text) and not (has_marks(text) or _BRACKET.search(text)):
            between = TYPED_MASK.split(text)
            words = [
                BrokenWord(mask, ["", ""], [Piece(0, len(mask), GAP, is_mask=True)])
                for mask in TYPED_MASK.findall(text)
            ]
            return cls(words, between, between)
        letters = list(_letter_by_letter(grammar.pieces(text), text))
        reading = "".join(_WHOLE if each.is_mask else each.text for each in letters)
        words, read_spans, typed_spans = [], [(0, 0)], [(0, 0)]
        for word in _WORD.finditer(reading):
            own = letters[word.start() : word.end()]
            if losses := [each for each in own if each.lost]:
                start, stop = _with_brackets(text, own[0].start, own[-1].stop, typed_spans[-1][1])
                placed = [p._replace(start=p.start - start, stop=p.stop - start) for p in losses]
                left = regex.split(f"[{GAP}{_WHOLE}]", word[0])
                words.append(BrokenWord(text[start:stop], left, placed))
                read_spans.append(word.span())
                typed_spans.append((start, stop))
        return cls(words, _between(text, typed_spans), _between(reading, read_spans))

    def masked(self) -> str:
        """The reading, with a mask for each broken word."""
        return MASK_WORD.join(self.read)


def as_question(text: str) -> str:
    """What a masked model reads for a typed text, be it prose or an edition."""
    return grammar.without_dots(Edition.of(text).masked()) if has_marks(text) else text


def with_masks(text: str) -> str:
    """Like `as_question`, but a text with a bracket that can't be read is left as it is."""
    try:
        return as_question(text)
    except grammar.UnreadBracket:
        return text


def _letter_by_letter(pieces: Sequence[Piece], text: str) -> Iterator[Piece]:
    """A piece for each character of the reading."""
    for piece in pieces:
        if piece.lost:
            yield piece
        elif piece.text == text[piece.start : piece.stop]:
            for at, letter in enumerate(piece.text, piece.start):
                yield Piece(at, at + 1, letter.replace(GAP, " ").replace(_WHOLE, " "))
        else:
            yield from (piece._replace(text=letter) for letter in piece.text.replace(GAP, ""))


def _with_brackets(text: str, start: int, stop: int, earliest: int) -> tuple[int, int]:
    """Widens a word by the square brackets at its edges, and the partners of its own."""
    inside = text[start:stop] + "[]"
    while start > earliest and CLOSERS.get(text[start - 1], "\0") in inside:
        start -= 1
    while _OPENERS.get(text[stop : stop + 1], "\0") in inside:
        stop += 1
    return start, stop


def _between(text: str, spans: Sequence[tuple[int, int]]) -> list[str]:
    return [text[done:start] for (_, done), (start, _) in pairwise([*spans, (len(text), 0)])]

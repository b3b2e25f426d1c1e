"""A text with one label, or with a label for each of its words."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

import msgspec
import regex

Span = tuple[int, int]  # of characters

KIND = "labelled texts"
OUTSIDE = "O"
_IOB_TAG = regex.compile(r"O|[BIESLU]-.+|[BI]")
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_LETTERS = rf"[\w--{_UNSPACED}]+"
_JOINT = r"-|['’](?!s\b)|(?<=\d)[.,](?=\d)"
_WORD = regex.compile(
    rf"{_LETTERS}(?:(?:{_JOINT}){_LETTERS})*|(?<=\w)['’]s\b|\.{{2,}}|\S\p{{M}}*", regex.VERSION1
)


class Labelled(msgspec.Struct, frozen=True, array_like=True):
    text: str
    labels: tuple[str, ...]
    """The text's label, or one for each of `spans`. A word without a label has an empty one."""
    spans: tuple[Span, ...] = ()
    """Where each tagged word is in the text."""
    where: str = ""
    document: str = ""

    @classmethod
    def of_words(
        cls, words: Sequence[str], labels: Sequence[str], where: str = "", document: str = ""
    ) -> "Labelled":
        starts = accumulate((len(word) + 1 for word in words), initial=0)
        spans = tuple((at, at + len(word)) for at, word in zip(starts, words, strict=False))
        return cls(" ".join(words), tuple(labels), spans, where, document)

    @property
    def words(self) -> list[str]:
        return [self.text[start:stop] for start, stop in self.spans]


class TreebankSentence(Labelled, frozen=True, array_like=True):
    lines: tuple[str, ...] = ()
    """The sentence as its CoNLL-U file has it, with comments and all columns."""


def word_spans(text: str) -> tuple[Span, ...]:
    """Splits text that comes without words. Punctuation and 's stand alone, as in treebanks."""
    return tuple(word.span() for word in _WORD.finditer(text))


def is_iob(labels: Iterable[str]) -> bool:
    """Whether the labels mark spans of words, in IOB1, IOB2, IOBES or BILOU."""
    marks = set(labels) - {OUTSIDE, ""}
    return bool(marks) and all(map(_IOB_TAG.fullmatch, marks))

"""What a library takes for a word, and for the same word. Punctuation and case never count."""

import re
import unicodedata
from collections.abc import Callable

import regex

from tx_tui.corpora.common.scripts import UNSPACED
from tx_tui.corpora.records import GAP
from tx_tui.corpora.tokenization.greek import APOSTROPHES, one_form

Fold = Callable[[str], str]
"""A function that puts a word in a model's spelling."""

_LETTER = rf"[\p{{LC}}\p{{Lo}}\p{{N}}--{UNSPACED}]"
_BREATHING = r"[\u0313\u0314᾿῾]\p{M}?(?=[Α-Ω])"  # before its capital
_ELIDED = rf"(?<=\p{{Greek}}\p{{M}}*)(?<!ς)[{APOSTROPHES}]"
WORD = regex.compile(
    rf"(?:{_BREATHING})?{_LETTER}[{_LETTER}\p{{M}}\xad]*+(?:{_ELIDED})?|{UNSPACED}\p{{M}}*|{GAP}",
    regex.VERSION1,
)
"""A word, or the sign of a gap."""

_ASCII_WORD = re.compile("[A-Za-z0-9]+")  # the same words, several times faster
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}]\p{M}*)\p{M}")


def key_of(word: str, fold: Fold) -> str:
    """The form under which a match of `WORD` is counted. That of a gap is empty."""
    if word == GAP:
        return ""
    folded = fold(one_form(word.replace("\xad", "")))
    return unicodedata.normalize("NFC", "".join(folded.split()).lower())


def words_of(text: str) -> list[str]:
    return (_ASCII_WORD if text.isascii() else WORD).findall(text)


def keys_of(text: str, fold: Fold) -> list[str]:
    words = words_of(text)
    return list(map({word: key_of(word, fold) for word in set(words)}.__getitem__, words))


def bare(key: str) -> str:
    """Returns a word's key without accents, and with one form of sigma."""
    if key.isascii():
        return key
    return _ACCENTS.sub("", unicodedata.normalize("NFD", key)).replace("ς", "σ")


def edits(word: str, alphabet: str) -> list[str]:
    """The spellings with one letter added, dropped or changed, or two swapped."""
    found = []
    for at in range(len(word) + 1):
        start, rest = word[:at], word[at:]
        found += [start + rest[1:], start + rest[1:2] + rest[:1] + rest[2:]]
        found += [start + letter + end for end in (rest, rest[1:]) for letter in alphabet]
    return found


def shared_ends(first: str, second: str) -> tuple[int, int]:
    """Returns how many letters two spellings share at their start, and after that at their end."""
    start = _shared_start(first, second)
    return start, _shared_start(first[start:][::-1], second[start:][::-1])


def _shared_start(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(first), len(second)))

"""Which letters of a text are its editor's, and which words are broken off.

A text's `signs` have one sign for each letter in turn, and letters past their end are written. So
they still fit when the spaces, punctuation, case or accents have changed.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

import regex

from tx_tui.corpora.common.scripts import UNSPACED
from tx_tui.corpora.records import GAP, SHOWN_GAP

# Of two signs for one letter, the later holds. A broken letter is written, but in no whole word.
WRITTEN, BROKEN, EXPANDED, ADDED, LOST = SIGNS = " ", "-", "(", "<", "["

_CLOSERS = {EXPANDED: ")", ADDED: ">", LOST: "]"}
_LETTERS = r"\p{LC}\p{Lo}\p{N}"
_ASCII = re.compile("[\0-\x7f]+")
_ASCII_OTHERS = bytes(code for code in range(128) if not chr(code).isalnum())
_OTHERS = regex.compile(f"[^{_LETTERS}]+")
_LETTER = regex.compile(f"[{_LETTERS}]")
_LETTER_OR_EDGE = regex.compile(rf"[{_LETTERS}]\p{{M}}*|[\s{GAP}]")
_IN_WORD = rf"(?:(?!{UNSPACED})[{_LETTERS}\p{{M}}])"
# A text that was read as prose still has its brackets. Those of a footnote hold no letter.
_UNREAD = r"\[(?=[^]\p{L}]{0,200}\p{L})(?:[^][]|\[[^][]*+\])++\]|[<⟨]\p{L}[^<>⟨⟩]*+[>⟩]"
_DAMAGED = regex.compile(
    rf"((?:(?<!{_IN_WORD}){_IN_WORD}++)?(?:(?:{GAP}|{_UNREAD}){_IN_WORD}*+)++)"
)
_BRACKET = re.compile(rf"({re.escape(SHOWN_GAP)})|[][<>()]")
_MAY_BE_DAMAGED = re.compile(f"[{GAP}<⟨[]")


def letter_count(text: str) -> int:
    """Counts ASCII letters apart, which is several times faster."""
    count = len(text.encode("ascii", "ignore").translate(None, _ASCII_OTHERS))
    return count if text.isascii() else count + len(_OTHERS.sub("", _ASCII.sub("", text)))


def strongest(signs: Iterable[str]) -> str:
    return max(signs, key=SIGNS.index, default=WRITTEN)


def is_attested(signs: str) -> bool:
    """Whether the source has these words whole, or abbreviated."""
    return not signs.strip(WRITTEN + EXPANDED)


def cut(signs: str, parts: Iterable[str]) -> Iterator[str]:
    """Yields the signs of each part of a text. The parts must hold all its letters, in order."""
    stop = 0
    for part in parts:
        start, stop = stop, stop + (letter_count(part) if stop < len(signs) else 0)
        yield signs[start:stop].rstrip()


def joined(parts: Iterable[tuple[str, str]]) -> str:
    """Returns the signs of a text, from each of its parts with its own. Spare signs are dropped."""
    parts = list(parts)
    while parts and not parts[-1][1].strip():
        parts.pop()
    sized = ((letter_count(part), signs) for part, signs in parts)
    return "".join(signs[:size].ljust(size) for size, signs in sized).rstrip()


def filled(signs: str, text: str, sign: str) -> str:
    """Gives `sign` to each of a text's letters that has none stronger. Spare signs may follow."""
    signs = signs.ljust(len(text))
    for weaker in SIGNS[: SIGNS.index(sign)]:
        signs = signs.replace(weaker, sign)
    return signs


def with_breaks(text: str, signs: str) -> str:
    """Adds the signs of the words that touch a gap, or brackets that were not read."""
    parts = _DAMAGED.split(text) if _MAY_BE_DAMAGED.search(text) else []
    marked = (
        filled(own, part, BROKEN) if at % 2 else own
        for at, (part, own) in enumerate(zip(parts, cut(signs, parts), strict=True))
    )
    return joined(zip(parts, marked, strict=True)) or signs


def by_character(text: str, signs: str) -> str:
    """Spreads the signs out, one to a character, so that they can be sliced as the text is."""
    spread = [WRITTEN] * len(text)
    for sign, letter in zip(signs, _LETTER.finditer(text), strict=False):
        spread[letter.start()] = sign
    return "".join(spread)


def bracketed(text: str, spread: str) -> list[str]:
    """Returns each character of a text, with the editor's bracket that opens or closes at it.

    The signs are `by_character`. Each word has its own brackets, so that no excerpt loses them.
    """
    characters = list(text)
    found = _LETTER_OR_EDGE.finditer(text) if spread.strip() else ()
    for sign, run in groupby(found, lambda each: spread[each.start()]):
        if sign in _CLOSERS:
            letters = list(run)
            characters[letters[0].start()] = sign + characters[letters[0].start()]
            characters[letters[-1].end() - 1] += _CLOSERS[sign]
    return characters


def unbracketed(shown: str) -> str:
    """Makes the words of a quotation whole again. Its gaps stay."""
    return _BRACKET.sub(r"\1", shown)

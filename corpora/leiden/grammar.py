"""Reads an edition's marks, to give the words that the same text has in EpiDoc."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.leiden.lengths import DASH, IN_BRACKETS, TRACES, Length, length
from tx_tui.corpora.records import GAP
from tx_tui.corpora.supplements import (
    ADDED,
    EXPANDED,
    LOST,
    WRITTEN,
    cut,
    filled,
    joined,
    strongest,
)

_SUPPLEMENT, _DELETION, _ERASURE = "[", "{", "[["
# The letters inside all of these are read, except those of a deletion.
CLOSERS = dict(zip("[{(<⟨〈\u2329⟦〚⟪《⌜⌈⌊⸢⸤", "]})>⟩〉\u232a⟧〛⟫》⌝⌉⌋⸣⸥", strict=True))
_OPENING, _CLOSING = ("".join(side) for side in (CLOSERS, CLOSERS.values()))
_HALF_CLOSED = "[[]"  # an erasure after the first of its closing brackets
_ALL_CLOSERS = CLOSERS | {_ERASURE: "]]", _HALF_CLOSED: "]"}
_DEEPEST = 8
_ADDITIONS = set("<⟨〈\u2329")  # in which three dots are a lacuna of any length
_MAY_HOLD_GAPS = set("[<⟨〈\u2329⟦〚") | {_ERASURE}
_SIGNS = {"(": EXPANDED} | dict.fromkeys([*_ADDITIONS, *"⌜⌈⸢"], ADDED) | dict.fromkeys("[⌊⸤", LOST)
_OVER_ERASURE = ("<", "<")  # the stonecutter's own letters

_LETTER = r"[\p{L}\p{M}]"
_RAISED = "[⁰¹²³⁴-⁹]++"
_GREEK = r"\p{Greek}\p{M}*"
# After a Greek word and before a space, a raised dot is punctuation.
_INTERPUNCT = rf"(?<!{_GREEK}[\])ʼ’']*)[·\u0387]|[·\u0387](?={_LETTER}|\[)|[•∙⋅⸱❦⁝⋮∶]"
_REMARK = (
    rf"\((?:[?!*]|sic!?|(?: ?(?:{DASH}|\.))* ?[?!]?|(?:l\.|=) [^()]{{1,60}}|(?:hand|m\.) ?\d+)\)"
    # The Packard Humanities Institute numbers its signs, and has comments in {² }².
    rf"|\{{{_RAISED}[^{{}}]{{0,300}}\}}{_RAISED}|(?<=[][<>]){_RAISED}|%{_RAISED}|(?<={_GREEK})\?"
    rf"|[†\\«»]|#(?!{_RAISED})[^\s#]*+#\S*+"  # Heidelberg repeats a corrected word after #
    # A doubled letter marks a plural, and is no part of the word: Augg(usti), dd(omini).
    r"|(?i:(?<=(?<!\p{L}[][/|]*)(?:d|n|aug|imp|caes|con?s|nob))(?<=(?P<last>.))(?P=last)+(?=[][]*\())"
    r"|^ *\d+ +(?![^\[]*\])"  # a line's number
)
_EMPTY_SPACE = (
    r"\(vac(?:at|\.)?[ \d.?c]*\)|\bvac\.(?: ?\d+)?|(?<=^|[/|] ?)vacat(?= ?[/|]|$)"
    rf"|(?<={_GREEK}\W{{1,4}})(?:vacat|v+)\b|\b(?:vacat|v+)(?=\W{{1,4}}{_GREEK})"
)
_TOKEN = regex.compile(
    r"(?P<mask>(?i:\[MASK\])|\bMASK\b)"
    rf"|(?P<remark>{_REMARK})|(?P<space>{_EMPTY_SPACE}|{_INTERPUNCT}|#(?!⁷){_RAISED})"
    r"|<(?P<correction>[^<>=]{0,40}=[^<>=]{0,40})>"
    rf"|(?P<hyphen>(?<={_LETTER}|[{regex.escape(_CLOSING)}]|{_RAISED})"
    rf"[-‐](?= */|\]/|\]? *[|\n]| +\[?{_LETTER}|$))"
    rf"|(?P<newline>(?:[/|‖]++(?:\d++(?!\])|{_RAISED})?|\n(?: *\d+ +)?))"
    rf"|(?P<opening>\[\[|[{regex.escape(_OPENING)}])|(?P<closing>[{regex.escape(_CLOSING)}])"
)
_INSIDE = regex.compile(
    rf"(?P<stop>(?<={_LETTER})\.(?= [^ .]|$))|(?P<lost>{IN_BRACKETS})|(?P<doubt>[?!])"
    rf"|(?P<unread>[^\p{{L}}\p{{M}}\p{{Nl}}\p{{No}}\p{{So}}\s"
    rf",;:·\u0387\u037e'’‘᾽᾿῾\u1fcd-\u1fdf´΄\"“”{GAP}])"
)
_OUTSIDE = regex.compile(rf"(?P<lost>{TRACES})")
# The dashes of `Aug(ust- -)` say that its ending is not known.
_IN_EXPANSION = regex.compile(rf"(?P<doubt>[?!]|{DASH}(?: ?{DASH})*+)|(?P<lost>{TRACES})")
_NAMED_CHARACTERS = 24
# Sanskrit and the Semitic languages are transliterated with dots under these.
_TRANSLITERATION, _DOTTED_LETTERS = regex.compile("[āīūśšñṅʾʿ]"), "dhlmnrstzDHLMNRSTZ"


class UnreadBracket(UserError):
    def __init__(self, bracket: str, why: str) -> None:
        if len(bracket := " ".join(bracket.split())) > _NAMED_CHARACTERS:
            bracket = f"{bracket[:_NAMED_CHARACTERS]}…"
        super().__init__(f"Can't read {bracket}: {why}")
        self.bracket = bracket


class Piece(NamedTuple):
    """A stretch of the edition, and what it reads as: its letters, a `GAP`, a space or nothing."""

    start: int
    stop: int
    text: str
    lost: Length | None = None
    frame: str = "[{}]"
    """A format that puts a supplement for lost letters in the brackets that its place lacks."""
    is_mask: bool = False
    sign: str = WRITTEN
    """Whose its letters are."""


class Reading(NamedTuple):
    text: str
    offsets: list[int]
    signs: str


@dataclass
class _Token:
    kind: str
    start: int
    stop: int
    around: tuple[str, ...] = ()
    """The brackets that are open here, outermost first."""
    is_in_phrase: bool = False
    """Whether it ends a bracket that holds a space."""
    lacks: str = ""
    """The square bracket that is missing at its edge."""

    @property
    def sign(self) -> str:
        around = self.around[2:] if self.around[:2] == _OVER_ERASURE else self.around
        return strongest(_SIGNS.get(bracket, WRITTEN) for bracket in around)

    def frame(self, is_first: bool = True, is_last: bool = True) -> str:
        if _SUPPLEMENT not in self.around:
            return "[{}]"
        opening = "[" * (is_first and self.lacks == "[")
        return opening + "{}" + "]" * (is_last and self.lacks == "]")


def read(text: str) -> str:
    """The words of an edition, with a `GAP` wherever letters are lost."""
    return read_placed(text).text.strip()


def read_placed(text: str, offsets: Sequence[int] = (), signs: str = "") -> Reading:
    """Like `read`, and says where each of some rising offsets has moved to.

    The letters in the editor's brackets are added to the `signs` that the text already has.
    """
    moved: list[int] = []
    parts, parts_signs, size, found = [" "], [""], 0, pieces(text)
    keep = _DOTTED_LETTERS if _TRANSLITERATION.search(text) else ""
    earlier = cut(signs, (text[piece.start : piece.stop] for piece in found))
    for piece, own_signs in zip(found, earlier, strict=True):
        own = text[piece.start : piece.stop] if piece.is_mask else piece.text
        if parts[-1][-1] in f" {GAP}":
            own = own.lstrip(parts[-1][-1])
        if not own.isascii():
            own = without_dots(own, keep)
        while len(moved) < len(offsets) and (offset := offsets[len(moved)]) < piece.stop:
            moved.append(size + min(max(0, offset - piece.start), len(own)))
        if own:
            parts.append(own)
            parts_signs.append(filled(own_signs, own, piece.sign))
            size += len(own)
    moved += [size] * (len(offsets) - len(moved))
    return Reading("".join(parts[1:]), moved, joined(zip(parts, parts_signs, strict=True)))


def without_dots(text: str, keep: str = "") -> str:
    """Removes the dots under doubtful letters, but not those under the letters to `keep`."""
    letters = unicodedata.normalize("NFD", text)
    return unicodedata.normalize("NFC", regex.sub(rf"(?<![ {keep}])\u0323", "", letters))


def pieces(text: str) -> list[Piece]:
    """Cuts all of `text` into pieces, in order. Raises `UnreadBracket`."""
    found: list[Piece] = []
    is_hyphenated = False
    for token in _Brackets(text).tokens():
        for piece in _read_token(text, token):
            if is_hyphenated and piece.text.isspace():
                piece = piece._replace(text="")
            elif is_hyphenated and piece.text:
                is_hyphenated = False
                if blank := len(piece.text) - len(piece.text.lstrip()):
                    found.append(Piece(piece.start, piece.start + blank, ""))
                    piece = piece._replace(start=piece.start + blank, text=piece.text[blank:])
            found.append(piece)
        is_hyphenated |= token.kind == "hyphen"
    return found


def _tokens(text: str) -> Iterator[_Token]:
    done = 0
    for match in _TOKEN.finditer(text):
        if match.start() > done:
            yield _Token("plain", done, match.start())
        yield _Token(str(match.lastgroup), *match.span())
        done = match.end()
    if done < len(text):
        yield _Token("plain", done, len(text))


class _Brackets:
    """Pairs the brackets. A square one may lack its partner, where a line is broken off."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens: list[_Token] = []
        self._open: list[tuple[str, int]] = []  # each bracket, with the index of its token
        self._line = 0  # the first token of this line
        self._line_has_bracket = False

    def tokens(self) -> list[_Token]:
        for token in _tokens(self._text):
            sign = self._text[token.start : token.stop]
            if token.kind == "opening":
                self._opening(sign, token)
            elif token.kind == "closing":
                self._closing(sign, token)
            else:
                token.around = self._around
            self._tokens.append(token)
            self._line_has_bracket |= sign in ("[", "]")
            if token.kind == "newline":
                self._line, self._line_has_bracket = len(self._tokens), False
        while self._open:
            if self._open[-1][0] not in (_SUPPLEMENT, _ERASURE, "⟦", "〚"):
                raise self._refusal(len(self._text), "it is never closed")
            self._break_off(len(self._tokens))
        return self._tokens

    @property
    def _around(self) -> tuple[str, ...]:
        return tuple(bracket for bracket, _ in self._open)

    def _opening(self, sign: str, token: _Token) -> None:
        if sign == _SUPPLEMENT and self._around[-1:] == (_SUPPLEMENT,):
            if self._open[-1][1] >= self._line:
                raise self._refusal(token.stop, "close one square bracket before the next")
            self._break_off(self._line - 1)
        if len(self._open) == _DEEPEST:
            raise self._refusal(token.stop, "too many brackets are open")
        self._open.append((sign, len(self._tokens)))

    def _closing(self, sign: str, token: _Token) -> None:
        tokens = self._tokens
        if self._open and _ALL_CLOSERS[self._open[-1][0]][0] == sign:
            around, (bracket, first) = self._around, self._open.pop()
            if bracket == _ERASURE:
                self._open.append((_HALF_CLOSED, first))
            tokens[-1].is_in_phrase = " " in self._text[tokens[first].start : token.start]
            if bracket in _MAY_HOLD_GAPS:
                self._lose_if_empty(first + 1, len(tokens), around)
        elif self._open:
            raise self._refusal(token.stop, "its brackets don't match")
        elif sign == "]" and not self._line_has_bracket:
            for each in tokens[self._line :]:
                each.around = (_SUPPLEMENT, *each.around)
            self._lose_if_empty(self._line, len(tokens), (_SUPPLEMENT,))
            tokens[self._line].lacks = "["
        else:
            word = self._text[: token.stop].split()[-1][-_NAMED_CHARACTERS:]
            raise UnreadBracket(word, f"nothing opens its {sign}")

    def _break_off(self, stop: int) -> None:
        around, (_, first) = self._around, self._open.pop()
        for each in self._tokens[stop:]:
            each.around = each.around[:-1]
        stop += self._lose_if_empty(first + 1, stop, around)
        self._tokens[stop - 1].lacks = "]"

    def _lose_if_empty(self, first: int, stop: int, around: tuple[str, ...]) -> int:
        """Marks an empty bracket, as in `val[` or `[ ]`, as a loss.

        Returns the number of tokens added.
        """
        tokens, before = self._tokens, len(self._tokens)
        start = tokens[first - 1].stop if first else 0
        end = tokens[stop - 1].stop if stop > first else start
        if not (inside := self._text[start:end]).strip(" ?"):
            tokens[first:stop] = [_Token("empty", start, end, around)]
        elif not inside.strip(" /|\n"):  # one line's end is lost, and the next one's start
            tokens.insert(stop, _Token("empty", end, end, around))
            tokens.insert(first, _Token("empty", start, start, around))
        self._line += (len(tokens) - before) * (self._line > first)
        return len(tokens) - before

    def _refusal(self, stop: int, why: str) -> UnreadBracket:
        return UnreadBracket(self._text[self._tokens[self._open[-1][1]].start : stop], why)


def _read_token(text: str, token: _Token) -> Iterator[Piece]:
    start, stop, kind = token.start, token.stop, token.kind
    if _DELETION in token.around:
        yield Piece(start, stop, "")
    elif kind == "plain":
        yield from _read_plain(text, token)
    elif kind in ("empty", "mask"):
        yield Piece(start, stop, GAP, Length(), token.frame(), kind == "mask")
    elif kind == "correction":  # the side in capitals is what stands on the stone
        right, wrong = text[start + 1 : stop - 1].replace("?", "").split("=")
        if right.isupper() and wrong != wrong.upper():
            right = wrong
        yield Piece(start, stop, read(right), sign=strongest([token.sign, ADDED]))
    else:
        yield Piece(start, stop, " " if kind == "space" else "\n" * (text[start] == "\n"))


def _read_plain(text: str, token: _Token) -> Iterator[Piece]:
    done, innermost = token.start, token.around[-1] if token.around else ""
    signs = _INSIDE if innermost in _MAY_HOLD_GAPS else _IN_EXPANSION if innermost else _OUTSIDE
    for sign in signs.finditer(text, done, token.stop):
        start, stop = sign.span()
        kind, lost = sign.lastgroup, None
        if kind == "stop":  # `[M. Tullius]` and `[ut valeas.]` have full stops, `scr[ib.]s` a gap
            if stop < token.stop or (
                token.is_in_phrase and not text[stop + 1 : stop + 2].isalpha()
            ):
                continue
            lost = Length(1, 1)
        elif kind == "lost":
            is_lacuna = innermost in _ADDITIONS and sign[0].replace(" ", "") in ("...", "…")
            lost = Length() if is_lacuna else length(sign)
        if kind == "unread" or (lost and lost.most is not None and lost.most < max(1, lost.least)):
            bracket = text[max(0, token.start - 1) : token.stop + 1]
            raise UnreadBracket(bracket, "write letters, a dot for each lost one, ca. 7 or ---")
        if lost and innermost:  # `[ --- ]` is `[---]`
            if text[token.start - 1] in _OPENING and text[token.start : start].isspace():
                start = token.start
            if text[token.stop : token.stop + 1] in _CLOSING and text[stop : token.stop].isspace():
                stop = token.stop
        if start > done:
            yield Piece(done, start, text[done:start], sign=token.sign)
        frame = token.frame(start == token.start, stop == token.stop)
        yield Piece(start, stop, GAP if lost else "", lost, frame)
        done = stop
    if done < token.stop:
        yield Piece(done, token.stop, text[done : token.stop], sign=token.sign)

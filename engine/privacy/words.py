"""Tells words, such as `cosine_with_restarts`, from random strings, by their spelling alone."""

import re

# Each letter, with those that often follow it in English and in the names used in programs.
_FOLLOWERS = (
    "a:bcdfgiklmnprstuvwxy b:aeilorsu c:acehiklorstu d:adeilorsu e:abcdefgilmnopqrstvwxy "
    "f:aefilortu g:aeghilnorsu h:aeiortu i:abcdefglmnoprstvxz j: k:eis l:adeilostuy "
    "m:abeilmopsu n:acdefgiklnopstuv o:abcdfgiklmnoprstuvwx p:aehiloprstuy q:u "
    "r:acdefgiklmnoprstuvy s:acehiklmopstuwy t:acehiloprstuy u:abcdefgilmnprst v:aeio "
    "w:aehinors x:eipt y:npst z:ae "
)
_USUAL_PAIRS = {entry[0] + after for entry in _FOLLOWERS.split() for after in entry[2:]}
_PIECE = re.compile(r"[A-Za-z0-9]+")
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")  # of `ReduceLROnPlateau` or `resnet50`
_PLAIN = re.compile(r"[\[(]?[A-Za-z0-9_.,+-]*(:\d{1,2})?[\])]?")
_HEX = re.compile(r"(?=\d*[a-f])(?=[a-f]*\d)[\da-f]{8,}", re.IGNORECASE)
_LONGEST_PLAIN, _LONGEST_PART, _LONGEST_NUMBER, _MOST_ODDITIES = 32, 15, 6, 2
_SHORTEST_RANDOM = 12


def _oddities(piece: str) -> int:
    """Counts the unusual pairs of letters, and the scraps between changes of case or to digits."""
    if _HEX.fullmatch(piece):
        return len(piece) // 2
    parts = _PART.findall(piece)
    count = 0
    for at, part in enumerate(map(str.lower, parts)):
        if part.isdigit():
            count += 0 < at < len(parts) - 1
        elif len(part) <= 2:
            count += len(parts) > 1
        else:
            count += sum(part[i : i + 2] not in _USUAL_PAIRS for i in range(len(part) - 1))
    return min(count, 1) if len(piece) <= 4 else count


def _has_usual_lengths(text: str) -> bool:
    parts = _PART.findall(text)
    return all(len(one) <= (_LONGEST_NUMBER if one.isdigit() else _LONGEST_PART) for one in parts)


def is_plain(text: str) -> bool:
    """Whether it is one short word or name, such as `adamw`, `bert-base-cased` or `cuda:0`."""
    if len(text) > _LONGEST_PLAIN or not _PLAIN.fullmatch(text) or not _has_usual_lengths(text):
        return False
    return sum(map(_oddities, _PIECE.findall(text))) <= _MOST_ODDITIES


def is_made_of_words(text: str) -> bool:
    """Whether a longer name, such as a key, is made of words. Each is judged alone."""
    pieces = _PIECE.findall(text)
    return _has_usual_lengths(text) and all(_oddities(one) <= _MOST_ODDITIES for one in pieces)


def looks_random(text: str) -> bool:
    """Whether it has a long stretch that no person would have made up."""
    pieces = _PIECE.findall(text)
    has_both_cases = text.lower() != text != text.upper()
    if has_both_cases and sum(map(_oddities, pieces)) >= max(6, len(text) / 3):
        return True  # as Base64 is, which dashes can cut into short pieces
    long = (piece for piece in pieces if len(piece) >= _SHORTEST_RANDOM)
    return any(_oddities(piece) >= max(4, min(len(piece) / 6, 12)) for piece in long)

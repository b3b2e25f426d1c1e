"""One form for Greek words, which editions and keyboards write in many ways."""

import unicodedata
from functools import cache

import regex

ELISION = "ʼ"  # Unicode counts this apostrophe as a letter, so `δʼ` stays one word
APOSTROPHES = "'’ʼ᾽᾿"

_LETTER = r"[α-ωΑ-Ωϝϲ]"
_BEFORE = rf"(?<={_LETTER}\p{{M}}*)"
_GRAVE, _ACUTE, _CIRCUMFLEX = "\u0300", "\u0301", "\u0342"
_ACCENT = regex.compile(f"{_BEFORE}[{_GRAVE}{_ACUTE}{_CIRCUMFLEX}]")
_ALONE = r"(?<![\p{L}\p{M}])"
_AFTER = rf"{_LETTER}\p{{M}}*\K"
_CAPITAL = "[ΑΕΗΙΟΥΩΡ]"
_BREATHED = r"(?>(?:[ΑΕΟ][ιυ]|Ηυ|Υι)(?!\p{M})|[ΑΕΗΙΟΥΩΡ])"  # a diphthong's second vowel has it
_MARKS = [b + accent for b in "\u0313\u0314" for accent in ("", _GRAVE, _ACUTE, _CIRCUMFLEX)]

# These replacements apply in order to decomposed text. An exported tokenizer makes them too, with
# a regex engine that has neither groups nor look-behinds of several lengths.
_BEFORE_CAPITALS = (
    (rf"{_ALONE}[᾿᾽](?=\p{{M}}?{_CAPITAL})", "\u0313"),
    (rf"{_ALONE}῾(?=\p{{M}}?{_CAPITAL})", "\u0314"),
    *((rf"{_ALONE}{marks}{_BREATHED}\K", marks) for marks in _MARKS),
    (rf"{_ALONE}[\u0313\u0314]\p{{M}}?(?={_CAPITAL})", ""),
)
_ELISIONS = (
    (r"(?:[βγδζθκλμνξπστφχψϲ\u0300\u0301\u0314])\K\u0313", ELISION),
    (rf"{_LETTER}\p{{M}}*ρ\K\u0313(?!\p{{L}})", ELISION),
    (rf"‘[^‘’]{{0,200}}ς\K’|{_ALONE}['‘]\S{{1,30}}[ςν]\K['’]", " ’"),  # it closes a quotation
    (rf"{_AFTER}[{APOSTROPHES}]", ELISION),
    (rf"{_AFTER}{ELISION}(?={_LETTER})", f"{ELISION} "),
    (rf"{_ALONE}[’᾽᾿](?=[βγδζθκλμνξπστφχψϲ])", ELISION),
)
_ACCENTED = rf"{_LETTER}\p{{M}}*[{_ACUTE}{_CIRCUMFLEX}]\p{{M}}*"
ONE_FORM = (
    (rf"{_AFTER}\u0323", ""),
    *_BEFORE_CAPITALS,
    *_ELISIONS,
    (rf"{_AFTER}{_GRAVE}", _ACUTE),
    *((rf"{_AFTER}{mark}\u0308", f"\u0308{mark}") for mark in (_ACUTE, _CIRCUMFLEX)),
    (rf"{_AFTER}[\u0304\u0306]", ""),
    (rf"{_ACCENTED}(?:{_LETTER}[\u0308\u0345]?)+\K{_ACUTE}", ""),  # from an enclitic that follows
    ("Ϲ", "Σ"),
    ("ϐ", "β"),
    (rf"ϲ|ς(?={_LETTER}|{ELISION})", "σ"),
    (rf"{_AFTER}σ(?![\p{{L}}\p{{M}}])", "ς"),
    (rf"{_LETTER}[\p{{M}}{ELISION}]*\K(?:[∙⋅‧⸳˙]|·(?={_LETTER}))", "· "),
)
WITHOUT_ACCENTS = ((rf"{_LETTER}\K\p{{M}}+", ""),)
_HAS_GREEK = regex.compile(r"\p{Greek}")
_ONE_FORM, _WITHOUT_ACCENTS = (
    [(regex.compile(pattern), new) for pattern, new in rules]
    for rules in (ONE_FORM, WITHOUT_ACCENTS)
)


def has_greek(text: str) -> bool:
    return not text.isascii() and bool(_HAS_GREEK.search(text))


def has_accents(text: str) -> bool:
    """Whether any Greek letter has one."""
    return bool(_ACCENT.search(unicodedata.normalize("NFD", text)))


def one_form(text: str) -> str:
    """Gives Greek one form of apostrophe, breathing before a capital, accent, sigma and dot."""
    if not has_greek(text):
        return text
    text = unicodedata.normalize("NFD", text)
    for pattern, new in _ONE_FORM:
        text = pattern.sub(new, text)
    return unicodedata.normalize("NFC", text)


def without_accents(text: str) -> str:
    """Removes the accents, breathings and subscript iotas from Greek letters."""
    if not has_greek(text):
        return text
    text = unicodedata.normalize("NFD", text)
    for pattern, new in _WITHOUT_ACCENTS:
        text = pattern.sub(new, text)
    return unicodedata.normalize("NFC", text)


def with_grave(word: str) -> str:
    """`word` as it is written before another: an acute on its last syllable is a grave."""
    letters = unicodedata.normalize("NFD", word)
    if word.lower() not in ("τίς", "τί"):
        letters = regex.sub(rf"{_BEFORE}{_ACUTE}(?=[^αεηιουω{ELISION}]*$)", _GRAVE, letters)
    return unicodedata.normalize("NFC", letters)


def _parts(letter: str) -> list[str]:
    return list(unicodedata.normalize("NFD", letter).replace(_GRAVE, _ACUTE))


@cache
def readings(letter: str) -> str:
    """The letters that a typed one may stand for: editors leave a broken word's accent off."""
    if letter in "σςϲ":
        return "σςϲ"
    if letter in APOSTROPHES:
        return APOSTROPHES
    if not has_greek(letter):
        return letter
    base, *marks = _parts(letter)
    found = letter
    for other in map(chr, [*range(0x386, 0x3CF), *range(0x1F00, 0x1FFD)]):
        first, *others = _parts(other)
        if first == base and set(marks) <= set(others) and other not in found:
            found += other
    return found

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
_CAPITAL = "[ΑΕΗΙΟΥΩΡ]"

# These apply in order to decomposed text. An exported tokenizer runs them too, in another regex
# engine, so none has a group or a look-behind of several lengths.
_AFTER = rf"{_LETTER}\p{{M}}*\K"
_SPACING = {"᾿": "\u0313", "᾽": "\u0313", "῾": "\u0314"}
ONE_FORM = (
    (rf"{_AFTER}\u0323", ""),
    (rf"[βγδζθκλμνξπστφχψςϲ]\K\u0313|[αεηιουω]\p{{M}}*ρ\K\u0313(?!\p{{L}})", ELISION),
    (rf"{_AFTER}[{APOSTROPHES}]", ELISION),
    (rf"{_AFTER}{ELISION}(?=[αεηιουωΑΕΗΙΟΥΩ][ιυ]?\p{{M}})", f"{ELISION} "),
    (rf"{_AFTER}[{_GRAVE}{_ACUTE}]", _ACUTE),
    (rf"{_AFTER}[\u0304\u0306]", ""),
    (rf"{_LETTER}\p{{M}}*[{_ACUTE}{_CIRCUMFLEX}]\p{{M}}*(?:{_LETTER}[\u0308\u0345]?)+\K{_ACUTE}", ""),
    ("Ϲ", "Σ"),
    ("ϐ", "β"),
    (rf"ϲ|ς(?={_LETTER})", "σ"),
    (rf"{_AFTER}σ(?![\p{{L}}\p{{M}}])", "ς"),
    (rf"{_AFTER}[∙⋅‧⸳]", "·"),
)
WITHOUT_ACCENTS = ((rf"{_AFTER}\p{{M}}+", ""),)
_LEADING_MARKS = regex.compile(
    rf"{_ALONE}([\u0313\u0314᾿᾽῾][{_GRAVE}{_ACUTE}{_CIRCUMFLEX}]?)({_CAPITAL})"
    r"(\p{M}*)((?<=[ΑΕΟ])[ιυ](?!\p{M}*\u0308)|(?<=Η)υ|(?<=Υ)ι)?"
)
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
    """Makes one of each: apostrophes, breathings before capitals, grave and acute, sigmas, dots."""
    if not has_greek(text):
        return text
    text = _LEADING_MARKS.sub(_on_its_vowel, unicodedata.normalize("NFD", text))
    for pattern, new in _ONE_FORM:
        text = pattern.sub(new, text)
    return unicodedata.normalize("NFC", text)


def without_accents(text: str) -> str:
    """Greek letters lose their accents, breathings and subscript iotas."""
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


@cache
def readings(letter: str) -> str:
    """The letters that a typed one may stand for: editors leave a broken word's accent off."""
    if letter in "σςϲ":
        return "σςϲ"
    if letter in APOSTROPHES:
        return APOSTROPHES
    if not has_greek(letter):
        return letter
    base, *marks = unicodedata.normalize("NFD", letter).replace(_GRAVE, _ACUTE)
    found = letter
    for other in map(chr, [*range(0x386, 0x3CF), *range(0x1F00, 0x1FFD)]):
        first, *others = unicodedata.normalize("NFD", other).replace(_GRAVE, _ACUTE)
        if first == base and set(marks) <= set(others) and other not in found:
            found += other
    return found


def _on_its_vowel(match: regex.Match[str]) -> str:
    """Marks that were typed before a capital go on it, or on the second vowel of a diphthong."""
    marks, capital, own, second = match.groups("")
    marks = _SPACING.get(marks[0], marks[0]) + marks[1:]
    return capital + second + marks if second else capital + marks + own

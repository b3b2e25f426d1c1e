"""Greek typed in ASCII, as older Perseus editions have it: a)na/qhma is ἀνάθημα."""

import re

import betacode.conv

LANGUAGE = "greek"  # TEI P4's name, which implies Beta Code; P5's `grc` doesn't

_GREEK_LETTER = re.compile(r"[\u0370-\u03ff\u1f00-\u1fff]")
_NOT_GREEK = re.compile(r"[^\u0370-\u03ff\u1f00-\u1fff]+")
_DIACRITIC = re.compile(r"[aehiouw][()]?[/\\=]|\b[aehiouwr]{1,2}[()][a-z]", re.I)
# An acute alone proves nothing: editors mark the beat of Latin verse with it.
_ONLY_IN_GREEK = re.compile(r"[\\=()](?<=[aehiouw].)(?:(?<=[\\=])|(?=[/a-z]))")


def is_unmistakable(text: str) -> bool:
    """Whether text is Beta Code even if no tag says so, as in some quotations."""
    if not _ONLY_IN_GREEK.search(text) or _GREEK_LETTER.search(text):
        return False
    marked = [bool(_DIACRITIC.search(word)) for word in text.split()]
    return sum(marked) >= max(2, len(marked) / 2)


def to_greek(text: str, language: str) -> str:
    """`text` with its Beta Code, if its language allows any, in Greek letters."""
    if language == LANGUAGE and not _GREEK_LETTER.search(text):
        return _converted(text)
    if language in (LANGUAGE, "grc"):  # some editions were converted only in part
        return _NOT_GREEK.sub(
            lambda part: _converted(part[0]) if _DIACRITIC.search(part[0]) else part[0], text
        )
    return text


def _converted(text: str) -> str:
    return str(betacode.conv.beta_to_uni(text))

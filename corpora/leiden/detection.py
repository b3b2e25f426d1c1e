"""Tells an edition from prose, which has brackets and slashes of its own."""

import regex

from tx_tui.corpora.leiden.lengths import DASH
from tx_tui.corpora.records import GAP

_L = r"[\p{Latin}\p{Greek}\p{Coptic}\p{M}]"
# Prose has `and/or`, `word[3]`, `friend(s)`, `"[T]he` and `[...]`, so none of those is here.
_SURE_MARKS = regex.compile(
    rf"(?<={_L})\[(?:{_L}|{DASH}|[.․…]|\d+\]{_L})(?<!\[(?=(?i:MASK)\])\w)"
    rf"|(?<={_L}|{DASH}|[.․…])(?<!(?i:\[MASK)|[\"“‘']\[\w)\]{_L}"
    rf"|(?<={_L})\((?!e?s\)|ies\)|en\)|innen\)){_L}{{2,}}\??\)"
    rf"|\[ ?(?:{DASH} ?{DASH}|[․\u0323]|{DASH}? ?ca?\. ?[\d?]|{DASH}\d+{DASH}|\.\.?\]|\.{{4}})"
    rf"|{_L}{GAP}|{GAP}{_L}"
    rf"|(?<={_L})(?:<{_L}+>|\{{{_L}+\}})(?={_L})|<{_L}+={_L}+>|[⟦〚]|⟨{_L}|\p{{Greek}}\p{{M}}*\u0323"
    rf"|(?<={_L}{{2}})(?<!l)·(?={_L}{{2}})"
)
_CODE = regex.compile(r" = |==|\w_\w|://|</|\);|\\[a-z]+\{")
# In a question, these are evidence too.
_TYPED_MARKS = regex.compile(
    rf"\[ ?(?:[.…]|{DASH})|{_L}(?:\||\+\+|\[\d+\]){_L}|†{_L}"
    rf"|{_L}[<{{]{_L}+[>}}]|[<{{]{_L}+[>}}]{_L}"
)
_WORDS_TO_A_MARK = 40
_SAMPLES, _SAMPLE_CHARACTERS = 50, 2000  # a long document is judged by evenly spread parts


def is_edition(text: str) -> bool:
    """Whether a document has an editor's marks throughout."""
    step = max(_SAMPLE_CHARACTERS, len(text) // _SAMPLES)
    text = "".join(text[at : at + _SAMPLE_CHARACTERS] for at in range(0, len(text), step))
    marks = len(_SURE_MARKS.findall(text))
    if marks < 2 or marks * _WORDS_TO_A_MARK < len(text.split()):
        return False
    return marks > 2 * len(_CODE.findall(text))


def has_marks(question: str) -> bool:
    """Whether a typed line has any mark that prose would not."""
    is_marked = _SURE_MARKS.search(question) or _TYPED_MARKS.search(question)
    return bool(is_marked) and not _CODE.search(question)

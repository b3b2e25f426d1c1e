"""What each element of TEI, HTML or other XML means for the text that we keep."""

import re
from enum import Enum, auto

from bs4.element import CData, NavigableString, Tag

from tx_tui.corpora.supplements import ADDED, BROKEN, EXPANDED, LOST, WRITTEN


class Role(Enum):
    SKIP = auto()  # neither it nor anything in it
    INLINE = auto()  # its tags vanish, even inside a word
    LINE = auto()  # a line of its own
    TEXT = auto()  # one record, whatever it holds
    PROSE = auto()  # one record, in which every element is inline
    DIVISION = auto()  # no record reaches across its edges
    PAGE_BREAK = auto()  # a word may be hyphenated across it
    LINE_BREAK = auto()  # likewise; otherwise it ends the line
    JOIN = auto()  # a break that is declared to lie inside a word
    GAP = auto()  # lost text
    SPACE = auto()  # room that the writer left empty


def _roles(**names: str) -> dict[str, Role]:
    return {name: Role[role.upper()] for role, listed in names.items() for name in listed.split()}


_TEI = _roles(
    skip="teiheader front back facsimile standoff sourcedoc note notegrp bibl biblstruct listbibl "
    "witdetail wit listwit head argument trailer byline docauthor speaker stage castlist figure "
    "figdesc desc fw del surplus am index interp interpgrp metamark certainty",
    line="l opener closer dateline salute signed postscript item row cell",
    text="p ab sp lg",
    division="text body div div0 div1 div2 div3 div4 div5 div6 div7 list table",
    page_break="pb cb milestone",
    line_break="lb",
    gap="gap",
    space="space",
)
_EDITORS_DIVISIONS = {
    *("commentary", "apparatus", "bibliography", "index", "sigla"),
    *("argument", "argumentum", "hypothesis"),  # a later hand's summary
}
# A heading is the editor's, unless it is a letter's greeting: C. Plinius Tacito suo s.
_GREETING = re.compile(r"\b(s|sal|salutem|s\. ?d|χαίρειν)\W*$", re.I)
_DIVIDER = re.compile("interpunct|middot|hedera|leaf|ivy")  # signs between an inscription's words
ALTERNATIVES = ("choice", "app", "rdgGrp", "subst")
# Of alternative readings we keep the first that is present: as the edition prints it.
_READINGS = ("lem", "corr", "reg", "abbr", "add")
_WORDS = ("w", "name", "num")  # whose `part` says that they are fragments
_SIGNS = {"ex": EXPANDED}
_EPIDOC_SIGNS = _SIGNS | {"corr": ADDED, "reg": ADDED, "orig": BROKEN}  # `orig` makes no word
_NEVER_WRITTEN = re.compile("omitted|subaudible|$")  # reasons to supply letters that aren't lost

_HTML = _roles(
    skip="head script style template noscript nav aside footer svg rt rp "
    "button label select textarea",  # but not `form`, which some sites wrap round the whole page
    line="td th",
    text="p pre h1 h2 h3 h4 h5 h6 tr",
    division="body main div section article header blockquote ul ol li dl dt dd table caption "
    "figure figcaption address center details summary hr form",
    line_break="br",
)
# By the names of EPUB, ARIA, Project Gutenberg and Pandoc.
_NOTE_MARKS = {
    *("noteref", "pagebreak", "doc-noteref", "doc-pagebreak"),
    *("fnanchor", "pagenum", "footnote-ref"),
}
_NOTE_NUMBER = re.compile(r"\s*\[?(\d{1,4}|[a-z*†‡])\]?\s*")
_LONGEST_MARK = 20


def tei_role(tag: Tag) -> Role:
    name, parent = tag.name.lower(), tag.parent
    assert parent is not None
    if parent.name in ALTERNATIVES:
        return Role.INLINE if tag is _reading(parent) else Role.SKIP
    if (name == "expan" and parent.name == "abbr") or (name == "ex" and _spells_out(tag)):
        return Role.SKIP
    if name in ("label", "seg") and tag.get("rend") in ("opener", "closer", "dateline", "salute"):
        return Role.LINE
    if name == "head" and "letter" in _kinds(parent) and _GREETING.search(tag.text):
        return Role.LINE
    if name == "label" or (name == "ref" and tag.get("cRef")):
        return Role.SKIP
    if name == "g" and _DIVIDER.search(f"{tag.get('type')} {tag.get('ref')}"):
        return Role.SPACE
    if name == "del" and tag.get("rend") == "erasure":  # chiselled out, but it can be read
        return Role.INLINE
    role = _TEI.get(name, Role.INLINE)
    if role is Role.DIVISION:
        kinds = _kinds(tag)
        if tag.get("type") == "translation":  # it is read as a document of its own
            return Role.SKIP
        if kinds & _EDITORS_DIVISIONS and not _is_whole_body(tag):
            return Role.SKIP
        if "letter" in kinds:
            return Role.TEXT
    is_inside_word = tag.get("break") == "no" or tag.get("type") in ("worddiv", "inWord")
    if role in (Role.PAGE_BREAK, Role.LINE_BREAK) and is_inside_word:
        return Role.JOIN
    return role


def tei_sign(tag: Tag, is_epidoc: bool) -> str:
    """Whose an element's letters are.

    EpiDoc's `add` is an ancient hand's, and its `corr` and `reg` the editor's. Perseus has `add`
    for the editor's additions, `corr` for its own misprints, and `reg` for capitals.
    """
    if tag.name == "supplied":
        return ADDED if _NEVER_WRITTEN.match(str(tag.get("reason", ""))) else LOST
    if tag.name == "add":
        is_scribal = is_epidoc or tag.has_attr("place") or tag.has_attr("hand")
        return WRITTEN if is_scribal or (tag.parent and tag.parent.name == "subst") else ADDED
    if tag.name in _WORDS and tag.get("part", "N") != "N":
        return BROKEN
    return (_EPIDOC_SIGNS if is_epidoc else _SIGNS).get(tag.name, WRITTEN)


def html_role(tag: Tag) -> Role:
    if tag.has_attr("hidden") or _is_note_mark(tag):
        return Role.SKIP
    return _HTML.get(tag.name, Role.INLINE)


def _is_note_mark(tag: Tag) -> bool:
    """Whether it is a footnote's number or a page's, which may stand right against a word."""
    if tag.name not in ("a", "sup", "span"):
        return False
    kinds = (word for key in ("epub:type", "role", "class") for word in tag.get_attribute_list(key))
    if _NOTE_MARKS.intersection(" ".join(filter(None, kinds)).lower().split()):
        return len(tag.text) <= _LONGEST_MARK
    inner = {"a": "sup", "sup": "a"}.get(tag.name)
    return bool(inner and _NOTE_NUMBER.fullmatch(tag.text) and tag.find(inner))


def xml_role(tag: Tag) -> Role:
    """Gives an element of unknown XML its role. One that has text of its own is a record."""
    if not tag.contents:
        return Role.LINE_BREAK if tag.name in ("br", "lb") else Role.INLINE
    has_text = any(type(child) in (NavigableString, CData) and str(child).strip() for child in tag)
    return Role.PROSE if has_text else Role.DIVISION


def declared_language(tag: Tag) -> str:
    return str(tag.get("xml:lang") or tag.get("lang") or "")


def _is_whole_body(division: Tag) -> bool:
    """Whether a division is all of the body, and so the text.

    Perseus calls Lucan a "commentary".
    """
    parent = division.parent
    return bool(parent and parent.name == "body" and len(parent.find_all(recursive=False)) == 1)


def _kinds(division: Tag) -> set[str]:
    return {str(division.get(key, "")).lower() for key in ("type", "subtype", "n")}


def _spells_out(expansion: Tag) -> bool:
    """Whether it repeats an abbreviation (M., Marcus) rather than ends it (Imp, erator)."""
    before = expansion.find_previous_sibling()
    return before is not None and before.name == "abbr" and before.text.rstrip().endswith(".")


def _reading(alternatives: Tag) -> Tag:
    readings = [child for child in alternatives.children if isinstance(child, Tag)]
    order = [*_READINGS, *(tag.name for tag in readings if _TEI.get(tag.name) is not Role.SKIP)]
    return min(readings, key=lambda tag: order.index(tag.name) if tag.name in order else len(order))

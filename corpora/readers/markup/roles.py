"""What each element of TEI, HTML or other XML means for the text that we keep."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto

from bs4.element import CData, NavigableString, Tag

from tx_tui.corpora.readers.markup.elements import Element, children, text_of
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
_PARTS_OF_A_LETTER = ("opener", "closer", "dateline", "salute")
_DIVIDER = re.compile("interpunct|middot|hedera|leaf|ivy")  # signs between an inscription's words
_ALTERNATIVES = ("choice", "app", "rdgGrp", "subst")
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


def tei_children(parent: Element) -> Iterable[str | Element]:
    """Between alternative readings there is only layout."""
    return list(parent) if parent.tag in _ALTERNATIVES else children(parent)


def tei_role(element: Element) -> Role:
    name, parent = element.tag.lower(), element.getparent()
    if parent.tag in _ALTERNATIVES:
        return Role.INLINE if element is _reading(parent) else Role.SKIP
    if (name == "expan" and parent.tag == "abbr") or (name == "ex" and _spells_out(element)):
        return Role.SKIP
    if name in ("label", "seg") and element.get("rend") in _PARTS_OF_A_LETTER:
        return Role.LINE
    if name == "head" and "letter" in _kinds(parent) and _GREETING.search(text_of(element)):
        return Role.LINE
    if name == "label" or (name == "ref" and element.get("cRef")):
        return Role.SKIP
    if name == "g" and _DIVIDER.search(f"{element.get('type')} {element.get('ref')}"):
        return Role.SPACE
    if name == "del" and element.get("rend") == "erasure":  # chiselled out, but it can be read
        return Role.INLINE
    role = _TEI.get(name, Role.INLINE)
    if role is Role.DIVISION:
        kinds = _kinds(element)
        if element.get("type") == "translation":  # it is read as a document of its own
            return Role.SKIP
        if kinds & _EDITORS_DIVISIONS and not _is_whole_body(element):
            return Role.SKIP
        if "letter" in kinds:
            return Role.TEXT
    is_inside_word = element.get("break") == "no" or element.get("type") in ("worddiv", "inWord")
    if role in (Role.PAGE_BREAK, Role.LINE_BREAK) and is_inside_word:
        return Role.JOIN
    return role


def tei_sign(element: Element, is_epidoc: bool) -> str:
    """Whose an element's letters are.

    EpiDoc's `add` is an ancient hand's, and its `corr` and `reg` the editor's. Perseus has `add`
    for the editor's additions, `corr` for its own misprints, and `reg` for capitals.
    """
    if element.tag == "supplied":
        return ADDED if _NEVER_WRITTEN.match(str(element.get("reason", ""))) else LOST
    if element.tag == "add":
        is_scribal = is_epidoc or "place" in element.attrib or "hand" in element.attrib
        return WRITTEN if is_scribal or element.getparent().tag == "subst" else ADDED
    if element.tag in _WORDS and element.get("part", "N") != "N":
        return BROKEN
    return (_EPIDOC_SIGNS if is_epidoc else _SIGNS).get(element.tag, WRITTEN)


def html_children(parent: Tag) -> Iterator[str | Tag]:
    for child in parent.children:
        if isinstance(child, Tag):
            yield child
        elif type(child) in (NavigableString, CData):  # not a comment
            yield str(child)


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


def xml_role(element: Element) -> Role:
    """Gives an element of unknown XML its role. One that has text of its own is a record."""
    if not (element.text or len(element)):
        return Role.LINE_BREAK if element.tag in ("br", "lb") else Role.INLINE
    has_text = any(isinstance(child, str) and child.strip() for child in children(element))
    return Role.PROSE if has_text else Role.DIVISION


def _is_whole_body(division: Element) -> bool:
    """Whether a division is all of the body, and so the text.

    Perseus calls Lucan a "commentary".
    """
    is_alone = division.getprevious() is None and division.getnext() is None
    return bool(is_alone and division.getparent().tag == "body")


def _kinds(division: Element) -> set[str]:
    return {division.get(key, "").lower() for key in ("type", "subtype", "n")}


def _spells_out(expansion: Element) -> bool:
    """Whether it repeats an abbreviation (M., Marcus) rather than ends it (Imp, erator)."""
    before = expansion.getprevious()
    return before is not None and before.tag == "abbr" and text_of(before).rstrip().endswith(".")


def _reading(alternatives: Element) -> Element:
    names = [each.tag for each in alternatives]
    order = [*_READINGS, *(name for name in names if _TEI.get(name) is not Role.SKIP), *names]
    return min(alternatives, key=lambda each: order.index(each.tag))

"""The text of XML and HTML documents. No DTD or entity definition is ever loaded."""

import codecs
import html.entities
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any

import regex
from bs4 import BeautifulSoup, UnusualUsageWarning
from bs4.dammit import EncodingDetector
from bs4.element import CData, NavigableString, Tag
from lxml import etree

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MAX_MARKUP_DEPTH, MAX_MARKUP_TAGS
from tx_tui.corpora.readers import beta_code
from tx_tui.corpora.readers.markup_roles import ALTERNATIVES, Role, html_role, tei_role, xml_role

_DECLARATION = re.compile(r"\A\s*<\?xml\s[^>]*\?>")
_QUOTED = r"""(?:"[^"]*+"|'[^']*+')"""
_DOCTYPE = re.compile(
    rf"""<!DOCTYPE(?:{_QUOTED}|[^"'\[>])*+(?:\[(?:<!--.*?(?:-->|\Z)|{_QUOTED}|[^"'\]])*+\])?\s*>""",
    re.S,
)
_ENTITY = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&([A-Za-z_][\w.-]*+);", re.S)

# XML can't hold these characters, so they can mark where the printed edition broke the text.
_PAGE, _LINE, _JOIN = "\x01", "\x02", "\x03"
_MARKS = {Role.PAGE_BREAK: _PAGE, Role.LINE_BREAK: _LINE, Role.JOIN: _JOIN, Role.GAP: " "}
_BREAK = f"[{_PAGE}{_LINE}{_JOIN}]"
_BROKEN_WORD = re.compile(rf"(?<=\S)[-‐](?: ?{_BREAK})++ ?(?=\w)| ?{_JOIN} ?")
_WORD_ACROSS_LINES = regex.compile(r"(?<=\p{L})-(\n\n?)(\p{Ll}\S*+) ?")
_RECORDS = (Role.TEXT, Role.PROSE)
_SPACES = re.compile(r"\s+")


def encoding_of(content: bytes, given: str, is_html: bool) -> str:
    """The encoding that the document declares, unless the user gave another than the default."""
    declared = EncodingDetector.find_declared_encoding(content[:2048], is_html)
    if given == "utf-8" and declared:
        with suppress(LookupError, ValueError):
            if is_html and codecs.lookup(declared).name == "iso8859-1":
                return "cp1252"  # as the HTML standard says; its quotes would be lost otherwise
            if "<".encode(declared) == b"<":
                return declared
    return given


def xml_texts(text: str, name: str, dropped: Counter[str], tick: Callable[[], None]) -> list[str]:
    """TEI gives its author's letters and paragraphs; other XML, each element that holds text."""
    _check_size(text, name)
    text = _DOCTYPE.sub(lambda found: "\n" * found[0].count("\n"), _DECLARATION.sub("", text), 1)
    text = _ENTITY.sub(lambda found: _expand(found, dropped), text)
    root = _root_name(text, name)
    if root == "html":
        return html_texts(text, name, tick)
    role_of = tei_role if root.startswith("tei") else xml_role
    return _Walk(name, role_of, tick).texts(_Soup(text, "xml", tick))


def html_texts(text: str, name: str, tick: Callable[[], None]) -> list[str]:
    _check_size(text, name)
    soup = _Soup(_DECLARATION.sub("", text), "lxml", tick)
    return _Walk(name, html_role, tick).texts(soup.main or soup)


def _check_size(text: str, name: str) -> None:
    if text.count("<") > MAX_MARKUP_TAGS:
        raise UserError(f"{name} has over {MAX_MARKUP_TAGS:,} tags: divide it into several files")


def _too_deep(name: str) -> UserError:
    return UserError(f"{name} nests elements over {MAX_MARKUP_DEPTH} deep: save it as plain text")


def _expand(found: re.Match[str], dropped: Counter[str]) -> str:
    """HTML's names cover those that TEI's DTDs declare. Any other entity stands for nothing."""
    if not found[1]:
        return found[0]
    characters = html.entities.html5.get(f"{found[1]};", "")
    if not characters:
        dropped["references to XML entities that only a DTD defines"] += 1
    return "".join(f"&#{ord(character)};" for character in characters)


def _root_name(text: str, name: str) -> str:
    """Also refuses broken XML, of which BeautifulSoup would silently read only a part."""
    parser = etree.XMLParser(resolve_entities=False, huge_tree=True, collect_ids=False)
    try:
        root = etree.fromstring(text.encode(), parser)
    except etree.XMLSyntaxError as error:
        if "depth" in error.msg:
            raise _too_deep(name) from error
        cause = " ".join(error.msg.split())
        raise UserError(f"{name} is not well-formed XML ({cause}): mend it there") from error
    return str(root.tag).rpartition("}")[2].lower()


def _is_all_beta_code(root: Tag) -> bool:
    """Some Greek editions name their language only in the header, as Latin ones name Greek too."""
    header, body = root.find("teiHeader"), root.find("body")
    if not (header and body and header.find("language", id=beta_code.LANGUAGE)):
        return False
    return beta_code.is_unmistakable(" ".join(islice(body.strings, 500)))


class _Soup(BeautifulSoup):
    """Calls `tick` as it parses, so that a large file can be cancelled."""

    def __init__(self, text: str, features: str, tick: Callable[[], None]):
        self._tick = tick
        with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
            super().__init__(text, features)

    def handle_starttag(self, *args: Any, **kwargs: Any) -> Tag | None:
        self._tick()
        return super().handle_starttag(*args, **kwargs)


class _Walk:
    """Gathers strings into lines, and lines into texts."""

    def __init__(self, name: str, role_of: Callable[[Tag], Role], tick: Callable[[], None]):
        self._name, self._role_of, self._tick = name, role_of, tick
        self._texts: list[str] = []
        self._lines: list[str] = []
        self._runs: list[tuple[str, list[str]]] = []  # the line so far: (language, strings)

    def texts(self, root: Tag) -> list[str]:
        is_greek = self._role_of is tei_role and _is_all_beta_code(root)
        self._visit(root, beta_code.LANGUAGE if is_greek else "", depth=0, within=None)
        self._end_text()
        text = _WORD_ACROSS_LINES.sub(r"\2\1", "\n\n".join(self._texts))
        return list(filter(None, map(str.strip, text.split("\n\n"))))

    def _visit(self, parent: Tag, language: str, depth: int, within: Role | None) -> None:
        if depth > MAX_MARKUP_DEPTH:
            raise _too_deep(self._name)
        self._tick()
        # Between alternative readings there is only layout.
        has_text = self._role_of is not tei_role or parent.name not in ALTERNATIVES
        for child in parent.children:
            if not isinstance(child, Tag):
                if has_text and type(child) in (NavigableString, CData):  # not a comment
                    self._add(str(child), language)
                continue
            role = self._role_of(child)
            if role is Role.SKIP:
                continue
            if role in _MARKS:
                self._add(_MARKS[role], language)
                continue
            inner = language
            if self._role_of is tei_role:
                inner = str(child.get("xml:lang") or child.get("lang") or language)
            self._end(role, within)
            self._visit(child, inner, depth + 1, within or (role if role in _RECORDS else None))
            self._end(role, within)

    def _add(self, string: str, language: str) -> None:
        if self._role_of is tei_role and beta_code.is_unmistakable(string):
            language = beta_code.LANGUAGE
        if self._runs and self._runs[-1][0] == language:
            self._runs[-1][1].append(string)
        else:
            self._runs.append((language, [string]))

    def _end(self, role: Role, within: Role | None) -> None:
        if role in (*_RECORDS, Role.DIVISION) and not within:
            self._end_text()
        elif role is not Role.INLINE and within is not Role.PROSE:
            self._end_line()

    def _end_line(self) -> None:
        line = "".join(self._spell("".join(strings), language) for language, strings in self._runs)
        self._lines += filter(None, (" ".join(part.split()) for part in line.split("\n")))
        self._runs.clear()

    def _end_text(self) -> None:
        self._end_line()
        if self._lines:
            self._texts.append(unicodedata.normalize("NFC", "\n".join(self._lines)))
        self._lines.clear()

    def _spell(self, run: str, language: str) -> str:
        run = _BROKEN_WORD.sub("", _SPACES.sub(" ", run)).replace(_PAGE, "")
        if self._role_of is tei_role:
            run = run.replace("†", "")  # the editor's doubt, not the author's
        return beta_code.to_greek(run, language).replace(_LINE, "\n")

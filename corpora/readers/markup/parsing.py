"""XML and HTML into trees. No DTD or entity definition is ever loaded."""

import codecs
import html.entities
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from bs4 import BeautifulSoup, UnusualUsageWarning
from bs4.dammit import EncodingDetector
from bs4.element import AttributeDict, Tag
from lxml import etree

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MAX_MARKUP_DEPTH, MAX_MARKUP_TAGS
from tx_tui.corpora.readers.base import File, Malformed
from tx_tui.corpora.readers.decoding import Decoder
from tx_tui.corpora.readers.markup.elements import Element

_DECLARATION = re.compile(r"\A\s*<\?xml\s[^>]*\?>")
_QUOTED = r"""(?:"[^"]*+"|'[^']*+')"""
_DOCTYPE = re.compile(
    rf"""<!DOCTYPE(?:{_QUOTED}|[^"'\[>])*+(?:\[(?:<!--.*?(?:-->|\Z)|{_QUOTED}|[^"'\]])*+\])?\s*>""",
    re.S,
)
_ENTITY = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&([A-Za-z_][\w.-]*+);", re.S)


class Soup(BeautifulSoup):
    """HTML's tree. It calls `tick` as it parses, so that a large file can be cancelled."""

    def __init__(self, text: str, tick: Callable[[], None]):
        self._tick = tick
        with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
            # Attributes are only read, so the usual class need not check each one's type.
            super().__init__(text, "lxml", attribute_dict_class=AttributeDict)

    def handle_starttag(self, *args: Any, **kwargs: Any) -> Tag | None:
        self._tick()
        return super().handle_starttag(*args, **kwargs)


def decode(file: File, is_html: bool = False) -> str:
    """Decodes a document in the encoding that it declares, unless the user named another."""
    encoding = file.spec.encoding
    if encoding == "utf-8":
        encoding = _declared_encoding(file.content[:2048], is_html) or encoding
    return _DECLARATION.sub("", Decoder(encoding, file.path).decode(file.content))


def without_dtd(text: str, file: File) -> str:
    """Removes the DTD, and expands the entities that HTML names. Any other entity is dropped.

    HTML's names cover those that TEI's DTDs declare.
    """

    def expand(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        characters = html.entities.html5.get(f"{found[1]};", "")
        file.drop("references to XML entities that only a DTD defines", not characters)
        return "".join(f"&#{ord(character)};" for character in characters)

    return _ENTITY.sub(expand, _DOCTYPE.sub(lambda found: "\n" * found[0].count("\n"), text, 1))


def xml_tree(text: str, file: File) -> Element:
    """Returns the root, with no namespaces in tags. It refuses broken XML.

    BeautifulSoup would take forty times as long.
    """
    parser = etree.XMLParser(
        resolve_entities=False,
        huge_tree=True,
        collect_ids=False,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        root = etree.fromstring(text.encode(), parser)
    except etree.XMLSyntaxError as error:
        raise malformed(error, file) from error
    for element in root.iter(etree.Element):
        file.tick()
        namespace, _, name = element.tag.rpartition("}")
        element.tag = name.rpartition(":")[2]  # a prefix may be undeclared
        for key, value in element.items() if namespace else ():
            if key.startswith(f"{namespace}}}"):  # `tei:type` is `type`
                element.set(key.rpartition("}")[2], value)
    return root


def check_size(text: str, file: File) -> None:
    if text.count("<") > MAX_MARKUP_TAGS:
        raise UserError(
            f"{file.path} has over {MAX_MARKUP_TAGS:,} tags: divide it into several files"
        )


def malformed(error: etree.XMLSyntaxError, file: File) -> UserError:
    if "depth" in error.msg:
        return too_deep(file)
    cause = " ".join(error.msg.split())
    return Malformed(f"{file.path} is not well-formed XML ({cause}): mend it there")


def too_deep(file: File) -> UserError:
    return UserError(
        f"{file.path} nests elements over {MAX_MARKUP_DEPTH} deep: save it as plain text"
    )


def _declared_encoding(start: bytes, is_html: bool) -> str | None:
    if by_bom := EncodingDetector.strip_byte_order_mark(start)[1]:
        return by_bom
    if declared := EncodingDetector.find_declared_encoding(start, is_html):
        with suppress(LookupError, ValueError):
            if is_html and codecs.lookup(declared).name == "iso8859-1":
                return "cp1252"  # as the HTML standard says; its quotes would be lost otherwise
            if "<".encode(declared) == b"<":
                return declared
    return None

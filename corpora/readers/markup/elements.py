"""Looking around in a tree from `parsing.xml_tree`, whose tags have no namespaces."""

from collections.abc import Iterator
from typing import TypeAlias

from lxml import etree

Element: TypeAlias = etree._Element

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def children(parent: Element) -> Iterator[str | Element]:
    """Yields an element's strings and elements, in order."""
    if text := parent.text:
        yield text
    for child in parent:
        yield child
        if tail := child.tail:
            yield tail


def first(within: Element, name: str) -> Element | None:
    return next(within.iterdescendants(name), None)


def text_of(element: Element) -> str:
    return "".join(element.itertext())


def declared_language(element: Element) -> str:
    return str(element.get(XML_LANG) or element.get("lang") or "")

"""HTML and SVG as a tree, so that whatever anybody typed is written as text."""

from xml.etree.ElementTree import Element

from tx_tui.corpora.common.printable import printable


def tag(name: str, *children: Element | str, **attributes: object) -> Element:
    """Makes an element. The attribute `class_` becomes `class`, and `text_anchor` `text-anchor`."""
    named = {key.strip("_").replace("_", "-"): str(value) for key, value in attributes.items()}
    element = Element(name, {key: printable(value) for key, value in named.items() if value})
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        else:
            element.text = (element.text or "") + printable(child)
    return element

"""The text of XML and HTML documents."""

from tx_tui.corpora.readers.base import Document, File
from tx_tui.corpora.readers.markup import parsing, tei
from tx_tui.corpora.readers.markup.elements import children
from tx_tui.corpora.readers.markup.roles import html_children, html_role, xml_role
from tx_tui.corpora.readers.markup.walk import Walk
from tx_tui.corpora.readers.text import gutenberg


def read_xml(file: File) -> list[Document]:
    """Reads TEI's letters and paragraphs, or from other XML each element that holds text."""
    text = parsing.decode(file)
    parsing.check_size(text, file)
    text = parsing.without_dtd(text, file)
    root = parsing.xml_tree(text, file)
    if root.tag.lower() == "html":
        return _page(text, file)
    if root.tag.lower().startswith("tei"):
        return tei.documents(root, file)
    return _paragraphs([each.text for each in Walk(file, children, xml_role).texts([root])], file)


def read_html(file: File) -> list[Document]:
    text = parsing.decode(file, is_html=True)
    parsing.check_size(text, file)
    return _page(text, file)


def _page(text: str, file: File) -> list[Document]:
    soup = parsing.Soup(text, file.tick)
    texts = Walk(file, html_children, html_role).texts(html_children(soup.main or soup))
    return _paragraphs([each.text for each in texts], file)


def _paragraphs(texts: list[str], file: File) -> list[Document]:
    kept = gutenberg.book(texts, file, "paragraphs")
    return [Document([file.placed(texts[n], f"paragraph {n + 1}") for n in kept])]

"""The Tesserae project's texts: a citation in angle brackets, then a verse or a section."""

import re

from tx_tui.corpora.readers.base import Document, File
from tx_tui.corpora.readers.text.plain import with_gaps
from tx_tui.corpora.records import Text

_CITATION = re.compile(r"\s*<([^<>]*)>")


def read(file: File) -> list[Document]:
    texts = []
    for number, line in enumerate(file.lines(), 1):
        if cited := _CITATION.match(line):
            citation = " ".join(cited[1].split())
            texts.append(Text(with_gaps(line[cited.end() :]), ((0, citation),)))
        else:
            texts.append(file.placed(with_gaps(line), number))
    return [Document(texts)]

"""CoNLL-U treebanks: each sentence is a text."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.readers.base import Document, File
from tx_tui.corpora.records import Text

if TYPE_CHECKING:
    from conllu import TokenList

_SENTENCE = re.compile(r"(?:^.*\S.*\n?)+", re.M)
_PLUS_COLUMNS = re.compile(r"# global\.columns *=(.*)")
_COLUMNS = "id form lemma upos xpos feats head deprel deps misc"


def read(file: File) -> list[Document]:
    from conllu.exceptions import ParseException
    from conllu.parser import parse_token_and_metadata

    text, texts, line, done = "\n".join(file.lines()), [], 1, 0
    declared = _PLUS_COLUMNS.match(text)
    columns = (declared[1].lower() if declared else _COLUMNS).split()
    # Faults in the annotation are no concern of ours.
    unparsed = dict.fromkeys(set(columns) - {"id"}, lambda cells, column: cells[column])
    for block in _SENTENCE.finditer(text):
        file.tick()
        line, done = line + text.count("\n", done, block.start()), block.start()
        try:
            sentence = parse_token_and_metadata(block[0], columns, unparsed)
        except ParseException as error:
            raise UserError(
                f"{file.path}, the sentence at line {line} is not CoNLL-U: mend it there, or "
                "save the words as plain text"
            ) from error
        written = sentence.metadata.get("text") or "".join(_words(sentence))
        name = sentence.metadata.get("sent_id")
        texts.append(Text(written, ((0, name),)) if name else file.placed(written, line))
    return [Document(texts)]


def _words(sentence: "TokenList") -> Iterator[str]:
    """Yields the words as written: `zum`, not the `zu` and `dem` under it, and no elided word."""
    covered = 0
    for token in sentence:
        number = token.get("id")
        if isinstance(number, tuple):
            if number[1] == ".":
                continue
            covered = number[2]
        elif number and number <= covered:
            continue
        yield token.get("form", "") + ("" if "SpaceAfter=No" in token.get("misc", "") else " ")

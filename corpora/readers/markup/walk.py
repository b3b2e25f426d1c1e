"""From a tree of elements to texts, by the role of each element."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

import regex

from tx_tui.corpora.limits import MAX_MARKUP_DEPTH
from tx_tui.corpora.readers.base import File
from tx_tui.corpora.readers.markup import beta_code
from tx_tui.corpora.readers.markup.citations import CitationTracker
from tx_tui.corpora.readers.markup.elements import declared_language
from tx_tui.corpora.readers.markup.parsing import too_deep
from tx_tui.corpora.readers.markup.roles import Role
from tx_tui.corpora.records import GAP, Text
from tx_tui.corpora.supplements import WRITTEN, cut, joined, strongest

# XML can't hold these characters, so they can mark where the printed edition broke the text,
# and the first letter of each new citation.
_PAGE, _LINE, _JOIN, _CITED = "\x01", "\x02", "\x03", "\x04"
_MARKS = {
    Role.PAGE_BREAK: _PAGE,
    Role.LINE_BREAK: _LINE,
    Role.JOIN: _JOIN,
    Role.GAP: GAP,
    Role.SPACE: " ",
}
_BREAK = f"[{_PAGE}{_LINE}{_JOIN}]"
_BROKEN_WORD = re.compile(rf"(?<=\S)[-‐](?: ?{_BREAK})++ ?(?={_CITED}?\w)| ?{_JOIN} ?")
_WORD_ACROSS_LINES = regex.compile(rf"(?<=\p{{L}})-(\n\n?)({_CITED}?\p{{Ll}}\S*+) ?")
_LETTER = re.compile(r"[\w*]")  # Beta Code's capitals begin with a star
_RECORDS = (Role.TEXT, Role.PROSE)
_SPACES = re.compile(r"\s{2,}|[^\S ]")

Node = TypeVar("Node")  # an element, lxml's or BeautifulSoup's


class Walk(Generic[Node]):
    """Gathers strings into lines, and lines into texts. With `citations`, the tree is TEI."""

    def __init__(
        self,
        file: File,
        children_of: Callable[[Node], Iterable[str | Node]],
        role_of: Callable[[Node], Role],
        citations: CitationTracker | None = None,
        sign_of: Callable[[Node], str] = lambda _: WRITTEN,
    ):
        self._file, self._role_of, self._citations = file, role_of, citations
        self._children_of = children_of
        self._sign_of, self._sign = sign_of, WRITTEN
        self._signed_strings: list[tuple[str, str]] = []  # of the line so far, with their signs
        self._signed_lines: list[tuple[str, str]] = []
        self._texts: list[str] = []
        self._lines: list[str] = []
        self._runs: list[tuple[str, list[str]]] = []  # the line so far: (language, strings)
        self._cited: list[str] = []  # one for each mark

    def texts(self, content: Iterable[str | Node], language: str = "") -> list[Text]:
        self._visit(content, language, depth=0, within=None)
        self._end_text()
        whole = _WORD_ACROSS_LINES.sub(r"\2\1", "\n\n".join(self._texts))
        texts = list(filter(None, map(str.strip, whole.split("\n\n"))))
        signed = zip(texts, cut(joined(self._signed_lines), texts), strict=True)
        if not self._cited:
            return [Text(text, (), signs) for text, signs in signed]
        found, cited, current = [], iter(self._cited), self._cited[0]
        for marked, signs in signed:
            first, *stretches = marked.split(_CITED)
            places, offset = {0: current}, len(first)
            for stretch in stretches:
                current = next(cited)
                is_opening = offset == len(first) and not _LETTER.search(first)
                places[0 if is_opening else offset] = current
                offset += len(stretch)
            found.append(Text(marked.replace(_CITED, ""), tuple(places.items()), signs))
        return found

    def _visit(
        self, content: Iterable[str | Node], language: str, depth: int, within: Role | None
    ) -> None:
        if depth > MAX_MARKUP_DEPTH:
            raise too_deep(self._file)
        self._file.tick()
        for child in content:
            if isinstance(child, str):
                self._add(child, language)
                continue
            role = self._role_of(child)
            if role is Role.SKIP:
                continue
            inner = language
            if self._citations:
                self._citations.enter(child)
                inner = declared_language(child) or language
            if role in _MARKS:
                self._add(_MARKS[role], language)
            else:
                self._end(role, within)
                outer, self._sign = self._sign, strongest([self._sign, self._sign_of(child)])
                record = within or (role if role in _RECORDS else None)
                self._visit(self._children_of(child), inner, depth + 1, record)
                self._sign = outer
                self._end(role, within)
            if self._citations:
                self._citations.leave(child)

    def _add(self, string: str, language: str) -> None:
        self._signed_strings.append((string, self._sign.strip() * len(string)))
        if self._citations and (letter := _LETTER.search(string)):
            if beta_code.is_unmistakable(string):
                language = beta_code.LANGUAGE
            if self._cited[-1:] != [citation := str(self._citations)]:
                self._cited.append(citation)
                string = string[: letter.start()] + _CITED + string[letter.start() :]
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
        if all(each.isspace() for _, strings in self._runs for each in strings):  # only layout
            return self._runs.clear()
        line = "".join(self._spell("".join(strings), language) for language, strings in self._runs)
        self._lines += filter(None, (" ".join(part.split()) for part in line.split("\n")))
        self._signed_lines.append((line, joined(self._signed_strings)))
        self._runs.clear()
        self._signed_strings.clear()

    def _end_text(self) -> None:
        self._end_line()
        if self._lines:
            self._texts.append(unicodedata.normalize("NFC", "\n".join(self._lines)))
        self._lines.clear()

    def _spell(self, run: str, language: str) -> str:
        run = _SPACES.sub(" ", run)
        if _PAGE in run or _LINE in run or _JOIN in run:
            run = _BROKEN_WORD.sub("", run).replace(_PAGE, "")
        if self._citations:
            run = run.replace("†", "")  # the editor's doubt, not the author's
        return beta_code.to_greek(run, language).replace(_LINE, "\n")

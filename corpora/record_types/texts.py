"""Running text: lines, paragraphs or whole files, each with its places in the source."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from tx_tui.corpora.common.atomic import write_atomically
from tx_tui.corpora.common.home import cache_errors, cache_path
from tx_tui.corpora.leiden.documents import read_marks
from tx_tui.corpora.readers import files, registry
from tx_tui.corpora.readers.base import Document, File, Malformed
from tx_tui.corpora.readers.columns import ColumnChoice, UnclearColumns, by_name
from tx_tui.corpora.readers.file_reader import FileReader
from tx_tui.corpora.readers.folders import FileChoice
from tx_tui.corpora.record_types.base import Fit, RecordType, Source
from tx_tui.corpora.records import GAP, Records, Text, show_gaps
from tx_tui.corpora.spec import DataSpec, Progress
from tx_tui.corpora.supplements import with_breaks

if TYPE_CHECKING:
    from tx_tui.corpora.tokenization.corpus import Split, TokenizedCorpus
    from tx_tui.corpora.tokenization.tokenizer import Tokenizer
    from tx_tui.corpora.tokenization.word_stream.running_text import RunningText


class TextColumn(ColumnChoice):
    counts = (1,)
    example = "one, like text"
    too_few = "give the text a column"

    @property
    def wanted(self) -> str:
        return "the text"

    def usual(self, names: Sequence[str]) -> list[list[list[int]]]:
        return [[by_name(name, names)] for name in ("text", "sentence", "content")]


class Texts(RecordType[Text]):
    """Running text. It is held out in passages, which may begin and end inside a record."""

    description = "running text"
    advice = "A text, XML or HTML file, a table, or a whole folder."
    columns = TextColumn

    def files(self, spec: DataSpec) -> FileChoice:
        return FileChoice(documents=tuple(registry.DOCUMENTS))

    def read(self, reader: FileReader[Text], paths: Sequence[Path], split: str = "train") -> None:
        documents: list[Document] = []
        broken: dict[str, Malformed] = {}
        only_tables = all(files.format_suffix(path) in registry.TABLES for path in paths)
        for file in reader.opened(reader.editions.worth_reading(paths)):
            try:
                documents += _documents(reader, file)
            except Malformed as error:
                broken[file.label] = error
            except UnclearColumns:
                if only_tables:
                    raise
                # Editions keep their metadata beside the text, as Perseus does in .tracking.json.
                file.drop("tables with no column named text")
        if broken:
            if not any(document.texts for document in documents):
                raise next(iter(broken.values()))
            names = ", ".join(list(broken)[:3]) + ", …" * (len(broken) > 3)
            reader.records.dropped[f"files of XML that isn't well-formed ({names})"] += len(broken)
        chosen = reader.editions.choose(documents)
        chosen = read_marks(chosen, reader.spec.leiden, reader.records)
        add_texts(reader.records, split, (text for each in chosen for text in each.texts))

    def fit(self, records: Records[Text]) -> Fit:
        return Fit.PLAIN

    def notes(self, records: Records[Text]) -> dict[str, str]:
        gaps = sum(each.text.count(GAP) for each in records.all())
        handling = "training never reads across one"
        if records.verbatim:
            handling = "each is marked in the text"
        return {"Gaps": f"{gaps:,}, where text is lost; {handling}"} if gaps else {}

    def shown(self, record: Text) -> list[str]:
        return [show_gaps(record.text)]

    def prepare(
        self, source: Source[Text], given: Tokenizer | None, progress: Progress
    ) -> TokenizedCorpus:
        from tx_tui.corpora.tokenization.texts import tokenize_texts
        from tx_tui.corpora.tokenization.verbatim import tokenize_verbatim

        if not source.spec.verbatim:
            text = self._running_text(source, given, progress)
            return tokenize_texts(text, source.spec, progress, given)
        records = source.read()
        tokenized = tokenize_verbatim(records, source.spec, progress, given)
        return tokenized.summarized(first_records=self.preview(records))

    def encode(
        self, records: Records[Text], spec: DataSpec, tokenizer: Tokenizer, progress: Progress
    ) -> Split:
        from tx_tui.corpora.tokenization.texts import encode_texts

        return encode_texts(records, spec, tokenizer, progress)

    def split_class(self) -> type[Split]:
        from tx_tui.corpora.tokenization.corpus import TextSplit

        return TextSplit

    def _running_text(
        self, source: Source[Text], given: Tokenizer | None, progress: Progress
    ) -> RunningText:
        """Splits the source into words.

        The slow part, nltk's splitting, is cached for all vocabularies.
        """
        from tx_tui.corpora.tokenization.texts import text_rules
        from tx_tui.corpora.tokenization.word_stream.running_text import RunningText, running_text

        spec, rules = source.spec, text_rules(source.spec, given)
        if given and not given.splits_with_nltk:
            records = source.read()
            return running_text(records, self.preview(records), rules, progress, given)
        path = cache_path(
            "words", source.fingerprint, spec.source, spec.columns, spec.encoding, rules
        )
        with suppress(OSError, ValueError):
            return msgspec.msgpack.decode(path.read_bytes(), type=RunningText)
        records = source.read()
        text = running_text(records, self.preview(records), rules, progress)
        with cache_errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, msgspec.msgpack.encode(text))
        return text


def add_texts(records: Records[Text], split: str, texts: Iterable[Text]) -> None:
    kept = records.splits.setdefault(split, [])
    for text, places, signs in texts:
        if not text.strip(f"{GAP} \n") or not records.verbatim:
            if len(places) > 1 and (indent := len(text) - len(text.lstrip())):
                places = tuple({max(at - indent, 0): name for at, name in places}.items())
            text = text.strip()
        if text.strip(f"{GAP} \n"):
            kept.append(Text(text, places, "" if records.verbatim else with_breaks(text, signs)))
        elif text and kept:  # a gap between two texts is no text of its own
            kept[-1] = kept[-1]._replace(text=f"{kept[-1].text} {GAP}")


def _documents(reader: FileReader[Text], file: File) -> list[Document]:
    if registry.table_reader(file) or reader.spec.columns:
        return [Document([file.placed(cells[0], where) for where, cells in reader.rows(file)])]
    return registry.document_reader(file)(file)

"""A sentence and its translation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MAX_PAIR_TOKENS
from tx_tui.corpora.readers import files, registry
from tx_tui.corpora.readers.columns import ColumnChoice, by_meaning, by_name, meanings
from tx_tui.corpora.readers.file_reader import FileReader
from tx_tui.corpora.readers.folders import FileChoice
from tx_tui.corpora.record_types.base import Fit, WholeRecords
from tx_tui.corpora.records import LONG_PAIRS, ONE_SIDE_BLANK, Pair, Records
from tx_tui.corpora.spec import DataSpec, Progress

if TYPE_CHECKING:
    from tx_tui.corpora.tokenization.corpus import Split, TokenizedCorpus
    from tx_tui.corpora.tokenization.tokenizer import Tokenizer

# So many characters never fit, and learning merges inside them would be slow.
_SURELY_TOO_LONG = 40 * MAX_PAIR_TOKENS


class PairColumns(ColumnChoice):
    counts: ClassVar[tuple[int, ...]] = (2,)
    example = "two, like de,en"
    too_few = (
        "give each sentence and its translation a column, "
        "or give two parallel files as SOURCE,TARGET"
    )

    @property
    def wanted(self) -> str:
        return f"the {self.spec.pair} pairs"

    def usual(self, names: Sequence[str]) -> list[list[list[int]]]:
        return [
            [by_name(language, names) for language in self.spec.languages],
            [by_meaning(language, names) for language in self.spec.languages],
            [by_meaning(side, names) for side in ("source", "target")],
        ]

    def are_for_something_else(self, names: Sequence[str]) -> bool:
        """Whether a pair of languages was asked for, and these columns are named for another."""
        is_asked = self.spec.pair != DataSpec(source="-").pair
        return is_asked and all(meanings(name) - {"source", "target"} for name in names)


class SentencePairs(WholeRecords[Pair]):
    description = "sentence pairs"
    advice = "A table, or two files: Tab on the source, then Enter on the target."
    groups = "pairs with different sources"
    columns = PairColumns

    def files(self, spec: DataSpec) -> FileChoice:
        return FileChoice(parallel=tuple(f".{language.lower()}" for language in spec.languages))

    def read(self, reader: FileReader[Pair], paths: Sequence[Path], split: str = "train") -> None:
        if not are_tables(paths):
            _add(reader.records, split, parallel_rows(reader, paths))
            return
        for file in reader.opened(paths):
            reader.records.may_be_prose |= not _is_table(file.path) and b"\t" not in file.content
            _add(reader.records, split, (cells for _, cells in reader.rows(file)))

    def fit(self, records: Records[Pair]) -> Fit:
        """Judges the fit.

        A side that keeps repeating itself is a label or a date, not a sentence.
        """
        pairs = list(records.all())
        repeats = any(len(set(side)) < len(pairs) / 4 for side in zip(*pairs, strict=True))
        return Fit.POSSIBLE if repeats or records.may_be_prose else Fit.STRUCTURED

    def shown(self, record: Pair) -> Pair:
        return record

    def key(self, record: Pair) -> Pair:
        return loosely(record[0]), loosely(record[1])

    def group(self, record: Pair) -> str:
        return loosely(record[0])

    def tokenize(
        self, records: Records[Pair], spec: DataSpec, given: Tokenizer | None, progress: Progress
    ) -> TokenizedCorpus:
        from tx_tui.corpora.tokenization.pairs import tokenize_pairs

        return tokenize_pairs(records, spec, progress, given)

    def encode(
        self, records: Records[Pair], spec: DataSpec, tokenizer: Tokenizer, progress: Progress
    ) -> Split:
        from tx_tui.corpora.tokenization.pairs import encode_pairs

        encoders = tokenizer.encode, tokenizer.encode_target
        split = encode_pairs(records.all(), encoders, records.dropped)
        if not split.texts:
            raise UserError(f"Every pair of {spec.source} is too long: bring one sentence a pair")
        return split

    def split_class(self) -> type[Split]:
        from tx_tui.corpora.tokenization.corpus import PairSplit

        return PairSplit


def are_tables(paths: Sequence[Path]) -> bool:
    return len(paths) == 1 or all(map(_is_table, paths))


def _is_table(path: Path) -> bool:
    return files.format_suffix(path) in registry.TABLES


def parallel_rows(reader: FileReader[Any], paths: Sequence[Path]) -> Iterator[Pair]:
    sources, targets = paths[::2], paths[1::2]
    stems = [list(map(files.stem, side)) for side in (sources, targets)]
    if any(map(_is_table, paths)) or (len(paths) > 2 and stems[0] != stems[1]):
        raise UserError(
            f"{reader.spec.source} names {len(paths)} files that aren't all tables: "
            "give tables, or two parallel files as SOURCE,TARGET"
        )
    for source, target in zip(sources, targets, strict=True):
        yield from reader.parallel_lines(source, target)


def _add(records: Records[Pair], split: str, rows: Iterable[Sequence[str]]) -> None:
    kept = records.splits.setdefault(split, [])
    for row in rows:
        source, target = row[0].strip(), row[1].strip()
        if max(len(source), len(target)) > _SURELY_TOO_LONG:
            records.dropped[LONG_PAIRS] += 1
        elif source and target:
            kept.append((source, target))
        elif source or target:
            records.dropped[ONE_SIDE_BLANK] += 1


def loosely(text: str) -> str:
    from tx_tui.corpora.tokenization.words import normalize

    return normalize(text, lowercase=True)

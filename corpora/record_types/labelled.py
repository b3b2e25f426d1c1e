"""Texts with a label each, for a classifier, or with a label for each word, for a tagger."""

from __future__ import annotations

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.labelled import OUTSIDE, Labelled, is_iob
from tx_tui.corpora.limits import MAX_LABELS, MIN_RECORDS
from tx_tui.corpora.readers import files, registry
from tx_tui.corpora.readers.base import File
from tx_tui.corpora.readers.file_reader import FileReader
from tx_tui.corpora.readers.folders import FileChoice
from tx_tui.corpora.readers.label_columns import LabelColumns
from tx_tui.corpora.readers.tabular import labelled_tables
from tx_tui.corpora.readers.text import tagged
from tx_tui.corpora.record_types.base import Fit, WholeRecords
from tx_tui.corpora.records import GAP, Records
from tx_tui.corpora.spec import DataSpec, Progress
from tx_tui.corpora.summary import counted, excerpt

if TYPE_CHECKING:
    from tx_tui.corpora.tokenization.corpus import Split, TokenizedCorpus
    from tx_tui.corpora.tokenization.tokenizer import Tokenizer

DOUBTS = ("Alike", "Alone", "Stray", "Untrained", "Unscored", "Unlabelled")
"""The notes of a summary that name what may be wrong with the labels."""
_LONGEST_FILE_WORDS, _PASSAGE_WORDS = 1000, 200
_MOST_NAMED, _MOST_COUNTED = 8, 50


class LabelledTexts(WholeRecords[Labelled]):
    description = "labelled texts"
    advice = "A table, a folder with a folder for each class, CoNLL-U, IOB or doccano's JSON."
    groups = "texts or documents"
    columns = LabelColumns

    def files(self, spec: DataSpec) -> FileChoice:
        return FileChoice(documents=tuple(dict.fromkeys([*registry.DOCUMENTS, *tagged.SUFFIXES])))

    def files_by_split(self, paths: list[Path]) -> dict[str, list[Path]]:
        """Groups files by split.

        Folders may be named for splits too, as in `train/letters/1.txt`.
        """
        root, splits = _root(paths), defaultdict(list)
        for path in paths:
            if path.parent != root:
                splits[files.split_named(path.relative_to(root).parts[0])].append(path)
        if "train" in splits and "" not in splits:
            return files.our_splits(splits)
        if "train" in splits and len(splits) > 2:
            raise UserError(
                f"{root / splits[''][0].relative_to(root).parts[0]} lies beside the folders for "
                "training and testing: move it into one of them, or away"
            )
        return files.by_split(paths) if len({p.parent for p in paths}) == 1 else {"train": paths}

    def read(
        self, reader: FileReader[Labelled], paths: Sequence[Path], split: str = "train"
    ) -> None:
        split_folder = None if split == "train" else _split_folder(paths)
        root, records = split_folder or _root(paths), reader.records
        annotated: list[Labelled] = []
        filed: list[list[Labelled]] = []
        has_folders = any(path.parent != root for path in paths)
        for file in reader.opened(paths):
            if tagged.holds_tagged_words(file):
                annotated += tagged.read(file)
            elif registry.table_reader(file) or (len(paths) == 1 and not has_folders):
                annotated += labelled_tables.read(file, reader.rows(file))
            elif (has_folders or split_folder) and file.path.parent == root:
                file.drop("files outside the folders of the classes")
            else:
                filed.append(list(_passages(reader, file, root)))
        if annotated and has_folders and filed:
            raise UserError(
                f"{reader.spec.source} has both folders of texts and files with labels of their "
                f"own, such as {annotated[0].where}: name one sort, with a glob"
            )
        if annotated:
            records.dropped["files without labels"] += len(filed)
        elif cut := sum(len(passages) > 1 for passages in filed):
            size = f"about {_PASSAGE_WORDS} words"
            records.notes["Passages"] = f"{counted(cut, 'long files')} cut into passages of {size}"
        _add(records, split, annotated or (each for passages in filed for each in passages))

    def fit(self, records: Records[Labelled]) -> Fit:
        """Judges the fit.

        Nested folders are more often a library's authors and works than classes.
        """
        self._check(records)
        is_library = any(record.where.count("/") > 1 for record in records.all())
        return Fit.POSSIBLE if is_library else Fit.DECLARED

    def notes(self, records: Records[Labelled]) -> dict[str, str]:
        if len({bool(record.spans) for record in records.all()}) > 1:
            raise UserError("The data has both labelled texts and tagged words: bring one sort")
        counts = _counts(records.all())
        spellings = defaultdict(list)
        for label in counts:
            spellings[_loosely(label).rstrip(".")].append(repr(excerpt(label)))
        alike = [" and ".join(each) for each in spellings.values() if len(each) > 1]
        alone = [repr(excerpt(label)) for label, count in counts.items() if count == 1]
        listed = [f"{excerpt(label)} {count:,}" for label, count in counts.most_common()]
        notes = {"Labels": _some(listed, _MOST_COUNTED)}
        if alike:
            notes["Alike"] = f"{_some(alike)} differ only in case or spacing, and are kept apart"
        if alone:
            notes["Alone"] = f"there is a single example of {_some(alone)}"
        stray = [label for label in counts if label != OUTSIDE and not is_iob([label])]
        if OUTSIDE in counts and stray and is_iob(counts.keys() - set(stray)):
            named = _some([repr(excerpt(label)) for label in stray])
            if any(record.spans for record in records.all()):
                notes["Stray"] = f"IOB has no tag like {named}, so F1 counts words and not spans"
        return notes

    def shown(self, record: Labelled) -> Sequence[str]:
        if not record.spans:
            return record.text, record.labels[0]
        return [" ".join(map("{}/{}".format, record.words, record.labels))]

    def key(self, record: Labelled) -> str:
        return _loosely(record.text)

    def group(self, record: Labelled) -> Hashable:
        return (record.document,) if record.document else self.key(record)

    def stratum(self, record: Labelled) -> str:
        return "" if record.spans else record.labels[0]

    def split(self, records: Records[Labelled]) -> Records[Labelled]:
        """Splits the records.

        Documents differ much in length, so a tenth of the labels is held out.
        """
        from tx_tui.corpora.splits import split_whole

        self._check(records)
        train, is_split = records.splits["train"], bool(records.splits.get("val"))
        if len(train) == 1 and train[0].spans:
            raise UserError("All the words make one sentence: put an empty line after each")
        documents = {record.document for record in train}
        if "" not in documents and len(documents) < MIN_RECORDS and not is_split:
            raise UserError(
                f"The texts come from only {counted(len(documents), 'documents')}, such as "
                f"{excerpt(train[0].document)!r}, and whole ones are held out: bring at least "
                f"{MIN_RECORDS}, or divide them yourself into train, dev and test"
            )
        sort = self.key, self.key if is_split else self.group, self.stratum
        return split_whole(records, *sort, self.groups, lambda record: len(record.labels))

    def _check(self, records: Records[Labelled]) -> None:
        train = records.splits["train"]
        counts, documents = _counts(train), {record.document for record in train}
        if len(counts) == 1:
            raise UserError(
                f"Everything has the one label {excerpt(min(counts))!r}: bring a table with a "
                "column of labels, or a folder with a folder for each class"
            )
        if len(counts) > MAX_LABELS:
            raise UserError(
                f"The data has {len(counts):,} different labels, and {MAX_LABELS:,} is the most: "
                "choose the text and its label with --columns"
            )
        if not train[0].spans and len(counts) > max(MIN_RECORDS, len(train) / 2):
            raise UserError(
                f"Most texts have a label of their own, such as {excerpt(train[0].labels[0])!r}: "
                "choose the text and its label with --columns"
            )
        if documents == {""} or records.splits.get("val"):
            return
        records.notes["Documents"] = f"{len(documents):,}; none is divided among the splits"
        if train[0].spans and len(documents) < MIN_RECORDS:
            records.notes["Documents"] = "too few to hold out whole ones, so sentences are held out"
            records.splits["train"] = [replace(record, document="") for record in train]

    def tokenize(
        self,
        records: Records[Labelled],
        spec: DataSpec,
        given: Tokenizer | None,
        progress: Progress,
    ) -> TokenizedCorpus:
        from tx_tui.corpora.tokenization.labelled import tokenize_labelled

        counts, trained = _counts(records.all()), _counts(records.splits["train"])
        if absent := [repr(excerpt(label)) for label in counts if label not in trained]:
            records.notes["Untrained"] = f"only held-out text has {_some(absent)}"
        validated = _counts(records.splits["val"])
        unscored = [repr(excerpt(it)) for it in trained if counts[it] > 1 and it not in validated]
        if unscored and not records.splits["train"][0].spans:
            records.notes["Unscored"] = f"validation has no example of {_some(unscored)}"
        if len(trained) < 2:
            raise UserError("Only one label is left to train on: bring more texts of the others")
        return tokenize_labelled(records, spec, progress, given).summarized(labels=sorted(trained))

    def encode(
        self, records: Records[Labelled], spec: DataSpec, tokenizer: Tokenizer, progress: Progress
    ) -> Split:
        from tx_tui.corpora.tokenization.labelled import LabelledSplit

        return LabelledSplit.of(list(records.all()), tokenizer, progress)

    def split_class(self) -> type[Split]:
        from tx_tui.corpora.tokenization.labelled import LabelledSplit

        return LabelledSplit


def _add(records: Records[Labelled], split: str, found: Iterable[Labelled]) -> None:
    kept = records.splits.setdefault(split, [])
    for record in found:
        if not record.text.strip():
            records.dropped["rows without a text"] += any(record.labels)
            continue
        if not all(record.labels):
            records.notes.setdefault("Unlabelled", f"the first gap in the labels is {record.where}")
        if any(record.labels):
            labels = (unicodedata.normalize("NFC", label) for label in record.labels)
            kept.append(replace(record, labels=tuple(labels)))
        else:
            records.dropped["rows without a label"] += 1
    records.dropped = +records.dropped


def _loosely(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def _root(paths: Sequence[Path]) -> Path:
    return Path(os.path.commonpath([path.parent for path in paths]))


def _split_folder(paths: Sequence[Path]) -> Path | None:
    """Finds the folder of a held-out split. Its files may all lie deeper, in that of one class."""
    root = _root(paths)
    if all(path.parent == root and files.split_named(path.name) for path in paths):
        return None  # the files' own names set them apart
    return next((it for it in (root, *root.parents) if files.split_named(it.name)), None)


def _passages(reader: FileReader[Labelled], file: File, root: Path) -> Iterator[Labelled]:
    """Cuts a file into passages.

    The folder below `root` is their label, the next their document.
    """
    parts = file.path.relative_to(root if file.path.parent != root else root.parent).parts
    label, document = files.escaped(parts[0]), files.escaped("/".join(parts[:2]))
    texts = reader.editions.choose(registry.document_reader(file)(file))
    words = " ".join(text.text for each in texts for text in each.texts).replace(GAP, " ").split()
    count = round(len(words) / _PASSAGE_WORDS) if len(words) > _LONGEST_FILE_WORDS else 1
    bounds = (len(words) * number // count for number in range(count + 1))
    for number, (start, stop) in enumerate(pairwise(bounds), 1):
        where = files.escaped("/".join(parts)) + f", passage {number}" * (count > 1)
        yield Labelled(" ".join(words[start:stop]), (label,), (), where, document)


def _counts(records: Iterable[Labelled]) -> Counter[str]:
    return Counter(label for record in records for label in record.labels if label)


def _some(items: Collection[str], most: int = _MOST_NAMED) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(list(items)[:most]) + rest

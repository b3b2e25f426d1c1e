"""A record type that the product doesn't have is added by its class and its name alone."""

import json
from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpora.helpers import refusal, sentences
from tx_tui.corpora import record_types
from tx_tui.corpora.prepare import OTHER_SPLIT, prepare, tokenize_with, with_other_text
from tx_tui.corpora.readers.columns import by_name
from tx_tui.corpora.readers.folders import FileChoice
from tx_tui.corpora.record_types.base import WholeRecords
from tx_tui.corpora.record_types.texts import TextColumn
from tx_tui.corpora.records import Records
from tx_tui.corpora.spec import DataSpec, no_progress
from tx_tui.corpora.splits import split_whole
from tx_tui.corpora.summary import SplitSize, Summary
from tx_tui.corpora.tokenization.corpus import Corpus, Sequences, Split, TokenizedCorpus

LINES = list(sentences(60))


class StanzaColumn(TextColumn):
    nested = True

    def usual(self, names):
        return [[by_name("verses", names)]]


@dataclass
class StanzaSplit(Split):
    stanzas: Sequences

    @property
    def token_ids(self):
        return [self.stanzas.ids]

    def stored(self):
        return self.stanzas.arrays("stanzas"), {}

    @classmethod
    def load(cls, stored):
        return cls(stored.sequences("stanzas"))


class Stanzas(WholeRecords):
    description = advice = groups = "stanzas"
    columns = StanzaColumn

    def files(self, spec):
        return FileChoice()

    def read(self, reader, paths, split="train"):
        for file in reader.opened(paths):
            for _, (verses,) in reader.rows(file):
                stanza = tuple(verse["text"] for verse in verses)
                reader.records.splits.setdefault(split, []).append(stanza)

    def shown(self, record):
        return record

    def key(self, record):
        return record

    def tokenize(self, records, spec, given, progress):
        splits = {name: _encoded(each, given) for name, each in records.splits.items()}
        sizes = {name: SplitSize(len(each), 0) for name, each in records.splits.items()}
        lengths = dict.fromkeys(["median_length", "max_length", "vocabulary_size"], 0)
        summary = Summary(kind="stanzas", splits=sizes, unknown_words=0, **lengths)
        return TokenizedCorpus(given, summary, splits)

    def encode(self, records, spec, tokenizer, progress):
        return _encoded(records.all(), tokenizer)

    def split_class(self):
        return StanzaSplit


def _encoded(stanzas, tokenizer):
    rows = [tokenizer.encode(" ".join(stanza)) for stanza in stanzas]
    ids = [id for row in rows for id in row]
    return StanzaSplit(Sequences.from_lengths(ids, list(map(len, rows))))


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_a_new_type_is_read_split_stored_and_scored_on(monkeypatch, write, tmp_path, suffix):
    monkeypatch.setitem(record_types._TYPES, "stanzas", f"{__name__}:Stanzas")
    tokenizer = prepare(DataSpec(source=str(write("a.txt", "\n".join(LINES)))), "texts").tokenizer
    stanzas = list(zip(LINES[::2], LINES[1::2], strict=True))
    rows = [{"id": 1, "verses": [{"text": verse} for verse in stanza]} for stanza in stanzas]
    path = write(f"poems/a.{suffix}", "\n".join(map(json.dumps, rows)))
    if suffix == "parquet":
        pyarrow.parquet.write_table(pa.Table.from_pylist(rows), path)
    spec = DataSpec(source=str(path.parent))

    (folder := tmp_path / "corpus").mkdir()
    tokenize_with(tokenizer, spec, "stanzas", {}, no_progress).save(folder)
    corpus = Corpus.load(folder)

    def ids(corpus, *names):
        return [row.tolist() for name in names for row in corpus.split(name, StanzaSplit).stanzas]

    expected = [tokenizer.encode(" ".join(stanza)) for stanza in stanzas]
    assert sorted(ids(corpus, "train", "val", "test")) == sorted(expected)
    assert "3 stanzas" in "".join(corpus.summary.lines())
    assert corpus.summary.first_records[0] in map(" → ".join, stanzas)
    assert ids(with_other_text(corpus, spec, no_progress), OTHER_SPLIT) == expected


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 4)), min_size=12, max_size=80))
def test_groups_stay_together_and_each_stratum_is_held_out(documents):
    passages = [(label, n, at) for n, (label, size) in enumerate(documents) for at in range(size)]
    splits = split_whole(
        Records(splits={"train": passages}), tuple, lambda p: p[1], lambda p: p[0], "documents"
    ).splits
    assert sorted(each for split in splits.values() for each in split) == sorted(passages)
    sides = {name: {(label, n) for label, n, _ in split} for name, split in splits.items()}
    assert sum(map(len, sides.values())) == len(documents)
    for label, count in Counter(label for label, _ in documents).items():
        assert sum(own == label for own, _ in sides["val"]) == (count > 1) * -(-count // 10)
        assert any(own == label for own, _ in sides["train"])


def test_a_training_pair_that_the_source_holds_out_too_is_dropped(write):
    rows = [f"{line}\t{line[::-1]}" for line in LINES]
    write("pairs/train.tsv", "\n".join([*rows, f"{LINES[0]}\tAnother translation."]))
    spec = DataSpec(source=str(write("pairs/val.tsv", "\n".join(rows[:5]).upper()).parent))
    summary = prepare(spec, "pairs").summary
    assert summary.splits["train"].records == 56
    assert summary.dropped == {"training records that are held out too": 5}

    write("pairs/train.tsv", "\n".join(rows))
    write("pairs/val.tsv", "\n".join(rows))
    assert "held out too" in refusal(prepare, spec, "pairs")

import os
import shutil
import subprocess
import sys
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpora.helpers import refusal, runs_of_eight, sentences, spelled
from tx_tui.corpora.errors import Cancelled
from tx_tui.corpora.prepare import prepare
from tx_tui.corpora.spec import DataSpec
from tx_tui.corpora.splits import repeats
from tx_tui.corpora.tokenization.corpus import Corpus, Sequences
from tx_tui.corpora.tokenization.tokenizer import UNK

LINES = list(sentences(200))
KINDS = ["texts", "pairs"]


@pytest.fixture
def spec_of(write):
    def spec_of(lines, kind, name="a.txt", **settings):
        rows = lines if kind == "texts" else [f"{line}\t{line[::-1]}" for line in lines]
        return DataSpec(source=str(write(name, "\n".join(rows))), **settings)

    return spec_of


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("tokenizer", ["words", "subwords"])
def test_200_sentences_make_a_corpus_with_a_preview(spec_of, kind, tokenizer):
    corpus = prepare(spec_of(["\x1b[31mRed", *LINES], kind, tokenizer=tokenizer), kind)
    summary = corpus.summary
    assert sum(size.records for size in summary.splits.values()) == 201
    assert 15 <= summary.splits["val"].records <= 30
    assert summary.vocabulary_size == corpus.tokenizer.size < 2000
    preview = "\n".join(summary.lines())
    assert LINES[0] in preview and "\x1b" not in preview


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("tokenizer", ["words", "subwords"])
def test_held_out_text_leaves_no_trace_in_the_vocabulary(spec_of, kind, tokenizer):
    learnt = []
    for folder, held_out in ("a", "ψψψ ωωω"), ("b", "ba be zzz"):
        spec_of([held_out] * 50, kind, f"{folder}/val.tsv")
        spec_of([held_out] * 50, kind, f"{folder}/test.tsv")
        source = os.path.dirname(spec_of(LINES, kind, f"{folder}/train.tsv").source)  # noqa: PTH120
        corpus = prepare(DataSpec(source=source, tokenizer=tokenizer), kind)
        learnt.append(contents(corpus.folder)["tokenizer.json"])
        assert folder == "b" or corpus.summary.unknown_words == 1
    assert learnt[0] == learnt[1]


@pytest.mark.slow
def test_every_process_prepares_the_same_bytes(spec_of, tmp_path):
    rare = "".join(
        map(chr, range(0x430, 0x450))
    )  # more characters than the vocabulary has room for
    source = spec_of([*LINES, rare], "pairs").source
    script = """
import sys
sys.modules["scipy"] = None  # only the test tools bring it, and nltk would take seconds to load it
from tx_tui.corpora.prepare import DataSpec, prepare
for kind in "texts", "pairs":
    for settings in {"tokenizer": "words"}, {"vocab_size": 48}, {"vocab_size": 500}:
        prepare(DataSpec(source=sys.argv[1], **settings), kind)"""
    made = []
    for seed in "1", "2":
        env = os.environ | {"PYTHONHASHSEED": seed, "TX_TUI_HOME": str(tmp_path / seed)}
        subprocess.run([sys.executable, "-c", script, source], env=env, check=True)
        made.append(list(map(contents, sorted(tmp_path.glob(f"{seed}/cache/prepared/*")))))
    assert len(made[0]) == 6 and made[0] == made[1]


def test_duplicate_pairs_stay_on_one_side(spec_of):
    corpus = prepare(spec_of([*LINES, *map(str.upper, LINES)], "pairs", lowercase=True), "pairs")
    train, val, test = (
        {tuple(row) for row in corpus.pairs(name).source} for name in ("train", "val", "test")
    )
    assert len(train) + len(val) + len(test) == len(train | val | test) == 200


def test_text_that_repeats_validation_is_dropped(spec_of):
    quoting = [f"ut ait ille {line.upper().replace(',', '')}" for line in LINES]
    corpus = prepare(spec_of([*LINES, *LINES, *quoting], "texts"), "texts")
    train, val = (
        runs_of_eight([word.lower() for word in spelled(corpus, name) if word.isalpha()])
        for name in ("train", "val")
    )
    assert train and val and not train & val
    assert any("share 8" in line for line in corpus.summary.lines())


@given(*[st.lists(st.integers(0, 1), max_size=60)] * 2)
def test_repeats_against_a_plain_search(text, held_out):
    starts = [n for n in range(len(text)) if tuple(text[n : n + 8]) in runs_of_eight(held_out)]
    expected = [any(start <= n < start + 8 for start in starts) for n in range(len(text))]
    assert repeats(np.array(text, np.int32), np.array(held_out, np.int32)).tolist() == expected


@given(st.lists(st.lists(st.integers(0, 9)), min_size=1), st.data())
def test_taking_sequences(rows, data):
    chosen = data.draw(st.lists(st.integers(0, len(rows) - 1)))
    sequences = Sequences.from_lengths([id for row in rows for id in row], list(map(len, rows)))
    taken = sequences.take(np.array(chosen, np.int64))
    assert [row.tolist() for row in taken] == [rows[index] for index in chosen]


def test_one_long_line_is_split_too(spec_of):
    corpus = prepare(spec_of([" ".join(LINES)], "texts"), "texts")
    assert 0.05 < len(corpus.texts("val").words) / len(corpus.texts("train").words) < 0.2


@pytest.mark.parametrize("kind", KINDS)
def test_a_script_without_spaces(spec_of, kind):
    random, words = Random(0), ["我们", "喜欢", "小猫", "今天", "学习", "汉语", "很好", "朋友"]
    lines = ["".join(random.choices(words, k=40)) + "。" for _ in range(200)]
    corpus = prepare(spec_of(lines, kind), kind)
    ids = corpus.tokenizer.encode("今天我们学习。")
    assert UNK not in ids and corpus.tokenizer.decode(ids) == "今天我们学习。"
    assert corpus.summary.unknown_words == 0


def test_long_pairs_are_dropped_and_counted(spec_of):
    corpus = prepare(spec_of([*LINES, "a b " * 200, "c" * 20_000], "pairs"), "pairs")
    assert corpus.summary.dropped == {"pairs with more than 250 tokens on a side": 2}


@pytest.mark.parametrize(
    ("lines", "kind", "cause"),
    [
        (LINES[:3], "texts", "at least 100"),
        (LINES[:3] * 50, "pairs", "at least 10"),
        (["si vales bene est"] * 200, "texts", "repeats itself"),
        ([f"{n} " + "a b " * 200 for n in range(20)], "pairs", "one sentence a pair"),
    ],
)
def test_too_little_is_refused(spec_of, lines, kind, cause):
    assert cause in refusal(prepare, spec_of(lines, kind), kind)


@pytest.mark.parametrize("kind", KINDS)
def test_the_cache_serves_until_the_file_changes(spec_of, kind):
    spec, stages = spec_of(LINES, kind), []
    first = prepare(spec, kind)
    assert prepare(spec, kind, lambda what, *_: stages.append(what)).folder == first.folder
    assert stages == ["Checking files"]
    assert prepare(spec_of(LINES[1:], kind), kind).summary != first.summary


@pytest.mark.parametrize("kind", KINDS)
def test_cancelling_at_any_stage_leaves_nothing_broken(spec_of, kind, cache):
    spec, stages = spec_of(LINES, kind), []
    whole = contents(prepare(spec, kind, lambda what, *_: stages.append(what)).folder)
    assert len(set(stages)) >= 5
    for stage in set(stages):
        shutil.rmtree(cache)

        def cancel(what, done, total, stage=stage):
            if what == stage:
                raise Cancelled

        with pytest.raises(Cancelled):
            prepare(spec, kind, cancel)
        assert not list(cache.glob("prepared/*"))
        assert contents(prepare(spec, kind).folder) == whole


def test_damage_is_mended_in_the_cache_and_named_in_a_copy(spec_of, tmp_path):
    spec = spec_of(LINES, "pairs")
    folder = prepare(spec, "pairs").folder
    whole = contents(folder)
    for name, content in whole.items():
        (folder / name).write_bytes(content[:-20])
        copy = shutil.copytree(folder, tmp_path / name)

        def load_all(copy=copy):
            return list(map(Corpus.load(copy).pairs, ["train", "val", "test"]))

        assert f"{name} is damaged" in refusal(load_all)
        assert contents(prepare(spec, "pairs").folder) == whole


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "corpus.json").write_text('{"format": 99}')
    assert "newer tx-tui" in refusal(Corpus.load, tmp_path)


def test_a_cache_that_cannot_be_written_is_named(spec_of, cache):
    cache.write_text("a file in the way")
    assert "TX_TUI_HOME" in refusal(prepare, spec_of(LINES, "texts"), "texts")

from types import SimpleNamespace

import numpy as np
import pytest
import sacrebleu
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.engine import small
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.corpus import PairSplit, Sequences
from tx_tui.corpora.tokenization.tokenizer import BOS, EOS, PAD, SPECIAL_IDS
from tx_tui.engine import UnknownWordWarning, load
from tx_tui.engine.backbones.base import Frame
from tx_tui.engine.models.decoding import beam_search
from tx_tui.engine.tasks.seq2seq.batches import Epochs, Pairs
from tx_tui.engine.tasks.task import make_task
from tx_tui.engine.training.weights import load_model

BACKBONE = SimpleNamespace(
    tokenizer=SimpleNamespace(special=SPECIAL_IDS),
    frame=Frame(after=[EOS]),
    target_frame=Frame(after=[EOS]),
)


def split_of(lengths):
    sides = zip(*lengths, strict=True)
    return PairSplit(*(Sequences.from_lengths(10 + np.arange(sum(n)), n) for n in sides), [])


@given(
    st.lists(st.tuples(st.integers(1, 30), st.integers(1, 30)), min_size=1, max_size=60),
    st.integers(1, 20),
    st.sampled_from([0, 10, 64, 500]),
)
def test_an_epoch_has_every_pair_once_in_batches_within_their_bounds(lengths, rows, tokens):
    split = split_of(lengths)
    epochs = Epochs(np.maximum(split.source.lengths, split.target.lengths) + 1, 3, rows, tokens)
    count = epochs.steps_per_epoch
    batches = [epochs.indices(step) for step in range(count + 1, 2 * count + 1)]
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    for batch in (Pairs.of(split, indices, BACKBONE) for indices in batches):
        assert batch.rows <= rows
        assert not tokens or batch.rows == 1 or max(batch.source.size, batch.target.size) <= tokens


def test_the_decoder_reads_the_target_one_step_late():
    batch = Pairs.of(split_of([(1, 3), (2, 1)]), np.arange(2), BACKBONE)
    assert batch.source.tolist() == [[10, EOS, PAD], [11, 12, EOS]]
    assert batch.target.tolist() == [[10, 11, 12, EOS], [13, EOS, PAD, PAD]]
    assert batch.decoder_input.tolist() == [[BOS, 10, 11, 12], [BOS, 13, PAD, PAD]]
    assert batch.tokens == 6
    assert batch.take(np.array([1])).target.tolist() == [[13, EOS]]


def test_scores_are_those_of_sentences_taken_one_at_a_time(tmp_path):
    words = {"rot": "red", "Hund": "dog", "ein": "a", "läuft": "runs", "dort": "there"}
    draw = np.random.default_rng(0)
    sources = [draw.choice(list(words), draw.integers(2, 7)) for _ in range(400)]
    rows = (f"{' '.join(each)}.\t{' '.join(map(words.get, each))}." for each in sources)
    (tmp_path / "pairs.tsv").write_text("de\ten\n" + "\n".join(rows))
    settings = {"steps": 80, "lr": 0.03, "batch_size": 32, "width": 32}
    stored = load_model(
        small.train(small.new_run("translate", data=str(tmp_path / "pairs.tsv"), **settings))
    )
    task, model, pairs = stored.task, stored.model, stored.task.corpus.pairs("val")

    written, losses = [], []
    for index in range(len(pairs.source)):
        source, target = pairs.source[index].tolist(), pairs.target[index].tolist()
        written.append(task.tokenizer.decode(beam_search(model, [source])[0][0].ids))
        scores = model(torch.tensor([[*source, EOS]]), torch.tensor([[BOS, *target]]))[0]
        losses += (-scores.log_softmax(1)[range(len(scores)), [*target, EOS]]).tolist()
    references = [target for _, target in pairs.texts]
    expected = {
        "loss": np.mean(losses),
        "exact": np.mean([a == b for a, b in zip(written, references, strict=True)]),
        "bleu": sacrebleu.corpus_bleu(written, [references]).score,
        "chrf": sacrebleu.corpus_chrf(written, [references]).score,
    }
    evaluation = task.evaluate(model)
    assert expected["bleu"] > 10
    assert evaluation.scores == pytest.approx(expected, rel=1e-4)
    assert "case:mixed" in evaluation.signature


@pytest.mark.filterwarnings("error::tx_tui.engine.UnknownWordWarning")
def test_scripts_without_spaces_are_scored_and_known_by_the_character(tmp_path):
    draw = np.random.default_rng(0)
    rows = ("".join(draw.choice(list("我们喜欢小猫今天"), 6)) for _ in range(400))
    (tmp_path / "pairs.tsv").write_text("".join(f"{row}\t{row}\n" for row in rows), "utf-8")
    settings = {"steps": 80, "lr": 0.02, "batch_size": 32, "width": 32, "vocab_size": 32}
    run = small.train(small.new_run("translate", data=str(tmp_path / "pairs.tsv"), **settings))
    model = load(run.path)
    sources, references = zip(*load_model(run).task.corpus.pairs("val").texts, strict=True)
    written = model.translate(list(sources))
    expected = sacrebleu.corpus_bleu(written, [references], tokenize="char").score
    assert model.evaluate()["bleu"] == pytest.approx(expected)
    assert expected > 10
    model.translate("今天我们喜欢小猫")
    with pytest.warns(UnknownWordWarning):
        model.translate("小狗")


def test_a_context_shorter_than_the_sentences_is_refused():
    with pytest.raises(UserError, match=r"Set model\.context to at least 11"):
        small.task_for(context=8).new_model()


def test_tokenized_multi30k_is_scored_by_its_own_tokens():
    task = make_task(small.config("translate", data="multi30k-tok"), small.task_for().corpus)
    # sacreBLEU's own tokenizer would cut the odd token in pieces, and find more in common.
    written = ["a man &apos;s dog runs in the park ."]
    scores, signature = task._text_scores(written, ["a man &apos;t dog runs in the park ."], False)
    precisions = 8 / 9 * 6 / 8 * 4 / 7 * 3 / 6
    assert scores["bleu"] == pytest.approx(100 * precisions**0.25)
    assert "tok:none" in signature


def test_a_part_of_a_batch_is_contiguous_as_fused_attention_needs():
    task = small.task_for()
    arrays = task.collate(task.batch(1).take(np.arange(4)))
    assert all(array.flags.c_contiguous for array in arrays)

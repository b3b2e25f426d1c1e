import math
from collections import Counter

import numpy as np
import pytest
import torch

from tests.engine import small
from tx_tui.corpora.prepare import OTHER_SPLIT, with_other_text
from tx_tui.corpora.spec import DataSpec, no_progress
from tx_tui.corpora.tokenization.tokenizer import MASK, PAD
from tx_tui.engine.config.settings import build_config
from tx_tui.engine.probes.masks.search import best_words
from tx_tui.engine.tasks.masked_lm.masking import MaskAction, draw_spelling
from tx_tui.engine.tasks.masked_lm.scoring import slots_of
from tx_tui.engine.tasks.task import make_task


def task_on(path, **changes):
    return small.task_for("cicero", data=str(path), context=16, batch_size=32, **changes)


@pytest.fixture
def task(tmp_path):
    return task_on(small.write_text(tmp_path / "text.txt"), vocab_size=70)


def test_a_hidden_word_shows_its_first_pieces_and_the_next_is_the_target(task):
    text, batch, shown = task.corpus.texts("train").words, task.batch(3), Counter()
    for row, at in np.argwhere(batch.actions == MaskAction.MASKED):
        own = batch.ids[row, batch.words[row] == batch.words[row, at]].tolist()
        *before, mask = (id for id in own if id != PAD)
        pieces = text[int(batch.words[row, at])].tolist()
        assert (mask, [*before, batch.truth[row, at]]) == (MASK, pieces[: len(before) + 1])
        shown[len(before)] += 1
    assert shown[0] and shown[1] and shown[2]


@pytest.mark.parametrize("begun_rate", [0.15, 0.5])
@pytest.mark.parametrize("pieces", [1, 2, 5])
def test_a_piece_counts_alike_however_long_its_word_is(pieces, begun_rate):
    shown, weights = draw_spelling(np.random.default_rng(0), np.full(40_000, pieces), begun_rate)
    expected = [1] + [begun_rate] * (pieces - 1)
    assert np.bincount(shown, weights) / len(shown) == pytest.approx(expected, abs=0.03)


def test_a_hit_is_the_true_word_among_the_likeliest_of_all_words(tmp_path):
    words = ["amabant", "et", "laudamus", "non", "portare", "amatis", "laudabam"]
    draw = np.random.default_rng(0)
    lines = (
        " ".join(draw.choice(words, 10, p=[0.3, 0.25, 0.2, 0.1, 0.05, 0.05, 0.05]))
        for _ in range(150)
    )
    (tmp_path / "text.txt").write_text("\n".join(lines))
    task = task_on(tmp_path / "text.txt", vocab_size=42)
    torch.manual_seed(0)
    model = task.new_model()
    optimizer = torch.optim.Adam(model.parameters(), 2e-2)
    for step in range(1, 60):
        optimizer.zero_grad()
        task.batch_loss(model, task.batch(step)).backward()
        optimizer.step()

    split, adapter = task.corpus.texts("val"), task.adapter(model.eval())
    windows = task._held_out(split, None)
    truths = [tuple(split.words[word].tolist()) for word in windows.words.take(windows.chosen)]
    with torch.no_grad():
        lists = best_words(adapter, slots_of(adapter, windows, windows.chosen), 5)
    hits = np.array(
        [[g.ids == truth for g in found] for truth, found in zip(truths, lists, strict=True)]
    )
    scores = task.evaluate(model).scores
    assert (scores["top1"], scores["top5"]) == pytest.approx(
        (hits[:, 0].mean(), hits.any(1).mean())
    )
    assert any(len(truth) > 1 and hit.any() for truth, hit in zip(truths, hits, strict=True))


def test_no_window_reads_across_a_gap(tmp_path):
    draw = np.random.default_rng(0)
    stretches = (
        " ".join(f"{'ab'[n % 2]}{i}" for i in draw.integers(30, size=draw.integers(3, 20)))
        for n in range(200)
    )
    path = tmp_path / "stone.xml"
    path.write_text(f"<TEI><text><body><p>{' <gap/> '.join(stretches)}</p></body></text></TEI>")
    task = task_on(path, vocab_size=50)
    for name, windows in (
        ("train", task.batch(1)),
        ("val", task._held_out(task.corpus.texts("val"), None)),
    ):
        text = task.corpus.texts(name).words
        for words, actions in zip(windows.words, windows.actions, strict=True):
            read = words[actions != MaskAction.PADDING].tolist()
            assert len({task.tokenizer.word(text[word])[0] for word in read}) == 1


class Even(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.scores = torch.nn.Parameter(torch.zeros(size))

    def forward(self, ids, wanted):
        return self.scores.expand(len(wanted), -1)


def bits_of_even_guesses(task, path):
    corpus = with_other_text(task.corpus, DataSpec(source=str(path)), no_progress)
    result = make_task(task.config, corpus).evaluate(Even(task.tokenizer.output_size), OTHER_SPLIT)
    return result.scores["bits_per_word"]


def test_bits_per_word_count_every_piece(task, tmp_path):
    (tmp_path / "other.txt").write_text(text := "et amavocamus non tibimihi .")
    pieces = len(task.tokenizer.encode(text))
    expected = pieces / 5 * math.log2(task.tokenizer.size)
    assert pieces > 6
    assert bits_of_even_guesses(task, tmp_path / "other.txt") == pytest.approx(expected)


def test_a_word_that_the_vocabulary_lacks_pays_for_its_letters(tmp_path):
    task = task_on(small.write_text(tmp_path / "text.txt"), tokenizer="words")
    letters = " ".join(task.tokenizer.counts)
    spelling = sum(-math.log2(letters.count(each) / (len(letters) + 1)) for each in "mos ")
    (tmp_path / "other.txt").write_text("et mos")
    expected = math.log2(task.tokenizer.output_size) + spelling / 2
    assert bits_of_even_guesses(task, tmp_path / "other.txt") == pytest.approx(expected)


def test_spelling_is_folded_for_the_latin_presets_alone(tmp_path):
    own = small.write_text(tmp_path / "text.txt")
    for source, preset, folded in ("latin", "best", True), (own, "quick", False):
        assert build_config("cicero", preset, {"data": source}).data.fold_spelling == folded
    assert not build_config("cicero", "textbook").data.fold_spelling


@pytest.mark.parametrize("chunk_scores", [2**20, 64])
def test_each_guess_counts_in_the_loss_by_its_weight(task, chunk_scores, monkeypatch):
    monkeypatch.setattr("tx_tui.engine.models.output._CHUNK_SCORES", chunk_scores)
    model, batch = task.new_model(), task.batch(1)
    weights = torch.from_numpy(batch.weights.take(batch.chosen))
    scores = model(torch.from_numpy(batch.ids), torch.from_numpy(batch.chosen))
    targets = torch.from_numpy(batch.truth.take(batch.chosen))
    plain = torch.nn.functional.cross_entropy(scores, targets, reduction="none") @ weights
    ours = task.batch_loss(model, batch)
    assert weights.frac().any() and batch.predictions == weights.sum().round()
    torch.testing.assert_close(ours, plain)
    gradients = (torch.autograd.grad(loss, [*model.parameters()]) for loss in (ours, plain))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)

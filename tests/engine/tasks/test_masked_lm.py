from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.engine import small
from tx_tui.corpora.tokenization.corpus import Sequences
from tx_tui.corpora.tokenization.tokenizer import MASK, PAD, SPECIAL_IDS, SPECIALS
from tx_tui.engine.tasks.masked_lm.masking import MaskAction, lay_out


@pytest.fixture
def task(tmp_path):
    """It guesses a word's last piece, as runs of format 1 do."""
    text = small.write_text(tmp_path / "text.txt")
    return small.task_for(
        "cicero",
        data=text,
        vocab_size=60,
        context=16,
        mask_rate=0.15,
        batch_size=64,
        word_ends=False,
    )


WORD_FATES = st.sampled_from(
    [MaskAction.PLAIN, MaskAction.MASKED, MaskAction.REPLACED, MaskAction.KEPT]
)


@given(
    st.lists(st.tuples(st.integers(1, 12), WORD_FATES), min_size=1, max_size=9), st.integers(0, 9)
)
def test_a_window_is_its_words_spelled_out_one_by_one(words, length):
    sizes, actions = zip(*words, strict=True)
    text = Sequences.from_lengths(10 + np.arange(sum(sizes)), sizes)
    expected = []
    for index, action in enumerate(actions):
        *start, last = text[index].tolist()
        if action in (MaskAction.MASKED, MaskAction.REPLACED):
            expected.append((MASK if action == MaskAction.MASKED else 7, action, last))
        else:
            expected += [*((id, MaskAction.PLAIN, last) for id in start), (last, action, last)]
    expected = [
        (id, action, truth) if position < length else (PAD, MaskAction.PADDING, truth)
        for position, (id, action, truth) in enumerate(expected[: len(words)])
    ]
    indices = np.tile(np.arange(len(words)), (2, 1))
    windows = lay_out(
        text,
        indices,
        np.array([actions] * 2),
        np.full_like(indices, 7),
        np.array([1, length]),
        SPECIAL_IDS,
    )
    assert list(zip(windows.ids[1], windows.actions[1], windows.truth[1], strict=True)) == expected


def test_chosen_words_are_masked_replaced_and_kept_80_10_10(task):
    batches = [task.batch(step) for step in range(1, 100)]
    actions = Counter(np.concatenate([batch.actions.ravel() for batch in batches]).tolist())
    chosen = actions[MaskAction.MASKED] + actions[MaskAction.REPLACED] + actions[MaskAction.KEPT]
    words = sum(
        len(set(row[kept]))
        for b in batches
        for row, kept in zip(b.words, b.ids != PAD, strict=True)
    )
    assert chosen / words == pytest.approx(0.15, abs=0.01)
    shares = [
        actions[action] / chosen
        for action in (MaskAction.MASKED, MaskAction.REPLACED, MaskAction.KEPT)
    ]
    assert shares == pytest.approx([0.8, 0.1, 0.1], abs=0.015)
    assert min(b.ids[b.actions == MaskAction.REPLACED].min() for b in batches) >= len(SPECIALS)


def test_a_batch_depends_on_seed_and_step_alone(task):
    first = task.batch(5).ids
    assert not np.array_equal(task.batch(6).ids, first)
    assert np.array_equal(task.batch(5).ids, first)


class Favourites(torch.nn.Module):
    """Gives the same scores at every mask."""

    def __init__(self, scores):
        super().__init__()
        self.scores = torch.nn.Parameter(scores)

    def forward(self, ids, wanted):
        assert (ids.flatten()[wanted] == MASK).all()
        return self.scores.expand(len(wanted), -1)


def test_validation_masks_every_word_once_and_only_whole_words_hit(task):
    tokenizer, text = task.tokenizer, task.corpus.texts("val").words
    scores = torch.randn(tokenizer.output_size, generator=torch.Generator().manual_seed(0))
    whole = tokenizer.whole_word_ids()
    ranked = sorted(whole, key=lambda id: -scores[id])
    words = [text[index].tolist() for index in range(len(text))]
    assert any(len(word) > 1 for word in words)
    scores[[id for id in range(len(scores)) if id not in whole]] += 5  # endings can't be guesses

    evaluation = task.evaluate(Favourites(scores))
    assert evaluation.examples == len(words)
    assert evaluation.scores == pytest.approx(
        {
            "loss": np.mean([-scores.log_softmax(0)[word[-1]].item() for word in words]),
            "top1": np.mean([word == ranked[:1] for word in words]),
            "top5": np.mean([len(word) == 1 and word[0] in ranked[:5] for word in words]),
        }
    )


def test_the_reference_line_is_the_loss_of_training_frequencies(task):
    text = task.corpus.texts("train").words
    counts = Counter(int(text[index][-1]) for index in range(len(text)))
    scores = torch.tensor([counts[id] + 0.5 for id in range(task.tokenizer.output_size)]).log()
    evaluation = task.evaluate(Favourites(scores), limit=task.config.train.validation_size)
    assert task.frequency_loss() == pytest.approx(evaluation.scores["loss"])

import itertools
import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tx_tui.corpora.tokenization.tokenizer import BOS, EOS, MASK, PAD, UNK
from tx_tui.engine.config.schema import ModelConfig
from tx_tui.engine.models import decoding
from tx_tui.engine.models.decoding import beam_search, length_limit
from tx_tui.engine.models.encoder_decoder import EncoderDecoder

A, B, C = 5, 6, 7
CONFIG = ModelConfig(
    architecture="encoder-decoder",
    width=16,
    heads=2,
    layers=2,
    feed_forward=16,
    context=24,
    tie_embeddings=False,
)
sources = st.lists(st.integers(A, C), min_size=1, max_size=6)
seeds = st.integers(0, 1000)


def random_model(seed, outputs=8):
    torch.manual_seed(seed)
    return EncoderDecoder(CONFIG, 8, outputs).eval().requires_grad_(False)


def log_probs(model, source, written):
    """Without a cache: [len(written) + 1, outputs]."""
    scores = model(torch.tensor([[*source, EOS]]), torch.tensor([[BOS, *written]]))
    return scores[0].log_softmax(dim=-1)


def plain_greedy(model, source):
    written = []
    while len(written) < length_limit(len(source), model.context) and EOS not in written:
        following = log_probs(model, source, written)[-1]
        following[[PAD, BOS, MASK]] = -math.inf
        written.append(int(following.argmax()))
    return written


def with_end(decoded):
    return decoded.ids + [EOS] * decoded.finished


@settings(max_examples=15)
@given(seeds, sources)
def test_a_beam_of_one_is_greedy(seed, source):
    model = random_model(seed)
    [[found]] = beam_search(model, [source], beam=1)
    assert with_end(found) == plain_greedy(model, source)


@settings(max_examples=15)
@given(seeds, sources, st.integers(1, 5))
def test_cached_probabilities_are_those_of_a_whole_pass(seed, source, beam):
    model = random_model(seed)
    [found] = beam_search(model, [source], beam)
    assert len({tuple(with_end(each)) for each in found}) == beam
    for each in found:
        written = with_end(each)
        expected = log_probs(model, source, written[:-1])[range(len(written)), written]
        assert each.log_probs == pytest.approx(expected.tolist(), abs=1e-4)
        assert each.score == pytest.approx(float(expected.mean()), abs=1e-4)


@pytest.mark.parametrize("length_penalty", [0.0, 0.6, 1.0])
@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_ranks_as_exhaustive_search_does(seed, length_penalty):
    model, source, longest = random_model(seed, outputs=7), [A, C, B], 3
    scores = {}
    for length in range(longest + 1):
        for ids in itertools.product([UNK, A, B], repeat=length):
            written = [*ids, EOS][:longest]
            total = log_probs(model, source, written)[range(len(written)), written].sum()
            scores[tuple(written)] = float(total) / len(written) ** length_penalty

    [found] = beam_search(model, [source], 64, length_penalty, max_length=longest)

    assert {tuple(with_end(each)): each.score for each in found} == pytest.approx(scores, abs=1e-4)
    assert tuple(with_end(found[0])) == max(scores, key=scores.get)


def test_the_best_hypothesis_is_found_though_it_ends_after_another(monkeypatch):
    model = random_model(0)
    chances = torch.full((8, 8), 1e-9)  # [last token, next token]
    chances[BOS, EOS], chances[BOS, A] = 0.6, 0.4
    chances[A, B] = chances[B, C] = chances[C, EOS] = 1
    monkeypatch.setattr(model, "decode", lambda target, *_: chances[target].log())
    monkeypatch.setattr(model.output, "forward", lambda scores: scores)

    [[greedy]] = beam_search(model, [[A]], beam=1)
    [[best, second]] = beam_search(model, [[A]], beam=2)

    assert greedy.ids == second.ids == []
    assert best.ids == [A, B, C]
    assert best.score == pytest.approx(math.log(0.4) / 4, abs=1e-5)


@settings(max_examples=10)
@given(seeds, st.lists(sources, min_size=2, max_size=5), st.integers(1, 3))
def test_a_sentence_comes_out_the_same_alone_and_in_a_batch(seed, batch, beam):
    model = random_model(seed)
    for source, together in zip(batch, beam_search(model, batch, beam), strict=True):
        [alone] = beam_search(model, [source], beam)
        assert [each.ids for each in alone] == [each.ids for each in together]


def test_results_keep_their_order_across_batches(monkeypatch):
    model, batch = random_model(1), [[A], [B, C, A, A], [], [C, C]]
    whole = beam_search(model, batch, beam=2)
    monkeypatch.setattr(decoding, "_BATCH_TOKENS", 1)
    apart = beam_search(model, batch, beam=2)
    assert [[each.ids for each in found] for found in apart] == [
        [each.ids for each in found] for found in whole
    ]


def test_a_model_that_never_ends_stops_at_its_context_and_says_so():
    model = random_model(0)
    model.output.bias[[EOS, PAD, BOS, MASK]] = torch.tensor([-100.0, 100, 100, 100])
    [[found]] = beam_search(model, [[A] * (model.context - 1)])
    assert not found.finished
    assert len(found.ids) == model.context
    assert not {PAD, BOS, MASK} & set(found.ids)


def test_a_diverged_model_writes_nothing():
    model = random_model(0)
    model.embedding.weight.fill_(math.nan)
    assert beam_search(model, [[A], [B, C]], beam=3) == [[], []]

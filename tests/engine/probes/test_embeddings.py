import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.probes.conftest import DOES, WHAT, WHO
from tx_tui.engine.probes.vectors.projection import project
from tx_tui.engine.runs.queries import ContextPca, Neighborhood, Neighbors, Pca, Point, Unknown

VOCABULARY = [*WHO, *WHAT, *DOES, "et", "."]


def unit(vector):
    return vector / np.linalg.norm(vector)


def places(points):
    return np.array([(point.x, point.y) for point in points])


def by_eigenvectors(vectors):
    """PCA the other way: from the covariance matrix."""
    centred = np.array(vectors, np.float64) - np.mean(vectors, axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    return centred @ axes[:, :-3:-1], variances[:-3:-1] / variances.sum()


def assert_is_pca_of(answer, vectors):
    plane, explained = by_eigenvectors(vectors)
    signs = np.sign((places(answer.points) * plane).sum(axis=0))
    assert places(answer.points) == pytest.approx(plane * signs, abs=1e-4)
    assert answer.explained == pytest.approx(explained, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Marcus", {"marcus": 1}),
        ("epistulam", {"epistulam": 1}),
        ("marcus - librum + navem", {"marcus": 1, "librum": -1, "navem": 1}),
        ("marcus-librum+navem", {"marcus": 1, "librum": -1, "navem": 1}),
        ("marcus −librum", {"marcus": 1, "librum": -1}),
    ],
)
def test_neighbours_are_the_other_words_by_cosine(guesser, text, terms):
    target = unit(sum(sign * unit(guesser.vector(word)) for word, sign in terms.items()))
    cosines = {w: unit(guesser.vector(w)) @ target for w in VOCABULARY if w not in terms}

    answer = guesser.ask(Neighbors(text, top=100))

    assert [near.token for near in answer.neighbors] == sorted(cosines, key=cosines.get)[::-1]
    for near in answer.neighbors:
        assert near.similarity == pytest.approx(cosines[near.token], abs=1e-5)
        assert near.count == guesser.task.tokenizer.counts[near.token]


def test_a_word_in_pieces_has_their_mean_vector(guesser):
    word = max(VOCABULARY, key=lambda word: len(guesser.task.tokenizer.encode(word)))
    answer = guesser.ask(Neighbors(word, top=3))
    assert len(answer.pieces) > 1
    assert "".join(answer.pieces).replace("##", "").lstrip("▁") == word
    assert answer.vector == pytest.approx(guesser.vector(word))
    assert len(answer.neighbors) == 3


def test_an_unknown_word_has_a_vector_only_if_it_has_pieces(guesser, word_guesser):
    unknown = [Unknown("marcsu", ["marcus"])]
    assert word_guesser.ask(Neighbors("marcsu")) == Neighborhood([], [], [], unknown)
    answer = guesser.ask(Neighbors("marcsu"))
    assert answer.unknown == unknown
    assert answer.vector == pytest.approx(guesser.vector("marcsu"))
    plotted = word_guesser.ask(Pca(("tiro", "marcsu", "navem", "emit")))
    assert [point.token for point in plotted.points] == ["tiro", "navem", "emit"]
    assert plotted.unknown == unknown


def test_with_a_table_for_each_side_a_word_has_the_row_that_training_moves(word_translator):
    [dog], model = word_translator.task.tokenizer.encode("dog"), word_translator.model
    assert (
        word_translator.ask(Neighbors("dog")).vector == model.target_embedding.weight[dog].tolist()
    )
    assert word_translator.ask(Neighbors("Hund")).vector == word_translator.vector("Hund").tolist()


def test_word_vectors_are_those_of_the_neighbours(guesser):
    words, vectors = guesser.answerer.word_vectors()
    assert sorted(words) == sorted(VOCABULARY)
    assert vectors == pytest.approx(np.array([guesser.vector(word) for word in words]), abs=1e-6)


def test_pca_agrees_with_the_eigenvectors_of_the_covariance(guesser):
    answer = guesser.ask(Pca(tuple(WHO)))
    assert [point.token for point in answer.points] == WHO
    assert_is_pca_of(answer, [guesser.vector(word) for word in WHO])


def test_a_single_word_is_plotted_among_its_neighbours(guesser):
    answer = guesser.ask(Pca(("tiro",)))
    words = ["tiro", *(near.token for near in guesser.ask(Neighbors("tiro", 14)).neighbors)]
    assert [point.token for point in answer.points] == words
    assert_is_pca_of(answer, [guesser.vector(word) for word in words])


@given(st.integers(0, 1000), st.sampled_from([1, -1]), st.sampled_from([1, -1]), st.booleans())
def test_axes_keep_the_orientation_of_the_previous_picture(seed, across, up, swapped):
    generator, labels = torch.Generator().manual_seed(seed), list("abcdefg")
    vectors = torch.randn(7, 5, generator=generator) * torch.tensor([4, 2, 0.1, 0.1, 0.1])
    first, _ = project(labels, vectors, ())
    before = (places(first) * [across, up])[:, :: -1 if swapped else 1]
    previous = [Point(label, x, y) for label, (x, y) in zip(labels, before, strict=True)]

    drifted = vectors + 1e-4 * torch.randn(7, 5, generator=generator)
    points, explained = project(labels, drifted, previous)

    assert places(points) == pytest.approx(before, abs=0.05)
    assert (explained[0] < explained[1]) == swapped


def test_few_or_equal_vectors_give_a_flat_picture():
    points, explained = project("ab", torch.tensor([[0.0, 0, 1], [3, 4, 1]]), ())
    assert np.abs(places(points)) == pytest.approx(np.array([[2.5, 0], [2.5, 0]]))
    assert explained == pytest.approx((1, 0))
    assert project("ab", torch.ones(2, 3), ()) == ([Point("a", 0, 0), Point("b", 0, 0)], (0, 0))


def test_contextual_vectors_are_the_encoders_output_at_the_word(guesser):
    tokenizer = guesser.task.tokenizer
    befores = ["", "marcus et", "tiro et brutus", "et"]
    sentences = [f"{before} epistulam {verb}" for before, verb in zip(befores, DOES, strict=False)]
    vectors = []
    for before, sentence in zip(befores, sentences, strict=True):
        start, size = len(tokenizer.encode(before)), len(tokenizer.encode("epistulam"))
        with torch.no_grad():
            encoded = guesser.model.encode(torch.tensor([tokenizer.encode(sentence)]))
        vectors.append(encoded[0, start : start + size].mean(dim=0).numpy())

    assert_is_pca_of(guesser.ask(ContextPca("Epistulam", tuple(sentences))), vectors)
    assert "Sentence 2 lacks" in guesser.ask(ContextPca("et", ("et", "tiro"))).reason


@pytest.mark.parametrize("word", ["et", "epistulam", "terentia", "et terentia"])
def test_contexts_are_drawn_from_the_corpus(guesser, folder, word):
    points = guesser.ask(ContextPca(word)).points
    assert len(points) >= 10
    assert all(f" {word} " in f" {point.token} " for point in points)
    assert all(set(point.token.replace(".", " ").split()) < set(VOCABULARY) for point in points)

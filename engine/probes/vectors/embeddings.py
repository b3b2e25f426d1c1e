"""Words as vectors: their neighbours, analogies, and how they lie in a plane."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.corpora.tokenization.words import normalize
from tx_tui.engine.probes.adapters.base import Context, ModelAdapter, finite, ids_of
from tx_tui.engine.probes.limits import MAX_POINTS, MAX_TOP, check_count, check_size, check_text
from tx_tui.engine.probes.vectors.projection import project
from tx_tui.engine.runs.queries import Neighbor, Neighborhood, Neighbors, Pca, Projection

_NEIGHBORHOOD = 14

# A hyphen inside a word is a minus only in a sum that has a plus as well: `a-b+c`.
_SIGNS = re.compile(r"(\+|−|(?<!\S)-)")
_SIGNS_IN_SUM = re.compile(r"(\+|−|-)")


def entry_vectors(model: ModelAdapter) -> Tensor:
    """The vector of each of the lexicon's entries; a word in pieces has their mean."""
    table, entries = model.embeddings(), model.lexicon.entries
    ids, offsets = entries.ids.to(table.device), entries.offsets.to(table.device)
    return functional.embedding_bag(ids, table, offsets, mode="mean")


@ModelAdapter.answers(Neighbors)
def neighbors(model: ModelAdapter, query: Neighbors, _: Context) -> Neighborhood:
    (text,), top = _as_words(query.text), query.top
    check_count("The number of neighbours", top, MAX_TOP)
    terms = [(sign, words) for sign, term in _terms(text) if (words := model.lexicon.spell(term))]
    if not terms:
        raise UserError("There is no word to look up. Type one, or a sum such as a - b + c.")
    words = [word for _, term in terms for word in term]
    check_size(len(words), "words", MAX_POINTS)
    unknown = model.lexicon.unknown(words)
    if not all(map(model.lexicon.can_spell, words)):
        return Neighborhood([], [], [], unknown)

    table = model.embeddings()
    vectors = torch.stack([sign * table[ids_of(term)].mean(dim=0) for sign, term in terms])
    # As in word2vec, each term of an analogy counts by its direction alone.
    vector = finite(vectors[0] if len(terms) == 1 else functional.normalize(vectors).sum(dim=0))
    pieces = list(map(model.lexicon.label, ids_of(words)))
    return Neighborhood(_nearest(model, vector, words, top), vector.tolist(), pieces, unknown)


@ModelAdapter.answers(Pca)
def word_map(model: ModelAdapter, query: Pca, _: Context) -> Projection:
    texts = _as_words(*query.words)
    check_size(len(texts), "words", MAX_POINTS)
    lexicon, table = model.lexicon, model.embeddings()
    spelled = {text: words for text in texts if (words := lexicon.spell(text))}
    if not spelled:
        raise UserError("There is nothing to plot. Type several words, or one for its neighbours.")
    unknown = lexicon.unknown(word for words in spelled.values() for word in words)
    known = {text: words for text, words in spelled.items() if all(map(lexicon.can_spell, words))}
    if not known:
        return Projection([], (0.0, 0.0), unknown)
    vectors = {text: table[ids_of(words)].mean(dim=0) for text, words in known.items()}
    if len(spelled) == 1:
        ((text, words),) = known.items()
        for near in _nearest(model, vectors[text], words, _NEIGHBORHOOD):
            vectors[near.token] = table[ids_of(lexicon.spell(near.token))].mean(dim=0)
    points, explained = project(list(vectors), torch.stack(list(vectors.values())), query.previous)
    return Projection(points, explained, unknown)


def _as_words(*texts: str) -> list[str]:
    """Cleans typed words.

    `model.typed` would keep their spaces, which a model that writes counts.
    """
    check_text(*texts)
    return [normalize(text, lowercase=False) for text in texts]


def _terms(text: str) -> list[tuple[int, str]]:
    first, *rest = (_SIGNS_IN_SUM if "+" in text and " " not in text else _SIGNS).split(text)
    signs = [1, *(1 if sign == "+" else -1 for sign in rest[::2])]
    terms = [pair for pair in zip(signs, [first, *rest[1::2]], strict=True) if pair[1].strip()]
    return terms or [(1, text)]  # a sign alone is a token like any other


def _nearest(
    model: ModelAdapter, vector: Tensor, asked: Sequence[Word], top: int
) -> list[Neighbor]:
    words, vectors = model.lexicon.entries.words, entry_vectors(model)
    cosines = vectors @ vector / (vectors.norm(dim=1) * vector.norm()).clamp_min(1e-30)
    own = {word.text for word in asked}
    own |= {model.lexicon.label(word.ids[0]) for word in asked if len(word.ids) == 1}
    best, indices = finite(cosines).clamp(-1, 1).topk(min(top + len(own), len(words)))
    found = zip((words[index] for index in indices.tolist()), best.tolist(), strict=True)
    return [
        Neighbor(model.lexicon.spelled(word), cosine, model.lexicon.count(word))
        for word, cosine in found
        if word not in own
    ][:top]

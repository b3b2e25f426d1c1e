"""A language of two letters, in which every short word can be tried."""

import random
from functools import cache
from itertools import product

import pytest
import torch

from tests.engine.probes.conftest import tiny
from tx_tui.corpora.tokenization.tokenizer import MASK


def all_words(*lengths):
    return ["".join(letters) for n in lengths for letters in product("ab", repeat=n)]


@pytest.fixture(scope="session")
def binary(folder):
    """`chance(before, word, after)` is a word's probability, by the plain recipe."""
    draw = random.Random(0)
    words = draw.sample(all_words(1, 2, 3, 4, 5), 25)
    lines = (" ".join(draw.choices(words, k=8)) + " ." for _ in range(150))
    (folder / "binary.txt").write_text("\n".join(lines))
    made = tiny(folder, "cicero", "quick", folder / "binary.txt", steps=12, vocab_size=20)
    encode = made.task.tokenizer.encode

    @cache
    def next_piece(before, shown, after):
        ids = [*encode(before), *shown, MASK, *encode(after)]
        with torch.no_grad():
            scores = made.model(torch.tensor([ids]))[0, len(encode(before)) + len(shown)]
        return scores.softmax(dim=0).tolist()

    def chance(before, word, after):
        ids, p = made.task.tokenizer.pieces(word), 1.0
        for at, id in enumerate(ids):
            p *= next_piece(before, tuple(ids[:at]), after)[id]
        return p

    train = made.task.corpus.texts("train").words
    written = (made.task.tokenizer.word(train[at]) for at in range(len(train)))
    made.chance, made.training_words = chance, list(filter(str.isalpha, written))
    return made

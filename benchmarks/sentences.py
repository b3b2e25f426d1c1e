"""Text of any length, for benchmarks and tests."""

from collections.abc import Iterator
from random import Random


def sentences(count: int, seed: int = 0, words: int = 300) -> Iterator[str]:
    """Made-up sentences, in which some words are far commoner than others."""
    random = Random(seed)
    syllables = [a + b for a in "bcdfglmnprstv" for b in "aeiou"]
    lexicon = ["".join(random.choices(syllables, k=random.randint(1, 4))) for _ in range(words)]
    for _ in range(count):
        drawn = [lexicon[int(words * random.random() ** 3)] for _ in range(random.randint(5, 14))]
        drawn[random.randrange(len(drawn) - 1)] += ","
        yield " ".join(drawn).capitalize() + random.choice("..?")

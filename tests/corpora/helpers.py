from random import Random

import pytest

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec


def written(records):
    """All records, texts without their places."""
    return [getattr(record, "text", record) for record in records.all()]


def written_splits(records):
    return {name: [each.text for each in split] for name, split in records.splits.items()}


def texts(source, **settings):
    return written(read(DataSpec(source=str(source), **settings), "texts"))


def pairs(source, **settings):
    return list(read(DataSpec(source=str(source), **settings), "pairs").all())


def refusal(function, *args, **kwargs):
    """The one line with which the call is refused."""
    with pytest.raises(UserError) as caught:
        function(*args, **kwargs)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def sentences(count, seed=0, words=300):
    """Made-up sentences, in which some words are far commoner than others."""
    random = Random(seed)
    syllables = [a + b for a in "bcdfglmnprstv" for b in "aeiou"]
    lexicon = ["".join(random.choices(syllables, k=random.randint(1, 4))) for _ in range(words)]
    for _ in range(count):
        drawn = [lexicon[int(words * random.random() ** 3)] for _ in range(random.randint(5, 14))]
        drawn[random.randrange(len(drawn) - 1)] += ","
        yield " ".join(drawn).capitalize() + random.choice("..?")


def spelled(corpus, split):
    """The words of a split of running text."""
    words, token = corpus.texts(split).words, corpus.tokenizer.backend.id_to_token
    tokens = [token(id) for id in range(corpus.tokenizer.size)]
    pieces, ends = [tokens[id] for id in words.ids.tolist()], words.offsets.tolist()
    joined = ("".join(pieces[ends[n] : ends[n + 1]]) for n in range(len(words)))
    return [word.lstrip("▁").removesuffix("</w>") for word in joined]


def runs_of_eight(words):
    return set(zip(*(words[n:] for n in range(8)), strict=False))

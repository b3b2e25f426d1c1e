"""From sentence pairs to the ids that a translation model trains on."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MAX_PAIR_TOKENS
from tx_tui.corpora.records import LONG_PAIRS, ONE_SIDE_BLANK, Pair, Records
from tx_tui.corpora.spec import DataSpec, Progress
from tx_tui.corpora.summary import SplitSize, Summary
from tx_tui.corpora.tokenization import vocabulary
from tx_tui.corpora.tokenization.corpus import PairSplit, Sequences, TokenizedCorpus
from tx_tui.corpora.tokenization.tokenizer import Rules, Splitter, Tokenizer

_BATCH = 500


def tokenize_pairs(
    records: Records[Pair], spec: DataSpec, progress: Progress, given: Tokenizer | None = None
) -> TokenizedCorpus:
    """Tokenizes sentence pairs with a new vocabulary, or with a `given` one as it is."""
    splits, dropped = records.splits, records.dropped
    splitter: Splitter = "backend"
    if spec.tokenizer == "words":
        splitter = "spaces" if records.symbols else "nltk"
    rules = Rules(
        kind="pairs",
        splitter=splitter,
        lowercase=spec.lowercase,
        fold_spelling=spec.fold_spelling,
        fold_accents=spec.fold_accents,
    )
    # nltk is slow, so the words that were counted are kept for encoding, if there aren't too many.
    words_of = lru_cache(100_000 if splitter == "nltk" else 1)(rules.split)

    counts: Counter[str] = Counter()
    for pair in _reporting(splits["train"], "Counting words", progress):
        counts.update(chain(*map(words_of, pair)))
    progress("Learning the vocabulary", 0, 0)
    sample = splits["train"][:: counts.total() // vocabulary.SAMPLE_WORDS + 1]
    lines = (rules.normalize(text) for pair in sample for text in pair)
    draft = given or vocabulary.learn(spec, rules, counts, lines, records.morphemes)

    own = _encoder(draft, splitter, words_of)
    encoders = (given.encode, given.encode_target) if given else (own, own)
    encoded = {}
    for name, pairs in splits.items():
        encoded[name] = encode_pairs(_reporting(pairs, "Tokenizing", progress), encoders, dropped)
        if not encoded[name].texts:
            raise UserError(
                f"Every {name} pair has more than {MAX_PAIR_TOKENS} tokens on a side: "
                "bring one sentence a pair"
            )
    train = encoded["train"]
    targets = np.bincount(train.target.ids, minlength=draft.size)
    frequency = targets + np.bincount(train.source.ids, minlength=draft.size)
    if given:
        tokenizer = given.extended(counts, targets > 0)
    else:
        tokenizer, new_ids = vocabulary.rank(draft, rules, frequency, targets > 0)
        for split in encoded.values():
            for side in split.source, split.target:
                side.ids[:] = new_ids[side.ids]

    lengths = np.maximum(train.source.lengths, train.target.lengths)
    val_words = [word for pair in encoded["val"].texts for text in pair for word in words_of(text)]
    summary = Summary(
        kind="pairs",
        splits={
            name: SplitSize(len(split.source), len(split.source.ids) + len(split.target.ids))
            for name, split in encoded.items()
        },
        median_length=int(np.median(lengths)),
        max_length=int(lengths.max()),
        vocabulary_size=tokenizer.size,
        unknown_words=sum(word not in counts for word in val_words) / len(val_words),
    )
    encoded["train"] = PairSplit(train.source, train.target, [])
    return TokenizedCorpus(tokenizer, summary, encoded)


def _encoder(
    draft: Tokenizer, splitter: Splitter, words_of: Callable[[str], list[str]]
) -> Callable[[str], list[int]]:
    """Returns `draft.encode` with a cache of words, since no token reaches across a space."""
    if splitter == "backend":
        ids_of = lru_cache(200_000)(draft.encode)
        return lambda text: [id for word in text.split() for id in ids_of(word)]
    pieces_of = lru_cache(200_000)(draft.pieces)
    return lambda text: [id for word in words_of(text) for id in pieces_of(word)]


def encode_pairs(
    pairs: Iterable[Pair], encoders: Sequence[Callable[[str], list[int]]], dropped: Counter[str]
) -> PairSplit:
    ids, lengths, kept = (array("i"), array("i")), (array("i"), array("i")), []
    for pair in pairs:
        sides = [encode(text) for encode, text in zip(encoders, pair, strict=True)]
        if max(map(len, sides)) > MAX_PAIR_TOKENS:
            dropped[LONG_PAIRS] += 1
        elif not all(sides):
            dropped[ONE_SIDE_BLANK] += 1
        else:
            kept.append(pair)
            for side, side_ids in enumerate(sides):
                ids[side].extend(side_ids)
                lengths[side].append(len(side_ids))
    source, target = map(Sequences.from_lengths, ids, lengths)
    return PairSplit(source, target, kept)


def _reporting(pairs: list[Pair], what: str, progress: Progress) -> Iterator[Pair]:
    for start in range(0, len(pairs), _BATCH):
        progress(what, start, len(pairs))
        yield from pairs[start : start + _BATCH]

"""From labelled texts to ids. A text is read whole, as the stock pipelines read it."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import NamedTuple, Self

import numpy as np

from tx_tui.corpora.labelled import KIND, Labelled, Span, word_spans
from tx_tui.corpora.records import Records
from tx_tui.corpora.spec import DataSpec, Progress
from tx_tui.corpora.summary import SplitSize, Summary
from tx_tui.corpora.tokenization import vocabulary
from tx_tui.corpora.tokenization.corpus import (
    Integers,
    Sequences,
    Split,
    StoredSplit,
    TokenizedCorpus,
)
from tx_tui.corpora.tokenization.texts import text_rules
from tx_tui.corpora.tokenization.tokenizer import ForeignTokenizer, Tokenizer

Locate = Callable[[str], tuple[list[int], list[Span]]]


class Spelled(NamedTuple):
    """A text's ids, and for each tagged word the range of its own ids."""

    ids: Sequence[int]
    words: Sequence[Span] = ()


def spell(locate: Locate, text: str, spans: Sequence[Span] = ()) -> Spelled:
    """Finds the ids of a text and of each word. A word gets at least one, which it may share."""
    ids, places = locate(text)
    if not ids:  # the text has only characters that the tokenizer drops
        ids, places = locate("?")
    starts = [start for start, _ in places]
    stops = list(accumulate((stop for _, stop in places), max))
    words = []
    for start, stop in spans:
        first = min(bisect_right(stops, start), len(ids) - 1)
        words.append((first, max(first + 1, bisect_left(starts, stop))))
    return Spelled(ids, words)


@dataclass(frozen=True)
class LabelledSplit(Split):
    records: list[Labelled]
    tokens: Sequences
    bounds: Sequences
    """For each record, where the ids of each word start and stop, in turn."""

    @classmethod
    def of(cls, records: list[Labelled], tokenizer: Tokenizer, progress: Progress) -> Self:
        rows, bounds = [], []
        for done, record in enumerate(records):
            if done % 200 == 0:
                progress("Tokenizing", done, len(records))
            ids, words = spell(tokenizer.located, record.text, record.spans)
            rows.append(np.array(ids, np.int32))
            bounds.append(np.array(list(chain.from_iterable(words)), np.int32))
        tokens, places = (
            Sequences.from_lengths(np.concatenate(each), list(map(len, each)))
            for each in (rows, bounds)
        )
        return cls(records, tokens, places)

    def spelled(self, index: int) -> Spelled:
        bounds = self.bounds[index].tolist()
        words = list(zip(bounds[::2], bounds[1::2], strict=True))
        return Spelled(self.tokens[index].tolist(), words)

    @property
    def token_ids(self) -> list[Integers]:
        return [self.tokens.ids]

    def stored(self) -> tuple[dict[str, Integers], dict[str, object]]:
        bounds = self.bounds.arrays("bounds") if len(self.bounds.ids) else {}
        return self.tokens.arrays("tokens") | bounds, {".json": self.records}

    @classmethod
    def load(cls, stored: StoredSplit) -> Self:
        tokens = stored.sequences("tokens")
        records = stored.json(".json", list[Labelled], len(tokens))
        lengths = [2 * len(record.spans) for record in records]
        bounds = Sequences.from_lengths(stored.arrays.get("bounds.ids", []), lengths)
        if len(bounds.ids) != sum(lengths):
            raise ValueError("the words and their ids differ in number")
        return cls(records, tokens, bounds)


def tokenize_labelled(
    records: Records[Labelled], spec: DataSpec, progress: Progress, given: Tokenizer | None
) -> TokenizedCorpus:
    """Tokenizes labelled texts with a new vocabulary, or with a `given` one as it is."""
    rules = text_rules(spec, given)

    def words(record: Labelled) -> list[str]:
        text = record.text if isinstance(given, ForeignTokenizer) else rules.normalize(record.text)
        return [text[start:stop] for start, stop in word_spans(text)]

    progress("Counting words", 0, 0)
    texts = records.splits["train"]
    counts = Counter(chain.from_iterable(map(words, texts)))
    progress("Learning the vocabulary", 0, 0)
    sample = texts[:: counts.total() // vocabulary.SAMPLE_WORDS + 1]
    if given:
        tokenizer = given.extended(counts, np.zeros(0, bool))
    else:
        draft = vocabulary.learn(spec, rules, counts, (" ".join(words(it)) for it in sample))
        # No token is ever an answer, so their order doesn't matter.
        tokenizer, _ = vocabulary.rank(draft, rules, np.ones(draft.size), np.ones(draft.size, bool))
    if texts[0].spans and not isinstance(tokenizer, ForeignTokenizer):
        tokenizer = tokenizer.marking_capitals()
    splits = {
        name: LabelledSplit.of(it, tokenizer, progress) for name, it in records.splits.items()
    }

    lengths = splits["train"].tokens.lengths
    unseen = [word not in counts for record in records.splits["val"] for word in words(record)]
    summary = Summary(
        kind=KIND,
        splits={name: SplitSize(len(it.tokens), len(it.tokens.ids)) for name, it in splits.items()},
        median_length=int(np.median(lengths)),
        max_length=int(lengths.max()),
        vocabulary_size=tokenizer.size,
        unknown_words=sum(unseen) / max(1, len(unseen)),
        tags_words=bool(texts[0].spans),
    )
    return TokenizedCorpus(tokenizer, summary, splits)

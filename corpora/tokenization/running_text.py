"""Texts as one stream of words per split: all that comes before a vocabulary is chosen."""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from itertools import count, pairwise, zip_longest

import msgspec
import numpy as np
from numpy.typing import NDArray

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MIN_WORDS
from tx_tui.corpora.records import Records, show_gaps
from tx_tui.corpora.spec import Progress
from tx_tui.corpora.summary import FIRST_RECORDS, excerpt
from tx_tui.corpora.tokenization.places import placed_parts, placed_texts
from tx_tui.corpora.tokenization.splits import SHARED_WORDS, hold_out, repeats
from tx_tui.corpora.tokenization.tokenizer import Rules
from tx_tui.corpora.tokenization.words import split_stretches

_PASSAGE_WORDS = 256  # held out together, so that a masked word has its context
_MOST_HELD_OUT_WORDS = 50_000
_WORDS_A_REPORT = 10_000


class Stream(msgspec.Struct):
    """Its arrays are bytes."""

    words: bytes  # int32: indices into the spellings
    document_starts: bytes  # int64: indices into the words, as are the next two
    gaps: bytes
    place_starts: bytes
    places: list[str]


class RunningText(msgspec.Struct):
    spellings: list[str]
    splits: dict[str, Stream]
    focus_start: int
    first_records: list[str]
    dropped: dict[str, int]
    notes: dict[str, str]


@dataclass(frozen=True)
class _Spans:
    """A span is words of one text and one place, with no gap among them."""

    documents: NDArray[np.int32]
    gaps_before: NDArray[np.int32]
    citations: list[str]


@dataclass(frozen=True)
class _Words:
    words: NDArray[np.int32]
    spans: NDArray[np.int32]  # for each word, its row of the table
    table: _Spans

    @property
    def documents(self) -> NDArray[np.int32]:
        return self.table.documents[self.spans]

    def __getitem__(self, chosen: NDArray[np.bool_]) -> "_Words":
        return _Words(self.words[chosen], self.spans[chosen], self.table)

    def stream(self) -> Stream:
        starts = np.flatnonzero(np.diff(self.spans, prepend=np.int32(-1)))
        spans = self.spans[starts]
        documents = starts[np.diff(self.table.documents[spans], prepend=-1) > 0]
        gaps = starts[1:][np.diff(self.table.gaps_before[spans]) > 0]
        places = [self.table.citations[span] for span in spans.tolist()]
        return Stream(
            self.words.tobytes(), documents.tobytes(), gaps.tobytes(), starts.tobytes(), places
        )


def running_text(records: Records, rules: Rules, progress: Progress) -> RunningText:
    spellings, splits = _split_into_words(records, rules, progress)
    if (size := len(splits["train"].words)) < MIN_WORDS:
        raise UserError(f"The text has only {size} words: bring at least {MIN_WORDS}")
    if "val" not in splits:
        progress("Choosing validation text", 0, 0)
        whole = splits.pop("train")
        held_out = _seeded(whole) if records.focus is None else _last_tenth(whole, records.focus)
        splits = {"train": whole[~held_out], "val": whole[held_out], **splits}
    before = len(splits["train"].words)
    train = splits["train"] = _without_repeats(splits, spellings, progress)
    if len(train.words) < MIN_WORDS // 2 or not len(splits["val"].words):
        raise UserError(
            "The text repeats itself too much to keep training and validation apart: "
            "bring more varied text"
        )
    dropped = records.dropped.copy()
    reason = f"training words in passages that share {SHARED_WORDS} in a row with held-out text"
    dropped[reason] = before - len(train.words)
    return RunningText(
        spellings,
        {name: split.stream() for name, split in splits.items()},
        int(np.searchsorted(train.documents, records.focus or 0)),
        [excerpt(show_gaps(text)) for text in records.texts["train"][:FIRST_RECORDS]],
        dict(+dropped),
        records.notes,
    )


def whole_text(records: Records, rules: Rules, progress: Progress) -> tuple[list[str], Stream]:
    """The spellings and all the words of a source, with nothing held out."""
    one = Records()
    one.add_texts("train", placed_texts(records))
    spellings, splits = _split_into_words(one, rules, progress)
    return spellings, splits["train"].stream()


def _split_into_words(
    records: Records, rules: Rules, progress: Progress
) -> tuple[list[str], dict[str, _Words]]:
    index: defaultdict[str, int] = defaultdict(count().__next__)
    done, total = 0, sum(len(text) for split in records.texts.values() for text in split)
    splits = {}
    for name, split in records.texts.items():
        words, next_report, gaps = array("i"), 0, 0
        starts, documents, gaps_before, citations = array("q"), array("i"), array("i"), []
        for number, (text, places) in enumerate(zip_longest(split, records.places.get(name, ()))):
            for at, part in enumerate(placed_parts(text, places or (), rules)):
                gaps += at > 0
                first = len(words)
                for stretch in split_stretches(part.text, rules.lowercase):
                    if len(words) >= next_report:
                        progress("Splitting words", done, total)
                        next_report = len(words) + _WORDS_A_REPORT
                    words.extend(map(index.__getitem__, stretch))
                    part.count(stretch)
                for start, citation in part.places:
                    starts.append(first + start)
                    documents.append(number)
                    gaps_before.append(gaps)
                    citations.append(citation)
            done += len(text)
        if words or name == "train":
            lengths = np.diff(starts, append=len(words)).astype(np.int64)
            spans = np.repeat(np.arange(len(starts), dtype=np.int32), lengths)
            table = _Spans(np.asarray(documents), np.asarray(gaps_before), citations)
            splits[name] = _Words(np.asarray(words, np.int32), spans, table)
    return list(index), splits


def _last_tenth(text: _Words, first_document: int) -> NDArray[np.bool_]:
    start = int(np.searchsorted(text.documents, first_document))
    return np.arange(len(text.words)) >= start + int(0.9 * (len(text.words) - start))


def _seeded(text: _Words) -> NDArray[np.bool_]:
    size = len(text.words)
    block = min(_PASSAGE_WORDS, size // 50)
    longest = min(_PASSAGE_WORDS, max(size // 20, 2 * SHARED_WORDS))
    bounds = [0, *(np.flatnonzero(np.diff(text.documents)) + 1).tolist(), size]
    cuts = [cut for start, end in pairwise(bounds) for cut in range(start, end, longest)] + [size]
    passages = [text.words[start:end].tobytes() for start, end in pairwise(cuts)]
    sizes = np.diff(cuts)
    return np.repeat(hold_out(passages, sizes.tolist(), block, _MOST_HELD_OUT_WORDS), sizes)


def _without_repeats(splits: dict[str, _Words], spellings: list[str], progress: Progress) -> _Words:
    """The training text. Letter case never hides a repetition, nor does punctuation."""
    index: defaultdict[str, int] = defaultdict(count().__next__)
    folded = np.array([index[word.lower()] for word in spellings], np.int32)
    is_word = np.array([any(map(str.isalnum, word)) for word in spellings])
    held_out = np.concatenate([split.words for name, split in splits.items() if name != "train"])
    bare_held_out = folded[held_out[is_word[held_out]]]
    train = splits["train"]
    while True:  # closing a gap can make a new run
        marked = repeats(folded[train.words], folded[held_out], progress)
        bare = is_word[train.words]
        marked_bare = repeats(folded[train.words[bare]], bare_held_out, progress)
        # Punctuation goes with the word before it.
        marked |= np.append(False, marked_bare)[np.cumsum(bare, dtype=np.int32)]
        if not marked.any():
            return train
        train = train[~marked]

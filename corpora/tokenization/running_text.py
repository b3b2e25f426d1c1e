"""Texts as one stream of words per split: all that comes before a vocabulary is chosen."""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from itertools import count, pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MIN_WORDS
from tx_tui.corpora.records import Records
from tx_tui.corpora.spec import Progress
from tx_tui.corpora.summary import FIRST_RECORDS, excerpt
from tx_tui.corpora.tokenization.splits import SHARED_WORDS, hold_out, repeats
from tx_tui.corpora.tokenization.words import split_stretches

_PASSAGE_WORDS = 256  # held out together, so that a masked word has its context
_MOST_HELD_OUT_WORDS = 50_000
_WORDS_A_REPORT = 10_000


class Stream(msgspec.Struct):
    """Two arrays of int32, as bytes."""

    words: bytes  # indices into the spellings
    documents: bytes  # for each word, the number of its text


class RunningText(msgspec.Struct):
    spellings: list[str]
    splits: dict[str, Stream]
    focus_start: int
    first_records: list[str]
    dropped: dict[str, int]


@dataclass(frozen=True)
class _Words:
    words: NDArray[np.int32]
    documents: NDArray[np.int32]

    def __getitem__(self, chosen: NDArray[np.bool_]) -> "_Words":
        return _Words(self.words[chosen], self.documents[chosen])


def running_text(records: Records, lowercase: bool, progress: Progress) -> RunningText:
    spellings, splits = _split_into_words(records.texts, lowercase, progress)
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
        {name: Stream(s.words.tobytes(), s.documents.tobytes()) for name, s in splits.items()},
        int(np.searchsorted(train.documents, records.focus or 0)),
        [excerpt(text) for text in records.texts["train"][:FIRST_RECORDS]],
        dict(+dropped),
    )


def _split_into_words(
    texts: dict[str, list[str]], lowercase: bool, progress: Progress
) -> tuple[list[str], dict[str, _Words]]:
    index: defaultdict[str, int] = defaultdict(count().__next__)
    done, total = 0, sum(len(text) for split in texts.values() for text in split)
    splits = {}
    for name, split in texts.items():
        words, lengths, next_report = array("i"), [], 0
        for text in split:
            start = len(words)
            for stretch in split_stretches(text, lowercase):
                if len(words) >= next_report:
                    progress("Splitting words", done, total)
                    next_report = len(words) + _WORDS_A_REPORT
                words.extend(map(index.__getitem__, stretch))
            lengths.append(len(words) - start)
            done += len(text)
        documents = np.repeat(np.arange(len(split), dtype=np.int32), lengths)
        if words or name == "train":
            splits[name] = _Words(np.asarray(words, np.int32), documents)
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

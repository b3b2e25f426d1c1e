"""Holding text out of training, and keeping its repetitions out too.

No vocabulary has a say in this, so models with different tokenizers validate on the same text.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import compress, count
from random import Random

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MIN_RECORDS
from tx_tui.corpora.records import R, Records
from tx_tui.corpora.spec import Progress, no_progress

SHARED_WORDS = 8
REPEATED_WORDS = f"training words in passages that share {SHARED_WORDS} in a row with held-out text"
TOO_REPETITIVE = (
    "The text repeats itself too much to keep training and validation apart: bring more varied text"
)
_MOST_HELD_OUT_GROUPS = 1000

Key = Callable[[R], Hashable]


def split_whole(
    records: Records[R],
    key: Key[R],
    group: Key[R],
    stratum: Key[R],
    groups: str,
    size: Callable[[R], int] | None = None,
) -> Records[R]:
    """The source's own splits or seeded ones, without the training records that repeat others.

    `WholeRecords` explains the arguments.
    """
    splits, dropped = dict(records.splits), records.dropped.copy()
    seen: set[Hashable] = set()
    for record in splits["train"]:
        seen.add(group(record))
        if len(seen) == MIN_RECORDS:
            break
    else:
        raise UserError(
            f"The data has only {len(seen)} usable {groups}: bring at least {MIN_RECORDS}"
        )
    if not splits.get("val"):
        for name in ["val"] if splits.get("test") else ["val", "test"]:
            rest = splits["train"]
            held_out = _held_out_groups(rest, group, stratum, size)
            splits[name] = list(compress(rest, held_out))
            splits["train"] = [each for each, held in zip(rest, held_out, strict=True) if not held]
    if not splits["val"]:
        raise UserError(f"The data has too few {groups} of any one sort to validate on: bring more")
    if not records.published:
        held = {key(record) for name in ("val", "test") for record in splits.get(name, ())}
        train = [record for record in splits["train"] if key(record) not in held]
        dropped["training records that are held out too"] = len(splits["train"]) - len(train)
        if not train:
            raise UserError(
                "All of the training data is held out too: give other data to validate on, or none"
            )
        splits["train"] = train
    ordered = {name: splits[name] for name in ("train", "val", "test") if splits.get(name)}
    return replace(records, splits=ordered, dropped=dropped)


def _held_out_groups(
    records: list[R], group: Key[R], stratum: Key[R], size: Callable[[R], int] | None
) -> list[bool]:
    groups = list(map(group, records))
    sizes: Counter[Hashable] = Counter()
    strata: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
    distinct: dict[Hashable, R] = {}
    for each, record in zip(groups, records, strict=True):
        distinct.setdefault(each, record)
        sizes[each] += size(record) if size else 1
    for each, record in distinct.items():
        strata[stratum(record)].append(each)
    held: set[Hashable] = set()
    for members in strata.values():
        most = max(1, _MOST_HELD_OUT_GROUPS * len(members) // len(distinct))
        if size:
            held.update(members[at] for at in _a_tenth([sizes[each] for each in members])[:most])
        else:
            held.update(compress(members, hold_out(members, [1] * len(members), 1, most)))
    return [each in held for each in groups]


def _a_tenth(sizes: Sequence[int]) -> list[int]:
    """Picks groups that make up about a tenth, however unequal they are. One always trains."""
    order, wanted, total, chosen = list(range(len(sizes))), sum(sizes) / 10, 0, []
    Random(0).shuffle(order)
    for index in order:
        if total < wanted and total + sizes[index] <= 1.25 * wanted:
            chosen.append(index)
            total += sizes[index]
    if total < wanted / 2 and len(sizes) > 1:
        return [min(order, key=lambda index: abs(sizes[index] - wanted))]
    return chosen


def hold_out(keys: Sequence[Hashable], sizes: Sequence[int], block: int, most: int) -> list[bool]:
    """Picks about a tenth of the items by size, up to `most`, the same ones every time.

    Items with equal keys stay together, and so do neighbours up to a size of `block`.
    """
    block_of: dict[Hashable, int] = {}
    block_sizes = [0]
    for key, size in zip(keys, sizes, strict=True):
        if key not in block_of:
            if block_sizes[-1] >= block:
                block_sizes.append(0)
            block_of[key] = len(block_sizes) - 1
            block_sizes[-1] += size
    order = list(range(len(block_sizes)))
    Random(0).shuffle(order)
    wanted = min(most, sum(block_sizes) / 10)
    chosen = set()
    for index in order[1:]:  # one block always trains
        if wanted <= 0:
            break
        chosen.add(index)
        wanted -= block_sizes[index]
    return [block_of[key] in chosen for key in keys]


def unrepeated(
    text: NDArray[np.int32], held_out: NDArray[np.int32], spellings: list[str], progress: Progress
) -> NDArray[np.bool_]:
    """Marks the words of `text` that may be trained on. Words are indices into `spellings`.

    Letter case never hides a repetition, nor does punctuation.
    """
    index: defaultdict[str, int] = defaultdict(count().__next__)
    folded = np.array([index[word.lower()] for word in spellings], np.int32)
    is_word = np.array([any(map(str.isalnum, word)) for word in spellings], bool)
    bare_held_out = folded[held_out[is_word[held_out]]]
    kept = np.ones(len(text), bool)
    while True:  # closing a gap can make a new run
        words = text[kept]
        marked = repeats(folded[words], folded[held_out], progress)
        if not (bare := is_word[words]).all() or len(bare_held_out) < len(held_out):
            marked_bare = repeats(folded[words[bare]], bare_held_out, progress)
            # Punctuation goes with the word before it.
            marked |= np.append(False, marked_bare)[np.cumsum(bare, dtype=np.int32)]
        if not marked.any():
            return kept
        kept[kept.copy()] = ~marked


def repeats(
    text: NDArray[np.int32], held_out: NDArray[np.int32], progress: Progress = no_progress
) -> NDArray[np.bool_]:
    """Marks the words of `text` that lie in a run of `SHARED_WORDS` which `held_out` has too."""
    marked = np.zeros(len(text), bool)
    if min(len(text), len(held_out)) < SHARED_WORDS:
        return marked
    known = np.unique(_run_hashes(held_out))
    step = 1 << 20  # bounds the memory
    for start in range(0, len(text) - SHARED_WORDS + 1, step):
        progress("Dropping repeated passages", start, len(text))
        hashes = _run_hashes(text[start : start + step + SHARED_WORDS - 1])
        nearest = known[np.searchsorted(known, hashes).clip(max=len(known) - 1)]
        starts = start + np.flatnonzero(nearest == hashes)
        for offset in range(SHARED_WORDS):
            marked[starts + offset] = True
    return marked


def _run_hashes(words: NDArray[np.int32]) -> NDArray[np.uint64]:
    hashes = np.zeros(len(words) - SHARED_WORDS + 1, np.uint64)
    for column in sliding_window_view(words.astype(np.uint64), SHARED_WORDS).T:
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + column
    return hashes

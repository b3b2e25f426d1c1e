"""Holding text out of training, and keeping its repetitions out too."""

from collections.abc import Hashable, Sequence
from random import Random

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tx_tui.corpora.spec import Progress, no_progress

SHARED_WORDS = 8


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

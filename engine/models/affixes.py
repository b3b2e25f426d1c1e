"""Which tokens begin or end with the same letters, as in fastText (Bojanowski et al. 2017)."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, chain

import torch
from torch import Tensor
from torch.nn import functional

from tx_tui.corpora.tokenization.words import WORD_END

_SUFFIX_LETTERS, _PREFIX_LETTERS = (1, 2, 3), (3, 4, 5)  # about an ending, and about a stem


def affixes_of(token: str) -> list[str]:
    """Lists a token's suffixes and prefixes.

    A word's ending differs from that of an inner piece.
    """
    letters = token.removesuffix(WORD_END)
    ending = token[len(letters) :]
    suffixes = [f"-{letters[-n:]}{ending}" for n in _SUFFIX_LETTERS if n <= len(letters)]
    return suffixes + [f"+{letters[:n]}" for n in _PREFIX_LETTERS if n <= len(letters)]


class _Sums:
    """Sums groups of rows, in the same order every time, on a GPU too."""

    def __init__(self, groups: Sequence[Sequence[int]], device: torch.device) -> None:
        starts = [*accumulate(map(len, groups), initial=0)][:-1]
        self._members, self._starts = (
            torch.tensor(each, dtype=torch.long, device=device)
            for each in ([*chain.from_iterable(groups)], starts)
        )

    def __call__(self, rows: Tensor) -> Tensor:
        return functional.embedding_bag(self._members, rows, self._starts, mode="sum")


class Affixes:
    """The affixes that at least two tokens share, in the order of the optimiser's stored state."""

    def __init__(self, tokens: Sequence[str], device: torch.device) -> None:
        bearers = defaultdict(list)
        for id, token in enumerate(tokens):
            for affix in affixes_of(token):
                bearers[affix].append(id)
        shared = [ids for ids in bearers.values() if len(ids) > 1]
        borne: list[list[int]] = [[] for _ in tokens]
        for index, ids in enumerate(shared):
            for id in ids:
                borne[id].append(index)
        self.count = len(shared)
        self.sum_by_affix = _Sums(shared, device)  # [tokens, width] to [affixes, width]
        self.sum_by_token = _Sums(borne, device)  # and back

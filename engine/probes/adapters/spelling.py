"""How a masked language model writes out a hidden word, token by token.

A word's probability is the product over its steps. No word's steps begin another's, so the
probabilities of all words sum to at most 1.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tx_tui.corpora.tokenization.words import WORD_END

Flags = NDArray[np.bool_]  # one for each choice

_NO_LETTER = "\ufdd0"  # no vocabulary has it
_MOST_MASKS = 24
_MOST_SEARCHED_MASKS = 4


class Draft(NamedTuple):
    """What stands in a word's place: the pieces so far, then masks. The first of them is read."""

    ids: tuple[int, ...] = ()
    masks: int = 1


Step = tuple[Draft, int]  # what the model sees, and what it must choose


class Speller(ABC):
    letters: list[str]
    """What each choice adds to the word."""
    pieces: Callable[[str], list[int]]
    """Gives the tokenizer's own pieces of a word. No other way to spell it counts."""
    guesses_endings = False
    """Whether the model guesses only a word's last piece, and so can't score the whole word."""

    @abstractmethod
    def steps(self, ids: Sequence[int]) -> list[Step]: ...

    @abstractmethod
    def choices(self, draft: Draft) -> tuple[Flags, Flags]:
        """Returns which choices finish the word, and which let it go on."""

    def after(self, draft: Draft, choice: int) -> Draft:
        return Draft((*draft.ids, choice))

    def can_finish(self, draft: Draft) -> bool:
        """Whether the tokenizer begins any word like this draft."""
        return True

    def log_probs(self, logits: Tensor) -> Tensor:
        """Turns [..., tokens] of logits into [..., choices] of log probabilities."""
        return logits.log_softmax(dim=-1)

    def text(self, ids: Sequence[int]) -> str:
        return "".join(self.letters[id] for id in ids)

    def writes(self, word: str, ids: Sequence[int]) -> bool:
        """Whether these ids are all of `word`, with none unknown or out of the model's reach."""
        return max(ids, default=len(self.letters)) < len(self.letters) and self.text(ids) == word

    @cached_property
    def code_points(self) -> NDArray[np.uint32]:
        """The code points of `letters`, as [choices, the most letters], padded with 0."""
        return np.array(self.letters, str)[:, None].view(np.uint32)

    @cached_property
    def _nothing(self) -> Flags:
        return np.zeros(len(self.letters), bool)


class PieceByPiece(Speller):
    """Spells with one mask for all the rest of the word, until a piece comes that ends it."""

    def __init__(self, tokens: Sequence[str], pieces: Callable[[str], list[int]]) -> None:
        """`tokens` has an empty string for each token that is never offered."""
        self.letters, self.pieces = [token.removesuffix(WORD_END) for token in tokens], pieces
        self._ends = np.array([token.endswith(WORD_END) for token in tokens])
        self._goes_on = ~self._ends & np.array(list(map(bool, tokens)))

    def steps(self, ids: Sequence[int]) -> list[Step]:
        return [(Draft(tuple(ids[:at])), id) for at, id in enumerate(ids)]

    def choices(self, draft: Draft) -> tuple[Flags, Flags]:
        return self._ends, self._goes_on

    def can_finish(self, draft: Draft) -> bool:
        return self.pieces(self.text(draft.ids) + _NO_LETTER)[:-1] == list(draft.ids)


class OneToken(Speller):
    """Guesses only a word's last token, so it can offer only words that are one token."""

    def __init__(
        self, words: Sequence[str], pieces: Callable[[str], list[int]], unknown: int
    ) -> None:
        """`words` has an empty string for each token that is no word."""
        self.letters, self.pieces, self._unknown = list(words), pieces, unknown
        self._words = np.array(list(map(bool, words)))
        self.guesses_endings = len(pieces("xqz" * 4)) > 1

    def steps(self, ids: Sequence[int]) -> list[Step]:
        return [(Draft(), ids[-1] if ids[-1] < len(self.letters) else self._unknown)]

    def choices(self, draft: Draft) -> tuple[Flags, Flags]:
        return self._words, self._nothing


class MaskPerPiece(Speller):
    """Spells as BERT was trained, with a mask for each piece. They are filled from the left.

    The model can't say how many masks there should be. So the first step reads a single one. A word
    of one token has its probability there, and what falls to tokens that are no words is shared
    among the longer ones: half for those of two pieces, a quarter for three, and so on. These
    lengths are choices too, after the tokens.
    """

    def __init__(
        self, labels: Sequence[str], pieces: Callable[[str], list[int]], any_first: bool = False
    ) -> None:
        """A token that continues a word begins with `##`; one that is never offered is empty."""
        self._size, self.pieces = len(labels), pieces
        padded = [*labels, *[""] * (_MOST_MASKS - 1)]
        self.letters = [label.removeprefix("##") for label in padded]
        offered = np.array(list(map(bool, self.letters)))
        self._later = offered & np.array([label.startswith("##") for label in padded])
        self._first = offered if any_first else offered & ~self._later
        self._lengths = self._nothing.copy()
        self._lengths[self._size : self._size + _MOST_SEARCHED_MASKS - 1] = True

    def steps(self, ids: Sequence[int]) -> list[Step]:
        ids = ids[:_MOST_MASKS]
        steps = [(Draft(tuple(ids[:at]), len(ids) - at), id) for at, id in enumerate(ids)]
        return steps if len(ids) == 1 else [(Draft(), self._size + len(ids) - 2), *steps]

    def choices(self, draft: Draft) -> tuple[Flags, Flags]:
        fitting = self._later if draft.ids else self._first
        if draft.masks > 1:
            return self._nothing, fitting
        return fitting, self._nothing if draft.ids else self._lengths

    def after(self, draft: Draft, choice: int) -> Draft:
        if choice >= self._size:
            return Draft((), choice - self._size + 2)
        return Draft((*draft.ids, choice), draft.masks - 1)

    def log_probs(self, logits: Tensor) -> Tensor:
        tokens = logits.log_softmax(dim=-1)[..., : self._size]
        no_words = torch.from_numpy(~self._first[: self._size]).to(tokens.device)
        left_over = tokens[..., no_words].logsumexp(dim=-1, keepdim=True)
        halvings = torch.arange(1, _MOST_MASKS, device=tokens.device) * math.log(2)
        return torch.cat([tokens, left_over - halvings], dim=-1)

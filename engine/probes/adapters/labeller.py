"""A classifier or a tagger, as the probes and its task need it."""

import math
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from tx_tui.corpora.labelled import Labelled, Span, word_spans
from tx_tui.corpora.spec import Progress, no_progress
from tx_tui.corpora.tokenization.labelled import Spelled, spell
from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.engine.probes.adapters.base import Encoder
from tx_tui.engine.probes.adapters.examples import Examples

_BATCH_TOKENS = 2048


class Window(NamedTuple):
    """A stretch of a text's ids. It labels those from `first` to `last`; the rest are context."""

    start: int
    first: int
    last: int
    stop: int


def windows(spelled: Spelled, context: int, margin: int = 0) -> list[Window]:
    """Divides a text evenly, between words where it has any. Each side may read `margin` more."""
    length = len(spelled.ids)
    if length <= context:
        return [Window(0, 0, length, length)]
    starts, room, cuts = [start for start, _ in spelled.words], context - 2 * margin, [0]
    while (left := length - cuts[-1]) > 0:
        cut = cuts[-1] + math.ceil(left / math.ceil(left / room))
        if cut < length and starts:
            word_start = starts[max(0, bisect_right(starts, cut) - 1)]
            cut = word_start if cuts[-1] < word_start <= cut else cut
        cuts.append(cut)
    return [
        Window(max(0, first - margin), first, last, min(length, last + margin))
        for first, last in pairwise(cuts)
    ]


class Labeller(Encoder):
    purpose = "gives labels: use `label`"
    labels: list[str]
    tags_words: bool
    """Whether it is a tagger. A word then has the tag of its first piece, as in BERT's paper."""

    @abstractmethod
    def located(self, text: str) -> tuple[list[int], list[Span]]:
        """Returns the ids of a text, and where each one's characters are."""

    @abstractmethod
    def logits(self, rows: Sequence[Sequence[int]]) -> Tensor:
        """Returns [rows, labels], or for a tagger [rows, length, labels]."""

    def shares(self, logits: Tensor) -> Tensor:
        return logits.softmax(dim=-1)

    def row(self, text: str) -> list[int]:
        return self.located(text)[0]

    def words(self, text: str) -> list[Word]:
        spans = word_spans(text)
        ids, bounds = spell(self.located, text, spans)
        # A token that two words share is given to the first.
        stops = [stop for _, stop in bounds]
        parts = zip(spans, pairwise([0, *stops]), strict=True)
        words = (Word(text[slice(*span)], list(ids[slice(*part)])) for span, part in parts)
        return [word for word in words if word.ids]

    def spelled(self, text: Labelled) -> Spelled:
        return spell(self.located, text.text, text.spans)

    def unlabelled(self, text: str) -> Labelled:
        """Splits a text for a tagger. What is one token, such as `M.`, stays one word."""
        if not self.tags_words:
            return Labelled(text, ())
        spans, joined = word_spans(text), list[Span]()
        read = 0
        for (start, stop), ids in zip(spans, spell(self.located, text, spans).words, strict=True):
            if joined and joined[-1][1] == start and ids[0] < read:
                start = joined.pop()[0]
            joined.append((start, stop))
            read = ids[1]
        return Labelled(text, (), tuple(joined))

    def probabilities(
        self, texts: Sequence[Spelled], progress: Progress = no_progress
    ) -> list[Tensor]:
        """Returns [words, labels] for each text, or [1, labels] from a classifier.

        A long text is read in windows. A tagger's overlap, so that no word stands at an edge.
        A classifier's scores are averaged.
        """
        margin = self.context // 8 if self.tags_words else 0
        parts = [
            (at, it) for at, text in enumerate(texts) for it in windows(text, self.context, margin)
        ]
        rows = [texts[at].ids[window.start : window.stop] for at, window in parts]
        scores = dict(self._in_batches(rows, progress))
        found: list[list[Tensor]] = [[] for _ in texts]
        for index, (at, (start, first, last, _)) in enumerate(parts):
            own = scores.pop(index)
            found[at].append(own[first - start : last - start] if self.tags_words else own[None])
        return [self._joined(torch.cat(own), text) for own, text in zip(found, texts, strict=True)]

    def _in_batches(
        self, rows: Sequence[Sequence[int]], progress: Progress
    ) -> Iterator[tuple[int, Tensor]]:
        """Yields each row's number and logits, running rows of like length together."""
        order, done = sorted(range(len(rows)), key=lambda index: -len(rows[index])), 0
        while done < len(order):
            progress("Labelling", done, len(order))
            batch = order[done : done + max(1, _BATCH_TOKENS // len(rows[order[done]]))]
            logits = self.logits([rows[index] for index in batch]).float().cpu()
            yield from zip(batch, logits, strict=True)
            done += len(batch)

    def _joined(self, logits: Tensor, text: Spelled) -> Tensor:
        if not self.tags_words:
            return self.shares(logits.mean(dim=0, keepdim=True))
        return self.shares(logits[[start for start, _ in text.words]])


class LabelledExamples(Examples):
    @abstractmethod
    def held_out(self) -> tuple[list[Labelled], list[Spelled]]:
        """Returns the texts that a validation scores, and their ids."""

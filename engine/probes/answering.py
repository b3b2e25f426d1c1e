"""Answers the playground's questions about one model: live, stored or pretrained."""

# mypy: disable-error-code="type-abstract"

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self, TypeVar

import numpy as np
import torch

from tx_tui.corpora.common.discovery import import_all
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.labelled import Labelled
from tx_tui.corpora.spec import DataSpec, Progress, no_progress
from tx_tui.engine.probes import labelling, translating
from tx_tui.engine.probes.adapters.base import Context, MaskedLM, ModelAdapter, Seq2Seq, finite
from tx_tui.engine.probes.adapters.examples import Examples
from tx_tui.engine.probes.adapters.labeller import Labeller
from tx_tui.engine.probes.inside import heads, ranking
from tx_tui.engine.probes.introduction import capabilities
from tx_tui.engine.probes.library.flags import ScanEntries
from tx_tui.engine.probes.masks import scan
from tx_tui.engine.probes.vectors import embeddings
from tx_tui.engine.runs.queries import Answer, Head, Query, Refusal
from tx_tui.engine.runs.queries.labels import Labelling

# Adapters register nothing, and those of pretrained models are slow to import.
import_all("tx_tui.engine.probes", but=("adapters", "loading"))

_AdapterT = TypeVar("_AdapterT", bound=ModelAdapter)


class Answerer:
    """Answers queries about a model in eval mode. Asking changes nothing, and nothing is cached."""

    def __init__(
        self, model: ModelAdapter, examples: Examples, loss: ranking.Loss | None = None
    ) -> None:
        """`loss` measures the model on a small, fixed part of its validation data."""
        self._loss = loss
        self.off: tuple[Head, ...] = ()
        self._model, self._examples = model, examples
        self.capabilities = capabilities(model, examples)

    def without(self, off: Sequence[Head]) -> Self:
        """Returns another answerer for the same model, with these heads off too."""
        other = copy.copy(self)
        other.off = tuple(dict.fromkeys([*self.off, *off]))
        with other.inference():  # which refuses a head that the model lacks
            return other

    @contextmanager
    def inference(self) -> Iterator[None]:
        """Switches the heads off for one block only, so that training never runs without them."""
        with torch.no_grad(), heads.switched_off(self._model, self.off):
            yield

    def move_to(self, device: torch.device) -> None:
        self._model.module.to(device)

    def context(self, step: int | None, progress: Progress) -> Context:
        return Context(self._examples, self._loss, step, progress)

    def answer(
        self, query: Query, step: int | None = None, progress: Progress = no_progress
    ) -> Answer:
        """Answers a query, or refuses it.

        `step` is how far the model has trained, for its batch.
        """
        try:
            with self.inference():
                return self._model.answer(query, self.context(step, progress))
        except UserError as error:
            return Refusal(str(error))

    def translate_lines(self, lines: Sequence[str], beam: int = 1) -> list[str]:
        """Translates each line. A blank line stays blank."""
        with self.inference():
            return translating.translate_lines(self._as(Seq2Seq), lines, beam)

    def unspelt(self, lines: Sequence[str]) -> float:
        """Returns the share of the lines' tokens that the model can't spell."""
        return self._model.unspelt(self._model.clean(" ".join(lines)))

    def scan(self, source: DataSpec, library: str, top: int, progress: Progress) -> ScanEntries:
        with self.inference():
            context = self.context(None, progress)
            return scan.scan_work(self._as(MaskedLM), source, library, top, context)

    def label(self, texts: Sequence[Labelled], progress: Progress) -> list[Labelling]:
        with self.inference():
            return labelling.label_texts(self._as(Labeller), texts, progress)

    def labels(self) -> list[str]:
        return list(self._as(Labeller).labels)

    def word_vectors(self) -> tuple[list[str], np.ndarray]:
        """The words that can be neighbours, and their vectors: [words, width]."""
        vectors = finite(embeddings.entry_vectors(self._model))
        return list(self._model.lexicon.entries.words), vectors.cpu().numpy()

    def _as(self, kind: type[_AdapterT]) -> _AdapterT:
        if not isinstance(self._model, kind):
            raise self._model.refusal()
        return self._model

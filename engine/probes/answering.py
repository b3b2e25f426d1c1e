"""Answers the playground's questions about one model: live, stored or pretrained."""

# mypy: disable-error-code="type-abstract"

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self, TypeVar

import numpy as np
import torch

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.spec import DataSpec, Progress
from tx_tui.corpora.tokenization.words import normalize
from tx_tui.engine.probes import embeddings, generation, translating
from tx_tui.engine.probes.adapters.base import MaskedLM, ModelAdapter, Seq2Seq, finite
from tx_tui.engine.probes.adapters.causal_lm import CausalLM
from tx_tui.engine.probes.adapters.examples import Examples
from tx_tui.engine.probes.attention import attend
from tx_tui.engine.probes.contexts import context_map
from tx_tui.engine.probes.inside import heads, lens, patterns, ranking, stages
from tx_tui.engine.probes.limits import MAX_CHARACTERS, MAX_ROWS, check_count, check_size
from tx_tui.engine.probes.masks import fill, restore, scan
from tx_tui.engine.probes.summary import describe
from tx_tui.engine.runs import queries
from tx_tui.engine.runs.queries import Answer, Head, Query, Refusal

_AdapterT = TypeVar("_AdapterT", bound=ModelAdapter)
_INSIDE = queries.StepThrough, queries.Lens, queries.ScoreHeads, queries.RankHeads


class Answerer:
    """The model must be in eval mode. Asking changes nothing, and no answer is remembered."""

    def __init__(
        self, model: ModelAdapter, examples: Examples, loss: ranking.Loss | None = None
    ) -> None:
        """`loss` measures the model on a small, fixed part of its validation data."""
        self._loss = loss
        self.off: tuple[Head, ...] = ()
        self._model, self._examples = model, examples
        answered = *model.capabilities, *_INSIDE, *examples.capabilities
        self.capabilities = tuple(query.__name__ for query in answered)

    def without(self, off: Sequence[Head]) -> Self:
        """Another answerer for the same model."""
        other = copy.copy(self)
        other.off = tuple(dict.fromkeys([*self.off, *off]))
        with other.inference():  # which refuses a head that the model lacks
            return other

    @contextmanager
    def inference(self) -> Iterator[None]:
        """The heads are off only in here, so training never runs without them."""
        with torch.no_grad(), heads.switched_off(self._model, self.off):
            yield

    def move_to(self, device: torch.device) -> None:
        self._model.module.to(device)

    def answer(self, query: Query, step: int | None = None) -> Answer:
        """`step` is how far the model has trained; it says which batch to show."""
        try:
            with self.inference():
                return self._answer(query, step)
        except UserError as error:
            return Refusal(str(error))

    def translate_lines(self, lines: Sequence[str], beam: int = 1) -> list[str]:
        """One line out for each line in; a blank line stays blank."""
        with self.inference():
            return translating.translate_lines(self._as(Seq2Seq), lines, beam)

    def scan(self, source: DataSpec, top: int, progress: Progress) -> list[queries.Flag]:
        with self.inference():
            return scan.scan_work(self._as(MaskedLM), source, top, progress)

    def word_vectors(self) -> tuple[list[str], np.ndarray]:
        """The words that can be neighbours, and their vectors: [words, width]."""
        vectors = finite(embeddings.entry_vectors(self._model))
        return list(self._model.lexicon.entries.words), vectors.cpu().numpy()

    def _answer(self, query: Query, step: int | None) -> Answer:
        model, examples = self._model, self._examples
        match query:
            case queries.FillMask(text, top, track):
                return fill.fill_mask(self._as(MaskedLM), _clean(text), top, _as_typed(track))
            case queries.Generate(text):
                return generation.generate(self._as(CausalLM), self._read(text), query)
            case queries.Surprise(text):
                if isinstance(model, CausalLM):
                    return generation.surprises(model, self._read(text))
                return fill.surprises(self._as(MaskedLM), _clean(text))
            case queries.Restore(text, top):
                return restore.restore_gaps(self._as(MaskedLM), _clean(text), top)
            case queries.Scan(source, start):
                return scan.scan_source(self._as(MaskedLM), source, start)
            case queries.Tokenize(text):
                ids = model.row(self._read(text))
                return queries.Tokenized(list(map(queries.Token, model.lexicon.labels(ids), ids)))
            case queries.Translate(text, beam, reference):
                reference = _clean(reference or "")
                return translating.translate(self._as(Seq2Seq), _clean(text), beam, reference)
            case queries.Attend(text):
                return attend(model, self._read(text))
            case queries.StepThrough(text, head, columns):
                return stages.step_through(model, self._read(text), head, columns)
            case queries.Lens(text, top, place):
                return lens.lens(model, self._read(text), top, place)
            case queries.ScoreHeads():
                return patterns.score_heads(model)
            case queries.RankHeads(text, start, seconds):
                return ranking.rank_heads(model, self._loss, self._read(text), start, seconds)
            case queries.Without(off, asked):
                return self.without(off).answer(asked, step)
            case queries.Neighbors(text, top):
                return embeddings.neighbors(model, _clean(text), top)
            case queries.Pca(words, previous):
                return embeddings.word_map(model, list(map(_clean, _as_typed(words))), previous)
            case queries.ContextPca(word, sentences, previous):
                cleaned = list(map(_clean, _as_typed(sentences)))
                return context_map(self._as(MaskedLM), examples, _clean(word), cleaned, previous)
            case queries.DrawExample(index):
                return examples.example(index)
            case queries.ShowBatch(rows):
                check_count("The number of rows", rows, MAX_ROWS)
                return examples.batch(step or 1, rows)
            case queries.Describe():
                return describe(model, self._read(examples.default_inputs().text))
            case queries.Introduce():
                return queries.ModelInfo(self.capabilities, *examples.default_inputs())

    def _read(self, text: str) -> str:
        check_size(len(text), "characters", MAX_CHARACTERS)
        return self._model.clean(text)

    def _as(self, kind: type[_AdapterT]) -> _AdapterT:
        if not isinstance(self._model, kind):
            raise self._model.refusal()
        return self._model


def _clean(text: str) -> str:
    check_size(len(text), "characters", MAX_CHARACTERS)
    return normalize(text, lowercase=False)


def _as_typed(texts: Sequence[str]) -> Sequence[str]:
    check_size(sum(map(len, texts)), "characters", MAX_CHARACTERS)
    return texts

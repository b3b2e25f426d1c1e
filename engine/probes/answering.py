"""Answers the playground's questions about one model: live, stored or pretrained."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.words import normalize
from tx_tui.engine.models.bert import Bert
from tx_tui.engine.models.encoder_decoder import EncoderDecoder
from tx_tui.engine.probes import embeddings, masks, translating
from tx_tui.engine.probes.adapters.base import Kind, MaskedLM, Seq2Seq, finite
from tx_tui.engine.probes.attention import attend
from tx_tui.engine.probes.contexts import context_map
from tx_tui.engine.probes.limits import MAX_CHARACTERS, MAX_ROWS, check_count, check_size
from tx_tui.engine.probes.summary import describe
from tx_tui.engine.runs import queries
from tx_tui.engine.runs.queries import Answer, Query, Refusal
from tx_tui.engine.tasks.masked_lm.adapter import RunMaskedLM
from tx_tui.engine.tasks.masked_lm.task import MaskedLMTask
from tx_tui.engine.tasks.registry import AnyTask
from tx_tui.engine.tasks.seq2seq.adapter import RunSeq2Seq
from tx_tui.engine.tasks.seq2seq.task import Copy


class Answerer:
    """The model must be in eval mode. Asking changes nothing, and no answer is remembered."""

    def __init__(self, model: MaskedLM | Seq2Seq) -> None:
        self._model = model
        self.kind: Kind = model.kind

    def answer(self, query: Query, step: int | None = None) -> Answer:
        """`step` is how far the model has trained; it says which batch to show."""
        try:
            with torch.no_grad():
                return self._answer(query, step)
        except UserError as error:
            return Refusal(str(error))

    def translate_lines(self, lines: Sequence[str], beam: int = 1) -> list[str]:
        """One line out for each line in; a blank line stays blank."""
        with torch.no_grad():
            return translating.translate_lines(self._seq2seq(), lines, beam)

    def word_vectors(self) -> tuple[list[str], np.ndarray]:
        """The words that can be neighbours, and their vectors: [words, width]."""
        vectors = finite(embeddings.entry_vectors(self._model))
        return list(self._model.lexicon.entries.words), vectors.cpu().numpy()

    def _answer(self, query: Query, step: int | None) -> Answer:
        model = self._model
        match query:
            case queries.FillMask(text, top, track):
                return masks.fill_mask(self._masked_lm(), _clean(text), top, _as_typed(track))
            case queries.Surprise(text):
                return masks.surprises(self._masked_lm(), _clean(text))
            case queries.Translate(text, beam, reference):
                reference = _clean(reference or "")
                return translating.translate(self._seq2seq(), _clean(text), beam, reference)
            case queries.Attend(text):
                return attend(model, _clean(text))
            case queries.Neighbors(text, top):
                return embeddings.neighbors(model, _clean(text), top)
            case queries.Pca(words, previous):
                return embeddings.word_map(model, list(map(_clean, _as_typed(words))), previous)
            case queries.ContextPca(word, sentences, previous):
                cleaned = list(map(_clean, _as_typed(sentences)))
                return context_map(self._masked_lm(), _clean(word), cleaned, previous)
            case queries.DrawExample(index):
                return model.example(index)
            case queries.ShowBatch(rows):
                check_count("The number of rows", rows, MAX_ROWS)
                return model.batch(step or 1, rows)
            case queries.Describe():
                return describe(model)
            case queries.Introduce():
                return model.info()

    def _masked_lm(self) -> MaskedLM:
        if isinstance(self._model, Seq2Seq):
            raise UserError("This model translates, and fills no masks. Use `translate`.")
        return self._model

    def _seq2seq(self) -> Seq2Seq:
        if isinstance(self._model, MaskedLM):
            raise UserError("This model fills masks, and does not translate. Use `fill-mask`.")
        return self._model


def answerer_for(task: AnyTask, model: nn.Module) -> Answerer:
    if isinstance(task, MaskedLMTask) and isinstance(model, Bert):
        return Answerer(RunMaskedLM(task, model))
    if isinstance(task, Copy) and isinstance(model, EncoderDecoder):
        return Answerer(RunSeq2Seq(task, model))
    raise TypeError(f"no probes for {type(model).__name__} in {type(task).__name__}")


def _clean(text: str) -> str:
    check_size(len(text), "characters", MAX_CHARACTERS)
    return normalize(text, lowercase=False)


def _as_typed(texts: Sequence[str]) -> Sequence[str]:
    check_size(sum(map(len, texts)), "characters", MAX_CHARACTERS)
    return texts

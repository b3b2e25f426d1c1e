"""Guess the next token of running text. Every loss is in nats per character."""

import math
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from tx_tui.corpora.spec import Progress
from tx_tui.engine.backbones.base import Frame, Ids
from tx_tui.engine.models.output import IGNORED
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.tasks.causal_lm.examples import StreamExamples
from tx_tui.engine.tasks.causal_lm.windows import (
    Stream,
    Windows,
    held_out_starts,
    training_starts,
)
from tx_tui.engine.tasks.task import CardText, Evaluation, Task, log_frequencies, on_device

_EVALUATION_TOKENS = 1024
_SAMPLE_TOKENS = 2048
_USAGE = """\
from transformers import pipeline

write = pipeline("text-generation", model="PATH/TO/THIS/FOLDER")
print(write("A few words", max_new_tokens=40)[0]["generated_text"])"""


class CausalLMTask(Task[Windows]):
    charted = ("loss", "top1")
    card = CardText(
        "text-generation",
        "A causal language model",
        _USAGE,
        "tokens",
        "Loss is in nats per character.",
    )

    def batch(self, step: int) -> Windows:
        config, stream = self.config, self.stream("train")
        length = min(config.model.context, len(stream) - 1)
        starts = training_starts(len(stream), length, config.train.batch_size, config.seed, step)
        return Windows.at(stream, starts, length, self.characters)

    @property
    def steps_per_epoch(self) -> float:
        tokens = self.config.train.batch_size * self.config.model.context
        return max(1, len(self.stream("train")) / tokens)

    def collate(self, batch: Windows) -> Sequence[Ids]:
        before = self.backbone.frame.before  # a text that goes on has no end
        ids = Frame(before).around(batch.ids, np.full(batch.rows, batch.ids.shape[1]), 0)
        targets = np.pad(batch.targets, [(0, 0), (len(before), 0)], constant_values=IGNORED)
        return ids, targets

    def loss(self, model: nn.Module, tensors: Sequence[Tensor]) -> Tensor:
        ids, targets = tensors
        return self.backbone.loss(model, [ids], None, targets.flatten(), self.smoothing(model))

    def score_split(
        self, model: nn.Module, split: str, limit: int | None, beam: int, progress: Progress
    ) -> Evaluation:
        windows = self._held_out(split, limit)
        loss, hits = 0.0, 0
        size = max(1, _EVALUATION_TOKENS // windows.ids.shape[1])
        for start in range(0, windows.rows, size):
            progress("Validating", start, windows.rows)
            part = windows.take(np.arange(start, min(start + size, windows.rows)))
            ids, targets = on_device(model, *self.collate(part))
            scores, targets = self.backbone.logits(model, [ids], None).float(), targets.flatten()
            loss += functional.cross_entropy(scores, targets, reduction="sum").item()
            hits += int((scores.argmax(dim=1) == targets).sum())
        characters, tokens = max(1, windows.predictions), max(1, windows.tokens)
        found = {"loss": loss / characters, "top1": hits / tokens}
        if words := len(self.corpus.texts(split).written):
            found["bits_per_word"] = loss / words / math.log(2)
        return Evaluation(found, windows.tokens)

    def sample_loss(self, model: nn.Module) -> float:
        return self.evaluate(model, "val", self.sample_size(_SAMPLE_TOKENS)).scores["loss"]

    def frequency_loss(self) -> float:
        windows = self._held_out("val", self.config.train.validation_size)
        frequencies = log_frequencies(self.stream("train"), self.tokenizer.output_size)
        total = -frequencies[windows.targets[windows.targets != IGNORED]].sum()
        return float(total / max(1, windows.predictions))

    def answerer(self, model: nn.Module) -> Answerer:
        adapter = self.backbone.causal_lm(model)
        examples = StreamExamples(self.tokenizer, adapter.lexicon, self.stream("val"), self.batch)
        return Answerer(adapter, examples, partial(self.sample_loss, model))

    def stream(self, split: str) -> Stream:
        return self.corpus.texts(split).words.ids

    @cached_property
    def characters(self) -> Ids:
        """The number of characters that each token spells."""
        return self.backbone.token_characters()

    def _held_out(self, split: str, limit: int | None) -> Windows:
        stream, length = self.stream(split), self.config.model.context
        starts = held_out_starts(len(stream), length, limit)
        return Windows.at(stream, starts, length, self.characters)

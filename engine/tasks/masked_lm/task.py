"""Guess hidden words of running text."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tx_tui.corpora.spec import Progress, no_progress
from tx_tui.corpora.tokenization.corpus import Sequences
from tx_tui.engine.config.schedule import mask_rate
from tx_tui.engine.models.bert import Bert, ModernBert
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.tasks.masked_lm.adapter import RunMaskedLM
from tx_tui.engine.tasks.masked_lm.examples import TextExamples
from tx_tui.engine.tasks.masked_lm.masking import MaskAction, MaskedWindows, draw_actions, lay_out
from tx_tui.engine.tasks.task import (
    CardText,
    Evaluation,
    Ids,
    Task,
    in_few_sizes,
    log_frequencies,
    on_device,
)

_PASSES = 7  # each held-out word is masked in one of them, so 14% are hidden at a time
_EVALUATION_TOKENS = 4096
_USAGE = """\
from transformers import pipeline

fill_mask = pipeline("fill-mask", model="PATH/TO/THIS/FOLDER")
print(fill_mask("a few words with one [MASK] among them"))"""


class MaskedLMTask(Task[Bert, MaskedWindows]):
    charted = ("loss", "top1", "top5")
    card = CardText(
        "fill-mask",
        "A masked language model",
        _USAGE,
        "masked words",
        "The pipeline can offer special tokens and word pieces, which tx-tui hides.",
    )

    def new_model(self) -> Bert:
        model = super().new_model()
        if isinstance(model, ModernBert):
            # Knowing the frequencies from the start saves the steps that would learn them.
            model.output.bias.data.copy_(torch.from_numpy(self._log_frequencies))
        return model

    def batch(self, step: int) -> MaskedWindows:
        train, split = self.config.train, self.corpus.texts("train")
        random = np.random.default_rng([self.config.seed, step])
        rows, width = train.batch_size, min(self.config.model.context, len(split.words))
        last_start = len(split.words) - width
        focused = random.random(rows) < train.focus
        starts = random.integers(focused * min(split.focus_start, last_start), last_start + 1)
        cuts = random.integers(1, max(1, width // 2) + 1, rows)
        return lay_out(
            split.words,
            words=starts[:, None] + np.arange(width),
            actions=draw_actions(random, (rows, width), mask_rate(train, step)),
            replacements=random.integers(len(self.special), self.tokenizer.size, (rows, width)),
            lengths=width - cuts * (random.random(rows) < train.pad_rate),
            special=self.special,
        )

    @property
    def steps_per_epoch(self) -> float:
        tokens = len(self.corpus.texts("train").words.ids)
        return max(1, tokens / (self.config.train.batch_size * self.config.model.context))

    def collate(self, batch: MaskedWindows) -> Sequence[Ids]:
        chosen = batch.chosen
        return batch.ids, *in_few_sizes(chosen, batch.truth.take(chosen))

    def loss(self, model: Bert, tensors: Sequence[Tensor]) -> Tensor:
        ids, wanted, targets = tensors
        return model.loss(ids, wanted, targets, self.config.train.label_smoothing)

    def evaluate(
        self,
        model: Bert,
        split: str = "val",
        limit: int | None = None,
        beam: int = 1,
        progress: Progress = no_progress,
    ) -> Evaluation:
        text = self.corpus.texts(split).words
        windows = self._held_out(text, limit)
        (whole_words,) = on_device(model, self.whole_word_ids)
        loss, top1, top5 = 0.0, 0, 0
        size = max(1, _EVALUATION_TOKENS // windows.ids.shape[1])
        for start in range(0, windows.rows, size):
            progress("Validating", start, windows.rows)
            part = windows.take(np.arange(start, min(start + size, windows.rows)))
            chosen, words = part.chosen, part.words.take(part.chosen)
            # Only a whole word can be a hit, so one in pieces, or unknown, is always a miss.
            is_whole = (text.offsets[words + 1] - text.offsets[words] == 1).astype(np.int64)
            ids, wanted, targets, whole = on_device(
                model, part.ids, chosen, self._targets(part), is_whole
            )
            scores = model(ids, wanted).float()
            loss += functional.cross_entropy(scores, targets, reduction="sum").item()
            guesses = whole_words[scores[:, whole_words].topk(min(5, len(whole_words))).indices]
            hits = (guesses == targets[:, None]) * whole[:, None]
            top1 += int(hits[:, :1].sum())
            top5 += int(hits.sum())
        count = windows.predictions
        return Evaluation({"loss": loss / count, "top1": top1 / count, "top5": top5 / count}, count)

    def frequency_loss(self) -> float:
        windows = self._held_out(self.corpus.texts("val").words, self.config.train.validation_size)
        return float(-self._log_frequencies[self._targets(windows)].mean())

    def answerer(self, model: Bert) -> Answerer:
        adapter = RunMaskedLM(model, self.tokenizer, self.config.model.context, self.whole_word_ids)
        return Answerer(adapter, TextExamples(adapter, self.corpus, self.batch))

    @cached_property
    def whole_word_ids(self) -> Ids:
        """The tokens that can fill a mask."""
        ids = np.array(self.tokenizer.whole_word_ids(), np.int64)
        return ids[ids < self.tokenizer.output_size]

    @cached_property
    def _log_frequencies(self) -> np.ndarray:
        text = self.corpus.texts("train").words
        return log_frequencies(text.ids[text.offsets[1:] - 1], self.tokenizer.output_size)

    def _targets(self, windows: MaskedWindows) -> Ids:
        truth = windows.truth.take(windows.chosen)
        return np.where(truth < self.tokenizer.output_size, truth, self.special.unk)

    def _held_out(self, text: Sequences, limit: int | None) -> MaskedWindows:
        """Windows that mask each word once, or a fixed sample of them with about `limit` masks."""
        width = self.config.model.context
        random = np.random.default_rng(0)
        turn = random.integers(_PASSES, size=len(text))
        sizes = np.minimum(text.lengths, width)
        windows = []  # first word, tokens, pass
        for index in range(_PASSES):
            ends = np.append(0, np.where(turn == index, 1, sizes).cumsum())
            first = 0
            while first < len(text):
                following = int(np.searchsorted(ends, ends[first] + width, "right")) - 1
                if index in turn[first:following]:
                    windows.append((first, ends[following] - ends[first], index))
                first = following
        share = min(1, (limit or len(text)) / len(text))
        sample = random.permutation(windows)[: max(1, round(share * len(windows)))]
        firsts, lengths, passes = sample.T
        words = np.minimum(firsts[:, None] + np.arange(width), len(text) - 1)
        actions = np.where(turn[words] == passes[:, None], MaskAction.MASKED, MaskAction.PLAIN)
        return lay_out(
            text, words, actions, replacements=words, lengths=lengths, special=self.special
        )

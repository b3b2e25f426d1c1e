"""Guess hidden words of running text."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tx_tui.corpora.spec import Progress
from tx_tui.corpora.tokenization.corpus import Corpus, TextSplit
from tx_tui.engine.config.schedule import mask_rate
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.models.bert import Bert, ModernBert
from tx_tui.engine.models.output import IGNORED
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.tasks.masked_lm.adapter import RunMaskedLM
from tx_tui.engine.tasks.masked_lm.bits import bits_per_word
from tx_tui.engine.tasks.masked_lm.epochs import Epochs, Lots
from tx_tui.engine.tasks.masked_lm.examples import TextExamples
from tx_tui.engine.tasks.masked_lm.masking import (
    MaskAction,
    MaskedWindows,
    actions_by_lot,
    draw_spelling,
    lay_out,
)
from tx_tui.engine.tasks.masked_lm.scoring import held_out_windows, known_targets, score_windows
from tx_tui.engine.tasks.task import (
    CardText,
    Collated,
    Evaluation,
    Ids,
    Task,
    in_few_sizes,
    log_frequencies,
    round_up,
)

_SAMPLE_MASKS = 400
_USAGE = """\
from transformers import pipeline

fill_mask = pipeline("fill-mask", model="PATH/TO/THIS/FOLDER")
print(fill_mask("a few words with one [MASK] among them"))"""

_SPELLING = (
    "It spells a hidden word piece by piece. A token that ends in `</w>` finishes the word. After "
    "any other, put that token's id before the mask and ask again; the word's probability is the "
    "product over its pieces. The pipeline takes only the first step, so it can offer the "
    "beginning of a word. `tx-tui fill-mask` on this folder offers whole words."
)


class MaskedLMTask(Task[Bert, MaskedWindows]):
    charted = ("loss", "top1", "top5")
    card = CardText(
        "fill-mask",
        "A masked language model",
        _USAGE,
        "masked words",
        "The pipeline can offer special tokens and word pieces, which tx-tui hides.",
    )

    def __init__(self, config: RunConfig, corpus: Corpus) -> None:
        super().__init__(config, corpus)
        if self.tokenizer.marks_ends:
            self.card = self.card._replace(caveat=_SPELLING)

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
        lots = random.random((rows, width))
        if train.even_masks:
            starts, lots = self._even_windows(step)
        words = starts[:, None] + np.arange(width)
        actions = actions_by_lot(lots, mask_rate(train, step))
        replacements = random.integers(len(self.special), self.tokenizer.size, (rows, width))
        lengths = width - cuts * (random.random(rows) < train.pad_rate)
        spelling = None
        if self.tokenizer.marks_ends:
            offsets = split.words.offsets
            spelling = draw_spelling(random, offsets[words + 1] - offsets[words], train.begun_rate)
            actions[actions > MaskAction.MASKED] = MaskAction.MASKED
        _, stops = split.unbroken(starts)
        actions[words >= stops[:, None]] = MaskAction.PADDING  # no window reads across a gap
        return lay_out(split.words, words, actions, replacements, lengths, self.special, spelling)

    @property
    def steps_per_epoch(self) -> float:
        tokens = len(self.corpus.texts("train").words.ids)
        return max(1, tokens / (self.config.train.batch_size * self.config.model.context))

    def collate(self, batch: MaskedWindows) -> Collated:
        chosen = batch.chosen
        wanted, targets = in_few_sizes(chosen, batch.truth.take(chosen))
        return batch.ids, wanted, targets, batch.weights.take(wanted)

    def collate_for_graph(self, batch: MaskedWindows) -> Collated:
        ids, wanted, targets, _ = self.collate(batch)
        padding = 0, round_up(len(wanted)) - len(wanted)
        wanted, targets = np.pad(wanted, padding), np.pad(targets, padding, constant_values=IGNORED)
        return ids, wanted, targets, batch.weights.take(wanted)

    def loss(self, model: Bert, tensors: Sequence[Tensor]) -> Tensor:
        ids, wanted, targets, weights = tensors
        times = weights if self.tokenizer.marks_ends else None
        return model.loss(ids, wanted, targets, self.config.train.label_smoothing, times)

    def score_split(
        self, model: Bert, split: str, limit: int | None, beam: int, progress: Progress
    ) -> Evaluation:
        text, adapter = self.corpus.texts(split), self.adapter(model)
        windows = self._held_out(text, limit)
        scores = score_windows(adapter, text.words, windows, progress)
        if text.written:
            bits = bits_per_word(adapter, self.tokenizer, text, windows, progress)
            scores["bits_per_word"] = bits
        return Evaluation(scores, windows.predictions)

    def sample_loss(self, model: Bert) -> float:
        windows = self._sample
        scores = self.adapter(model).logits(windows.ids, windows.chosen).float().cpu()
        targets = known_targets(windows, self.tokenizer.output_size, self.special.unk)
        return functional.cross_entropy(scores, torch.from_numpy(targets)).item()

    def frequency_loss(self) -> float:
        windows = self._held_out(self.corpus.texts("val"), self.config.train.validation_size)
        targets = known_targets(windows, self.tokenizer.output_size, self.special.unk)
        return float(-self._log_frequencies[targets].mean())

    def adapter(self, model: Bert) -> RunMaskedLM:
        return RunMaskedLM(model, self.tokenizer, self.config.model.context)

    def answerer(self, model: Bert) -> Answerer:
        adapter = self.adapter(model)
        examples = TextExamples(adapter, self.corpus, self.batch)
        return Answerer(adapter, examples, partial(self.sample_loss, model))

    def _even_windows(self, step: int) -> tuple[Ids, Lots]:
        """Their first words and lots. The whole text and the focus each have their own epochs."""
        train, (whole, focus) = self.config.train, self._epochs
        share = train.focus if self.corpus.texts("train").focus_start else 0
        drawn = np.array([step - 1, step]) * train.batch_size
        focused = (drawn * share).astype(int)
        starts, lots = zip(*whole.windows(*drawn - focused), *focus.windows(*focused), strict=True)
        return np.concatenate(starts), np.concatenate(lots)

    @cached_property
    def _epochs(self) -> list[Epochs]:
        split = self.corpus.texts("train")
        width = min(self.config.model.context, len(split.words))
        firsts = 0, min(split.focus_start, len(split.words) - width)
        return [Epochs(split.words, first, width, self.config.seed) for first in firsts]

    @cached_property
    def _sample(self) -> MaskedWindows:
        return self._held_out(self.corpus.texts("val"), _SAMPLE_MASKS)

    @cached_property
    def _log_frequencies(self) -> np.ndarray:
        """Of what a mask that hides a whole word is asked for."""
        text = self.corpus.texts("train").words
        asked = text.offsets[:-1] if self.tokenizer.marks_ends else text.offsets[1:] - 1
        return log_frequencies(text.ids[asked], self.tokenizer.output_size)

    def _held_out(self, text: TextSplit, limit: int | None) -> MaskedWindows:
        width, spells = self.config.model.context, self.tokenizer.marks_ends
        return held_out_windows(text, width, limit, self.special, spells)

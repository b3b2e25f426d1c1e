"""Guess hidden words of running text."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tx_tui.corpora.spec import Progress
from tx_tui.corpora.tokenization.corpus import Corpus, TextSplit
from tx_tui.engine.backbones.base import Ids
from tx_tui.engine.config.schedule import mask_rate
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.models.bert import ModernBert
from tx_tui.engine.models.output import IGNORED
from tx_tui.engine.probes.adapters.base import MaskedLM
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.tasks.masked_lm.bits import bits_per_word
from tx_tui.engine.tasks.masked_lm.epochs import Lots, MaskingEpochs
from tx_tui.engine.tasks.masked_lm.examples import TextExamples
from tx_tui.engine.tasks.masked_lm.masking import (
    MaskAction,
    MaskedWindows,
    actions_by_lot,
    draw_spelling,
    lay_out,
    mask_each_piece,
)
from tx_tui.engine.tasks.masked_lm.scoring import (
    first_guesses,
    held_out_windows,
    known_targets,
    word_ranks,
)
from tx_tui.engine.tasks.task import (
    CardText,
    Collated,
    Evaluation,
    Task,
    in_few_sizes,
    log_frequencies,
    on_device,
    round_up,
)

_SAMPLE_MASKS = 400
_EVALUATION_TOKENS = 4096
_USAGE = """\
from transformers import pipeline

fill_mask = pipeline("fill-mask", model="PATH/TO/THIS/FOLDER")
print(fill_mask(f"a few words with one {fill_mask.tokenizer.mask_token} among them"))"""

_SPELLING = (
    "It spells a hidden word piece by piece. A token that ends in `</w>` finishes the word. After "
    "any other, put that token's id before the mask and ask again; the word's probability is the "
    "product over its pieces. The pipeline takes only the first step, so it can offer the "
    "beginning of a word. `tx-tui fill-mask` on this folder offers whole words."
)


class MaskedLMTask(Task[MaskedWindows]):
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
        # One of our own exports goes on spelling its words.
        self._masks_each_piece = self.backbone.is_pretrained and not self.tokenizer.marks_ends
        if self.tokenizer.marks_ends:
            self.card = self.card._replace(caveat=_SPELLING)

    def new_model(self) -> Any:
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
        windows = lay_out(
            split.words, words, actions, replacements, lengths, self.special, spelling
        )
        return self._as_trained(windows, split)

    @property
    def steps_per_epoch(self) -> float:
        tokens = len(self.corpus.texts("train").words.ids)
        return max(1, tokens / (self.config.train.batch_size * self.config.model.context))

    def collate(self, batch: MaskedWindows) -> Collated:
        ids, chosen = self._framed(batch)
        wanted, targets = in_few_sizes(chosen, batch.truth.take(batch.chosen))
        weights = np.pad(batch.weights.take(batch.chosen), (0, len(wanted) - len(chosen)))
        return ids, wanted, targets, weights

    def collate_for_graph(self, batch: MaskedWindows) -> Collated:
        ids, wanted, targets, weights = self.collate(batch)
        padding = 0, round_up(len(wanted)) - len(wanted)
        wanted, targets = np.pad(wanted, padding), np.pad(targets, padding, constant_values=IGNORED)
        return ids, wanted, targets, np.pad(weights, padding)

    def loss(self, model: nn.Module, tensors: Sequence[Tensor]) -> Tensor:
        ids, wanted, targets, weights = tensors
        times = weights if self.tokenizer.marks_ends else None
        return self.backbone.loss(model, [ids], wanted, targets, self.smoothing(model), times)

    @torch.no_grad()
    def score_split(
        self, model: nn.Module, split: str, limit: int | None, beam: int, progress: Progress
    ) -> Evaluation:
        """Scores a split. The loss is for each mask, and a hit is a whole word of any length."""
        text, adapter, unknown = self.corpus.texts(split), self.adapter(model), self.special.unk
        adapter.opening_speller = adapter.speller  # a window begins in the middle of a text
        windows = self._held_out(text, limit)
        loss, masks, ranks = 0.0, 0, []
        size = max(1, self.sample_size(_EVALUATION_TOKENS) // windows.ids.shape[1])
        for start in range(0, windows.rows, size):
            progress("Validating", start, windows.rows)
            part = windows.take(np.arange(start, min(start + size, windows.rows)))
            logits = self._logits(model, part)
            log_probs, guessed = first_guesses(adapter, text.words, part, logits, unknown)
            trained = self._as_trained(part, text)
            loss += -guessed.sum().item() if trained is part else self._summed_loss(model, trained)
            masks += trained.predictions
            if guessed.isfinite().all():
                ranks += word_ranks(adapter, text.words, part, log_probs, guessed, unknown).tolist()
        scores = {"loss": loss / max(1, masks)}
        scores |= {f"top{k}": sum(rank < k for rank in ranks) / windows.predictions for k in (1, 5)}
        if text.written:
            bits = bits_per_word(adapter, self.tokenizer, text, windows, progress)
            scores["bits_per_word"] = bits
        return Evaluation(scores, windows.predictions)

    def sample_loss(self, model: nn.Module) -> float:
        return self._summed_loss(model, self._sample) / max(1, self._sample.predictions)

    def frequency_loss(self) -> float:
        text = self.corpus.texts("val")
        windows = self._as_trained(self._held_out(text, self.config.train.validation_size), text)
        targets = known_targets(windows, self.tokenizer.output_size, self.special.unk)
        return float(-self._log_frequencies[targets].mean())

    def adapter(self, model: nn.Module) -> MaskedLM:
        return self.backbone.masked_lm(model)

    def answerer(self, model: nn.Module) -> Answerer:
        adapter = self.adapter(model)
        # A pretrained model can spell our Latin sample, whatever its own text is.
        examples = TextExamples(adapter, self.corpus, self.batch, not self.backbone.is_pretrained)
        return Answerer(adapter, examples, partial(self.sample_loss, model))

    def _even_windows(self, step: int) -> tuple[Ids, Lots]:
        """Returns the first words and the lots of a step's windows.

        The focus has its own epochs.
        """
        train, (whole, focus) = self.config.train, self._epochs
        share = train.focus if self.corpus.texts("train").focus_start else 0
        drawn = np.array([step - 1, step]) * train.batch_size
        focused = (drawn * share).astype(int)
        starts, lots = zip(*whole.windows(*drawn - focused), *focus.windows(*focused), strict=True)
        return np.concatenate(starts), np.concatenate(lots)

    @cached_property
    def _epochs(self) -> list[MaskingEpochs]:
        split = self.corpus.texts("train")
        width = min(self.config.model.context, len(split.words))
        firsts = 0, min(split.focus_start, len(split.words) - width)
        return [MaskingEpochs(split.words, first, width, self.config.seed) for first in firsts]

    @cached_property
    def _sample(self) -> MaskedWindows:
        text = self.corpus.texts("val")
        return self._as_trained(self._held_out(text, self.sample_size(_SAMPLE_MASKS)), text)

    @cached_property
    def _log_frequencies(self) -> np.ndarray:
        """The log frequency of each token, as the answer to a mask."""
        text = self.corpus.texts("train").words
        asked = text.offsets[:-1] if self.tokenizer.marks_ends else text.offsets[1:] - 1
        answers = text.ids if self._masks_each_piece else text.ids[asked]
        return log_frequencies(answers, self.tokenizer.output_size)

    def _as_trained(self, windows: MaskedWindows, text: TextSplit) -> MaskedWindows:
        if self._masks_each_piece:
            return mask_each_piece(windows, text.words, self.special.pad)
        return windows

    def _framed(self, windows: MaskedWindows) -> tuple[Ids, Ids]:
        """Returns the rows as the model reads them, and where the chosen positions are in those."""
        frame = self.backbone.frame
        ids = frame.around(windows.ids, windows.lengths, self.special.pad)
        row, place = np.divmod(windows.chosen, windows.ids.shape[1])
        return ids, row * ids.shape[1] + len(frame.before) + place

    def _logits(self, model: nn.Module, windows: MaskedWindows) -> Tensor:
        ids, wanted = on_device(model, *self._framed(windows))
        return self.backbone.logits(model, [ids], wanted)

    def _summed_loss(self, model: nn.Module, windows: MaskedWindows) -> float:
        targets = known_targets(windows, self.tokenizer.output_size, self.special.unk)
        scores = self._logits(model, windows).float().cpu()
        return functional.cross_entropy(scores, torch.from_numpy(targets), reduction="sum").item()

    def _held_out(self, text: TextSplit, limit: int | None) -> MaskedWindows:
        width, spells = self.config.model.context, self.tokenizer.marks_ends
        return held_out_windows(text, width, limit, self.special, spells)

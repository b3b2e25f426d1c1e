"""A pretrained masked language model goes on as it was trained: with a mask for each piece."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tx_tui.corpora.spec import Progress
from tx_tui.corpora.tokenization.corpus import Sequences
from tx_tui.engine.probes.adapters.examples import DefaultInputs
from tx_tui.engine.probes.adapters.pretrained.examples import words_to_plot
from tx_tui.engine.probes.adapters.pretrained.masked_lm import PretrainedMaskedLM
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.tasks.masked_lm.bits import bits_per_word
from tx_tui.engine.tasks.masked_lm.examples import TextExamples
from tx_tui.engine.tasks.masked_lm.masking import MaskAction, MaskedWindows
from tx_tui.engine.tasks.masked_lm.scoring import word_ranks
from tx_tui.engine.tasks.masked_lm.task import MaskedLMTask
from tx_tui.engine.tasks.pretrained.task import FineTuning, padded
from tx_tui.engine.tasks.task import Evaluation, Ids, in_few_sizes, log_frequencies

_EVALUATION_ROWS = 16
_SAMPLE_MASKS = 30


class _Examples(TextExamples):
    def default_inputs(self) -> DefaultInputs:
        """The model can spell any sample, so only the run's own text shows what it learns."""
        example, words = self.example(0), words_to_plot(self._lexicon)
        return DefaultInputs(example.text, example.truth, words[0], words)


class FineTunedMaskedLM(FineTuning, MaskedLMTask):
    """`loss` is for each hidden piece. `top1` and `top5` are of whole words of unknown length."""

    card = MaskedLMTask.card._replace(
        usage=MaskedLMTask.card.usage.replace(
            '"a few words with one [MASK]',
            'f"a few words with one {fill_mask.tokenizer.mask_token}',
        )
    )

    def batch(self, step: int) -> MaskedWindows:
        return self._by_pieces(MaskedLMTask.batch(self, step), self.corpus.texts("train").words)

    def collate(self, batch: MaskedWindows) -> Sequence[Ids]:
        before, after = self.pretrained.before, self.pretrained.after
        rows = [[*before, *row, *after] for row in _unpadded(batch)]
        ids, real = padded(rows, self.special.pad), padded([[1] * len(row) for row in rows], 0)
        row, place = np.divmod(batch.chosen, batch.ids.shape[1])
        wanted = row * ids.shape[1] + place + len(before)
        return ids, real, *in_few_sizes(wanted, batch.truth.take(batch.chosen))

    def logits(self, model: Any, tensors: Sequence[Tensor]) -> Tensor:
        ids, real, wanted, _ = tensors

        def keep_wanted(_module: object, _inputs: object, output: Any) -> None:
            output.last_hidden_state = output[0].flatten(0, 1)[None, wanted]

        with model.base_model.register_forward_hook(keep_wanted):
            logits: Tensor = model(ids, attention_mask=real).logits
        return logits

    @torch.no_grad()
    def score_split(
        self, model: Any, split: str, limit: int | None, beam: int, progress: Progress
    ) -> Evaluation:
        text, adapter = self.corpus.texts(split), self.adapter(model)
        adapter.opening_speller = adapter.speller  # a window begins in the middle of a text
        windows = self._held_out(text, limit)
        loss, pieces, ranks = 0.0, 0, []
        for start in range(0, windows.rows, _EVALUATION_ROWS):
            progress("Validating", start, windows.rows)
            part = windows.take(np.arange(start, min(start + _EVALUATION_ROWS, windows.rows)))
            spelled = self._by_pieces(part, text.words)
            loss += self.batch_loss(model, spelled).item()
            pieces += spelled.predictions
            ranks += _ranks(adapter, text.words, part) if np.isfinite(loss) else []
        scores = {"loss": loss / max(1, pieces)}
        scores |= {f"top{k}": sum(rank < k for rank in ranks) / windows.predictions for k in (1, 5)}
        if text.written:
            bits = bits_per_word(adapter, self.tokenizer, text, windows, progress)
            scores["bits_per_word"] = bits
        return Evaluation(scores, windows.predictions)

    def sample_loss(self, model: Any) -> float:
        windows = self._validation_pieces(_SAMPLE_MASKS)
        return self.batch_loss(model, windows).item() / max(1, windows.predictions)

    def frequency_loss(self) -> float:
        windows = self._validation_pieces(self.config.train.validation_size)
        frequencies = log_frequencies(self.corpus.texts("train").words.ids, self.tokenizer.size)
        return float(-frequencies[windows.truth.take(windows.chosen)].mean())

    def adapter(self, model: Any) -> Any:
        adapter: Any = PretrainedMaskedLM(model, self.blueprint.tokenizer)
        adapter.special = self.special
        return adapter

    def answerer(self, model: Any) -> Answerer:
        adapter = self.adapter(model)
        examples = _Examples(adapter, self.corpus, self.batch)
        return Answerer(adapter, examples, partial(self.sample_loss, model))

    def _validation_pieces(self, limit: int) -> MaskedWindows:
        text = self.corpus.texts("val")
        return self._by_pieces(self._held_out(text, limit), text.words)

    def _by_pieces(self, windows: MaskedWindows, text: Sequences) -> MaskedWindows:
        """Each hidden word at its true length. One of our exports goes on spelling its words."""
        if self.tokenizer.marks_ends:
            return windows
        ids, words, truth = np.full((3, *windows.ids.shape), self.special.pad)
        actions, width = np.full_like(ids, MaskAction.PADDING), ids.shape[1]
        for row, seen in enumerate(_unpadded(windows)):
            own, firsts = np.unique(windows.words[row, : len(seen)], return_index=True)
            done = np.maximum.reduceat(windows.actions[row, : len(seen)], firsts)
            sizes = text.offsets[own + 1] - text.offsets[own]
            word = np.repeat(np.arange(len(own)), sizes)[:width]
            place = row, slice(len(word))
            truth[place] = text.ids[text.offsets[own[0]] :][: len(word)]
            actions[place], words[place] = done[word], own[word]
            hidden = np.isin(done[word], [MaskAction.MASKED, MaskAction.REPLACED])
            ids[place] = np.where(hidden, np.take(seen, firsts[word]), truth[place])
        return MaskedWindows(ids, actions, words, truth, np.ones_like(ids, np.float32))


def _unpadded(windows: MaskedWindows) -> list[list[int]]:
    real = windows.actions != MaskAction.PADDING
    return [ids[kept].tolist() for ids, kept in zip(windows.ids, real, strict=True)]


def _ranks(adapter: Any, text: Sequences, windows: MaskedWindows) -> list[int]:
    """Of the true words, each behind a single mask."""
    speller, chosen = adapter.speller, windows.chosen
    places = [divmod(at, windows.ids.shape[1]) for at in chosen.tolist()]
    logits = adapter.scores(_unpadded(windows), places).float().cpu()
    log_probs = torch.stack([speller.log_probs(each) for each in logits])
    firsts = [speller.steps(text[word].tolist())[0][1] for word in windows.words.take(chosen)]
    guessed = log_probs[torch.arange(len(firsts)), firsts]
    ranks: list[int] = word_ranks(adapter, text, windows, log_probs, guessed).tolist()
    return ranks

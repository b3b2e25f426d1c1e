"""Write one sequence from another: translation, and the copy task."""

from functools import cached_property

import numpy as np
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from torch import Tensor

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.spec import Progress, no_progress
from tx_tui.corpora.tokenization.corpus import PairSplit
from tx_tui.corpora.tokenization.tokenizer import EOS, PAD, UNK
from tx_tui.corpora.tokenization.words import is_unspaced, normalize
from tx_tui.engine.models.decoding import beam_search
from tx_tui.engine.models.encoder_decoder import EncoderDecoder
from tx_tui.engine.tasks.seq2seq.batches import Epochs, Pairs
from tx_tui.engine.tasks.task import Evaluation, Ids, Task, in_few_sizes, log_frequencies, on_device

_EVALUATION_PAIRS = 256


class Copy(Task[EncoderDecoder, Pairs]):
    """Scored by the share of sequences that come out without a mistake."""

    charted: tuple[str, ...] = ("loss", "exact")

    def new_model(self) -> EncoderDecoder:
        splits = [self.corpus.pairs(name) for name in self.corpus.summary.splits]
        longest = max(side.lengths.max() for each in splits for side in (each.source, each.target))
        if longest >= self.config.model.context:
            raise UserError(
                f"The longest sentence has {longest} tokens, more than the model can read. "
                f"Set model.context to at least {longest + 1}."
            )
        return EncoderDecoder(self.config.model, self.tokenizer.size, self.tokenizer.output_size)

    def batch(self, step: int) -> Pairs:
        return Pairs.of(self.corpus.pairs("train"), self._epochs.indices(step))

    @property
    def steps_per_epoch(self) -> float:
        return self._epochs.steps_per_epoch

    def loss(self, model: EncoderDecoder, batch: Pairs) -> Tensor:
        return self._loss(model, batch, self.config.train.label_smoothing)

    def evaluate(
        self,
        model: EncoderDecoder,
        split: str = "val",
        limit: int | None = None,
        beam: int = 1,
        progress: Progress = no_progress,
    ) -> Evaluation:
        pairs = self.corpus.pairs(split)
        indices = _sample(pairs, limit)
        loss, tokens = 0.0, 0
        written: list[str] = []
        for start in range(0, len(indices), _EVALUATION_PAIRS):
            progress("Validating", start, len(indices))
            part = indices[start : start + _EVALUATION_PAIRS]
            batch = self._within_outputs(Pairs.of(pairs, part))
            for rows in np.array_split(np.arange(batch.rows), min(4, batch.rows)):
                loss += self._loss(model, batch.take(rows), smoothing=0).item()
            tokens += batch.tokens
            found = beam_search(model, [pairs.source[index].tolist() for index in part], beam)
            written += (self.tokenizer.decode(best[0].ids if best else []) for best in found)

        lowercase = self.config.data.lowercase
        references = [" ".join(normalize(pairs.texts[i][1], lowercase).split()) for i in indices]
        exact = sum(map(str.__eq__, written, references)) / len(indices)
        scores, signature = self._text_scores(written, references, whole=limit is None)
        return Evaluation({"loss": loss / tokens, "exact": exact} | scores, len(indices), signature)

    def frequency_loss(self) -> float:
        train, val = self.corpus.pairs("train").target, self.corpus.pairs("val")
        frequencies = log_frequencies(
            np.append(train.ids, np.full(len(train), EOS)), self.tokenizer.output_size
        )
        batch = Pairs.of(val, _sample(val, self.config.train.validation_size))
        targets = self._within_outputs(batch).target
        return float(-frequencies[targets[targets != PAD]].mean())

    def _text_scores(
        self, written: list[str], references: list[str], whole: bool
    ) -> tuple[dict[str, float], str]:
        return {}, ""

    @cached_property
    def _epochs(self) -> Epochs:
        train = self.config.train
        split = self.corpus.pairs("train")
        return Epochs(split, self.config.seed, train.batch_size, train.batch_tokens)

    def _within_outputs(self, batch: Pairs) -> Pairs:
        """A held-out target can have a token that no training target has."""
        known = batch.target < self.tokenizer.output_size
        return Pairs(batch.source, np.where(known, batch.target, UNK))

    def _loss(self, model: EncoderDecoder, batch: Pairs, smoothing: float) -> Tensor:
        real = np.flatnonzero(batch.target != PAD)
        source, target, wanted, truth = on_device(
            model, batch.source, batch.decoder_input, *in_few_sizes(real, batch.target.take(real))
        )
        return model.loss(source, target, wanted, truth, smoothing)


class Translation(Copy):
    """Scored by BLEU and chrF as well."""

    charted = ("loss", "bleu", "exact")

    def _text_scores(
        self, written: list[str], references: list[str], whole: bool
    ) -> tuple[dict[str, float], str]:
        split = "char" if is_unspaced("".join(references)) else "13a"
        # force: sacreBLEU would log a warning when a half-trained model writes "a dog ."
        bleu = BLEU(lowercase=self.config.data.lowercase, force=True, tokenize=split)
        scores = {"bleu": bleu.corpus_score(written, [references]).score}
        if whole:  # slow, and not charted
            scores["chrf"] = CHRF().corpus_score(written, [references]).score
        return scores, str(bleu.get_signature())


def _sample(pairs: PairSplit, limit: int | None) -> Ids:
    """The same `limit` pairs every time, shortest first."""
    indices = np.random.default_rng(0).permutation(len(pairs.source))[:limit]
    return indices[np.argsort(pairs.source.lengths[indices], kind="stable")]

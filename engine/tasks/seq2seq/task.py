"""Write one sequence from another: translation, and the copy task."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from torch import Tensor, nn

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.spec import Progress
from tx_tui.corpora.tokenization.corpus import Corpus, PairSplit
from tx_tui.corpora.tokenization.words import is_unspaced, normalize
from tx_tui.engine.backbones.base import Ids
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.models.output import IGNORED
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.tasks.seq2seq.batches import Epochs, Pairs
from tx_tui.engine.tasks.seq2seq.examples import PairExamples
from tx_tui.engine.tasks.task import (
    CardText,
    Evaluation,
    Task,
    in_few_sizes,
    log_frequencies,
    round_up,
)

_EVALUATION_PAIRS = 256
_EVALUATION_PAIRS_ON_GPU = 1024  # where a token for all costs no more than a token for one
_SAMPLE_PAIRS = 64
_USAGE = """\
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("PATH/TO/THIS/FOLDER")
model = AutoModelForSeq2SeqLM.from_pretrained("PATH/TO/THIS/FOLDER")
written = model.generate(**tokenizer("a source sentence", return_tensors="pt"))
print(tokenizer.decode(written[0], skip_special_tokens=True))"""


class Seq2SeqTask(Task[Pairs]):
    card = CardText("translation", "An encoder-decoder", _USAGE, "pairs, decoded greedily")

    def __init__(self, config: RunConfig, corpus: Corpus) -> None:
        super().__init__(config, corpus)
        if instruction := self.backbone.instruction:
            self.card = self.card._replace(caveat=f"Begin each source with `{instruction} `.")

    def new_model(self) -> Any:
        splits = [self.corpus.pairs(name) for name in self.corpus.summary.splits]
        longest = max(side.lengths.max() for each in splits for side in (each.source, each.target))
        # A pretrained model's context is given without the tokens that frame every text.
        instruction = self.tokenizer.encode(self.backbone.instruction)
        needed = longest + (len(instruction) if self.backbone.is_pretrained else 1)
        if needed > self.config.model.context:
            raise UserError(
                f"The longest sentence has {longest} tokens, more than the model can read. "
                + (
                    "Break up the long ones."
                    if self.config.init_from
                    else f"Set model.context to at least {needed}."
                )
            )
        return super().new_model()

    def batch(self, step: int) -> Pairs:
        return Pairs.of(self.corpus.pairs("train"), self._epochs.indices(step), self.backbone)

    @property
    def steps_per_epoch(self) -> float:
        return self._epochs.steps_per_epoch

    def collate(self, batch: Pairs) -> Sequence[Ids]:
        real = np.flatnonzero(batch.target != self.special.pad)
        return batch.source, batch.decoder_input, *in_few_sizes(real, batch.target.take(real))

    def collate_for_graph(self, batch: Pairs) -> Sequence[Ids]:
        """Pads both sides to one of a few lengths. Every position is scored."""
        longest = max(batch.source.shape[1], batch.target.shape[1])
        length = min(round_up(longest + -longest % 8), self.config.model.context)
        batch = batch.padded_to(round_up(batch.rows), length)
        truth = np.where(batch.target == self.special.pad, IGNORED, batch.target).ravel()
        return batch.source, batch.decoder_input, np.arange(len(truth)), truth

    def loss(self, model: nn.Module, tensors: Sequence[Tensor]) -> Tensor:
        source, target, wanted, truth = tensors
        return self.backbone.loss(model, [source, target], wanted, truth, self.smoothing(model))

    def score_split(
        self, model: nn.Module, split: str, limit: int | None, beam: int, progress: Progress
    ) -> Evaluation:
        pairs, adapter = self.corpus.pairs(split), self.backbone.seq2seq(model)
        indices = sample_pairs(pairs, limit)
        loss, tokens = 0.0, 0
        instruction = adapter.encode(self.backbone.instruction)
        written: list[str] = []
        on_gpu = next(model.parameters()).is_cuda
        size = self.sample_size(_EVALUATION_PAIRS_ON_GPU if on_gpu else _EVALUATION_PAIRS)
        for start in range(0, len(indices), size):
            progress("Validating", start, len(indices))
            part = indices[start : start + size]
            batch = self._within_outputs(Pairs.of(pairs, part, self.backbone))
            for rows in np.array_split(np.arange(batch.rows), min(4, batch.rows)):
                loss += self.batch_loss(model, batch.take(rows)).item()
            tokens += batch.tokens
            sources = [[*instruction, *pairs.source[index].tolist()] for index in part]
            found = adapter.search(sources, beam) if np.isfinite(loss) else [[]] * len(part)
            written += (adapter.decode(best[0].ids if best else []) for best in found)

        lowercase = self.config.data.lowercase
        references = [" ".join(normalize(pairs.texts[i][1], lowercase).split()) for i in indices]
        exact = sum(map(str.__eq__, written, references)) / len(indices)
        scores, signature = self._text_scores(written, references, whole=limit is None)
        return Evaluation(
            {"loss": loss / tokens, "exact": exact} | scores, len(indices), signature, beam
        )

    def sample_loss(self, model: nn.Module) -> float:
        pairs = self.corpus.pairs("val")
        indices = sample_pairs(pairs, self.sample_size(_SAMPLE_PAIRS))
        batch = self._within_outputs(Pairs.of(pairs, indices, self.backbone))
        return self.batch_loss(model, batch).item() / batch.tokens

    def frequency_loss(self) -> float:
        train, val = self.corpus.pairs("train").target, self.corpus.pairs("val")
        frequencies = log_frequencies(
            np.append(train.ids, np.full(len(train), self.special.eos)), self.tokenizer.output_size
        )
        batch = Pairs.of(val, sample_pairs(val, self.config.train.validation_size), self.backbone)
        targets = self._within_outputs(batch).target
        return float(-frequencies[targets[targets != self.special.pad]].mean())

    def answerer(self, model: nn.Module) -> Answerer:
        adapter = self.backbone.seq2seq(model)
        examples = PairExamples(adapter.lexicon, self.corpus, self.batch)
        return Answerer(adapter, examples, partial(self.sample_loss, model))

    def _text_scores(
        self, written: list[str], references: list[str], whole: bool
    ) -> tuple[dict[str, float], str]:
        return {}, ""

    @cached_property
    def _epochs(self) -> Epochs:
        train = self.config.train
        split = self.corpus.pairs("train")
        lengths = np.maximum(split.source.lengths, split.target.lengths) + 1
        return Epochs(lengths, self.config.seed, train.batch_size, train.batch_tokens)

    def _within_outputs(self, batch: Pairs) -> Pairs:
        """Replaces by `[UNK]` the tokens of held-out targets that no training target has."""
        known = batch.target < self.tokenizer.output_size
        return Pairs(batch.source, np.where(known, batch.target, self.special.unk), self.special)


class CopyTask(Seq2SeqTask):
    """The copy task, scored by the share of sequences that come out without a mistake."""

    charted = ("loss", "exact")


class TranslationTask(Seq2SeqTask):
    """Translation, scored by BLEU and chrF as well as by exact matches."""

    charted = ("loss", "bleu", "exact")

    def _text_scores(
        self, written: list[str], references: list[str], whole: bool
    ) -> tuple[dict[str, float], str]:
        split = "char" if is_unspaced("".join(references)) else "13a"
        if self.config.data.source == "multi30k-tok":  # published scores are of its own tokens
            split = "none"
        # force: sacreBLEU would log a warning when a half-trained model writes "a dog ."
        bleu = BLEU(lowercase=self.config.data.lowercase, force=True, tokenize=split)
        scores = {"bleu": bleu.corpus_score(written, [references]).score}
        if whole:  # slow, and not charted
            scores["chrf"] = CHRF().corpus_score(written, [references]).score
        return scores, str(bleu.get_signature())


def sample_pairs(pairs: PairSplit, limit: int | None) -> Ids:
    """Picks the same `limit` pairs every time, shortest first."""
    indices = np.random.default_rng(0).permutation(len(pairs.source))[:limit]
    return indices[np.argsort(pairs.source.lengths[indices], kind="stable")]

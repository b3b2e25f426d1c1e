"""Give a text its label, or each of its words a tag."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.labelled import Labelled, is_iob
from tx_tui.corpora.record_types.labelled import DOUBTS
from tx_tui.corpora.spec import Progress, no_progress
from tx_tui.corpora.summary import excerpt
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.corpora.tokenization.labelled import LabelledSplit
from tx_tui.engine.backbones.base import Ids
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.models.output import IGNORED
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.runs.events import Reference
from tx_tui.engine.tasks.label.examples import HeldOutTexts
from tx_tui.engine.tasks.label.rows import LabelledRows, padded, token_halves
from tx_tui.engine.tasks.label.scoring import label_scores
from tx_tui.engine.tasks.seq2seq.batches import Epochs
from tx_tui.engine.tasks.task import (
    CardText,
    Collated,
    Evaluation,
    Task,
    in_few_sizes,
    log_frequencies,
    round_up,
)

_SAMPLE_TEXTS = 64
_CLASSIFIER_USAGE = """\
from transformers import pipeline

classify = pipeline("text-classification", model="PATH/TO/THIS/FOLDER")
print(classify("A text to label.", truncation=True))"""
_TAGGER_USAGE = """\
from transformers import pipeline

tag = pipeline("token-classification", model="PATH/TO/THIS/FOLDER", aggregation_strategy="first")
print(tag("Some words to tag ."))"""
_CAVEAT = "The pipeline cuts a longer text short; `tx-tui label` reads all of it, in windows."
_ADAPTER_USAGE = """\
import json
from pathlib import Path

import peft
from transformers import pipeline

folder = "PATH/TO/THIS/FOLDER"
labels = json.loads(Path(folder, "labels.json").read_bytes())["labels"]
model = peft.AutoPeftModelFor{head}Classification.from_pretrained(
    folder, id2label=dict(enumerate(labels)), ignore_mismatched_sizes=True
)
label = pipeline("{pipeline}", model=model.merge_and_unload(), tokenizer=folder)
print(label("Some words to label ."))"""


def _card(pipeline: str, kind: str, usage: str, head: str) -> CardText:
    adapter_usage = _ADAPTER_USAGE.format(head=head, pipeline=pipeline)
    return CardText(pipeline, kind, usage, "texts", _CAVEAT, adapter_usage)


class LabelTask(Task[LabelledRows]):
    charted = ("loss", "accuracy", "f1")
    card = _card("text-classification", "A text classifier", _CLASSIFIER_USAGE, "Sequence")

    def __init__(self, config: RunConfig, corpus: Corpus) -> None:
        super().__init__(config, corpus)
        self.labels, self.tags_words = corpus.summary.labels, corpus.summary.tags_words
        if self.tags_words:
            self.card = _card("token-classification", "A tagger", _TAGGER_USAGE, "Token")

    def batch(self, step: int) -> LabelledRows:
        batch = self._rows.take(self._epochs.indices(step))
        if not (rate := self.config.train.split_rate) or step <= self.steps_per_epoch:
            return batch  # the first epoch shows each text as it is
        chosen = np.random.default_rng([self.config.seed, step, 1]).random(batch.tokens) < rate
        return batch.with_cuts(chosen, self._halves, self.config.model.context, self.tags_words)

    @property
    def steps_per_epoch(self) -> float:
        return self._epochs.steps_per_epoch

    def collate(self, batch: LabelledRows) -> Collated:
        return self._arrays(batch, int(batch.ids.lengths.max()))

    def collate_for_graph(self, batch: LabelledRows) -> Collated:
        width = min(round_up(max(16, int(batch.ids.lengths.max()))), self.config.model.context)
        arrays = self._arrays(batch, width)
        if not self.tags_words:
            return arrays
        ids, wanted, targets = arrays
        padding = 0, ids.size + 32 - len(wanted)
        return ids, np.pad(wanted, padding), np.pad(targets, padding, constant_values=IGNORED)

    def loss(self, model: nn.Module, tensors: Sequence[Tensor]) -> Tensor:
        ids, *wanted, targets = tensors
        places = wanted[0] if wanted else None
        return self.backbone.loss(model, [ids], places, targets, self.smoothing(model))

    @torch.no_grad()
    def score_split(
        self, model: nn.Module, split: str, limit: int | None, beam: int, progress: Progress
    ) -> Evaluation:
        """Scores a split. A label that training lacked counts as a miss, and is not in the loss."""
        data = self._split(split)
        self._check_fit(data.records)
        chosen, index = self._chosen(data, limit), {it: at for at, it in enumerate(self.labels)}
        spelled = list(map(data.spelled, chosen))
        found = self.backbone.labeller(model).probabilities(spelled, progress)
        truths = [data.records[at].labels for at in chosen]
        guesses = [[self.labels[at] for at in each.argmax(dim=1).tolist()] for each in found]
        targets = torch.tensor([index.get(label, IGNORED) for row in truths for label in row])
        known = targets != IGNORED
        losses = -torch.cat(found)[known, targets[known]].clamp_min(1e-30).log()
        scores = label_scores(truths, guesses, self.tags_words and is_iob(self.labels))
        loss = losses.sum().item() / max(1, len(losses))
        return Evaluation({"loss": loss} | scores, sum(bool(it) for row in truths for it in row))

    def sample_loss(self, model: nn.Module) -> float:
        size = self.sample_size(_SAMPLE_TEXTS)
        return self.score_split(model, "val", size, 1, no_progress).scores["loss"]

    def frequency_loss(self) -> float:
        index = {label: at for at, label in enumerate(self.labels)}
        train, val = (
            np.array([index[it] for each in records for it in each.labels if it in index], int)
            for records in (self._split("train").records, self._validated())
        )
        return float(-log_frequencies(train, len(index))[val].sum() / max(1, len(val)))

    def references(self) -> list[Reference]:
        name = "each word's commonest tag" if self.tags_words else "the commonest label"
        return [
            Reference(0, "val/loss", self.frequency_loss(), "label frequencies alone"),
            Reference(0, "val/accuracy", self.commonest_accuracy(self._validated()), name),
        ]

    def commonest_accuracy(self, records: Sequence[Labelled]) -> float:
        """Returns the accuracy of giving each word, or text, its commonest label in training."""

        def words(record: Labelled) -> list[str]:
            return [word.lower() for word in record.words] or [""]

        by_word, overall = defaultdict[str, Counter[str]](Counter), Counter[str]()
        for record in self._split("train").records:
            for word, label in zip(words(record), record.labels, strict=True):
                if label:
                    by_word[word][label] += 1
                    overall[label] += 1
        best = {word: counts.most_common(1)[0][0] for word, counts in by_word.items()}
        usual = overall.most_common(1)[0][0]
        guesses = [[best.get(word, usual) for word in words(record)] for record in records]
        return label_scores([record.labels for record in records], guesses, False)["accuracy"]

    def notes(self) -> list[str]:
        notes = [text for name, text in self.corpus.summary.notes.items() if name in DOUBTS]
        if not self.config.init_from:
            notes.append("this model starts from nothing; --from a trained BERT, it learns more")
        return [note[0].upper() + note[1:] for note in notes]

    def answerer(self, model: nn.Module) -> Answerer:
        adapter, split = self.backbone.labeller(model), self._split("val")
        examples = HeldOutTexts(
            adapter, split, self._chosen(split, self.config.train.validation_size)
        )
        return Answerer(adapter, examples, partial(self.sample_loss, model))

    def _split(self, name: str) -> LabelledSplit:
        return self.corpus.split(name, LabelledSplit)

    def _chosen(self, split: LabelledSplit, limit: int | None) -> list[int]:
        """Picks the same random `limit` texts every time, as a split may be sorted by label."""
        chosen: list[int] = np.random.default_rng(0).permutation(len(split.records)).tolist()
        return chosen[:limit]

    def _validated(self) -> list[Labelled]:
        split = self._split("val")
        return [split.records[at] for at in self._chosen(split, self.config.train.validation_size)]

    def _check_fit(self, records: Sequence[Labelled]) -> None:
        if bool(records[0].spans) != self.tags_words:
            needed = "tagged words" if self.tags_words else "a label for each text"
            raise UserError(f"This model is scored on {needed}, which that data lacks.")
        if set(self.labels).isdisjoint(label for record in records for label in record.labels):
            raise UserError(
                f"The data to score on has none of the model's labels, such as "
                f"{excerpt(self.labels[0])!r}. Choose their column with --columns."
            )

    @cached_property
    def _rows(self) -> LabelledRows:
        return LabelledRows.of(self._split("train"), self.labels, self.config.model.context)

    @cached_property
    def _halves(self) -> Ids:
        return token_halves(self.tokenizer)

    @cached_property
    def _epochs(self) -> Epochs:
        train, lengths = self.config.train, self._rows.ids.lengths
        return Epochs(lengths, self.config.seed, train.batch_size, train.batch_tokens)

    def _arrays(self, batch: LabelledRows, width: int) -> Collated:
        frame, pad = self.backbone.frame, self.special.pad
        ids = frame.around(padded(batch.ids, width, pad), batch.ids.lengths, pad)
        if not self.tags_words:
            return ids, batch.targets.ids.astype(np.int64)
        targets = padded(batch.targets, width, IGNORED)
        rows, places = np.nonzero(targets != IGNORED)
        wanted = rows * ids.shape[1] + len(frame.before) + places
        return ids, *in_few_sizes(wanted, targets[rows, places])

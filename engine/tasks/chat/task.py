"""Answer as the assistant of a conversation. Only the answers count in the loss."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from tx_tui.corpora.records import Conversation
from tx_tui.corpora.spec import Progress, no_progress
from tx_tui.corpora.tokenization.chat.conversations import ConversationSplit
from tx_tui.corpora.tokenization.chat.template import template_of
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.backbones.base import Ids
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.models.output import IGNORED
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.tasks.chat.batches import ConversationBatch
from tx_tui.engine.tasks.chat.examples import ConversationExamples
from tx_tui.engine.tasks.seq2seq.batches import Epochs, cut_by_tokens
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

_EVALUATION_TOKENS = 1024
_SAMPLE_CONVERSATIONS = 32
_MOST_TREE_TOKENS = 1024  # in a longer row, attention across the rows costs more than is saved
_FIXED_WORDS, _FIXED_BYTES, _FIXED_SHARE = 4, 32, 0.9
_USAGE = """\
from transformers import GenerationConfig, pipeline

folder = "PATH/TO/THIS/FOLDER"
chat = pipeline("text-generation", model=folder)
settings = GenerationConfig.from_pretrained(folder, max_new_tokens=200, do_sample=False)
messages = [{"role": "user", "content": "A question"}]
print(chat(messages, generation_config=settings)[0]["generated_text"][-1]["content"])"""


def _has_fixed_answers(conversations: Sequence[Conversation]) -> bool:
    """Whether nearly all answers are as short as a label, a number or a date."""
    answers = [m.content for each in conversations for m in each if m.role == "assistant"]
    short = [
        len(a.split()) <= _FIXED_WORDS and 0 < len(a.encode()) <= _FIXED_BYTES for a in answers
    ]
    return bool(np.mean(short) >= _FIXED_SHARE)


class ChatTask(Task[ConversationBatch]):
    card = CardText(
        "text-generation",
        "A chat model",
        _USAGE,
        "conversations",
        "Loss is in nats per token of the answers.",
    )

    def __init__(self, config: RunConfig, corpus: Corpus) -> None:
        super().__init__(config, corpus)
        # Free text can be right in many wordings, so there only the loss tells how good it is.
        is_fixed = _has_fixed_answers(self._split("val").texts)
        self.charted = ("loss", "exact") if is_fixed else ("loss",)

    def batch(self, step: int) -> ConversationBatch:
        return ConversationBatch.of(
            self._split("train"), self._epochs.indices(step), self.special.pad
        )

    @property
    def steps_per_epoch(self) -> float:
        return self._epochs.steps_per_epoch

    def collate(self, batch: ConversationBatch) -> Collated:
        """Turns a batch into arrays. Each scored token is predicted at the position before it."""
        predicts = batch.scored[:, 1:]
        longest = batch.ids.shape[1]
        if longest <= self.backbone.longest_branch and batch.tree_size() <= _MOST_TREE_TOKENS:
            *inputs, nodes = batch.tree()
            return *inputs, *in_few_sizes(nodes[predicts], batch.targets)
        return batch.ids[:, :-1].copy(), *in_few_sizes(np.flatnonzero(predicts), batch.targets)

    def collate_for_graph(self, batch: ConversationBatch) -> Collated:
        """Pads the batch to one of a few shapes. Every position is scored, and most are ignored."""
        rows, length = batch.rows, batch.ids.shape[1] - 1
        padding = (
            (0, round_up(rows) - rows),
            (0, min(round_up(length), self.config.model.context) - length),
        )
        targets = np.where(batch.scored, batch.ids, IGNORED)[:, 1:]
        targets = np.pad(targets, padding, constant_values=IGNORED).ravel()
        return np.pad(batch.ids[:, :-1], padding), np.arange(len(targets)), targets

    def loss(self, model: nn.Module, tensors: Sequence[Tensor]) -> Tensor:
        *inputs, wanted, targets = tensors
        return self.backbone.loss(model, inputs, wanted, targets, self.smoothing(model))

    def score_split(
        self, model: nn.Module, split: str, limit: int | None, beam: int, progress: Progress
    ) -> Evaluation:
        loss, tokens, rows, exact = 0.0, 0, 0, []
        for batch in self._held_out(split, limit, progress):
            *inputs, wanted, targets = on_device(model, *self.collate(batch))
            scores = self.backbone.logits(model, inputs, wanted).float()
            loss += functional.cross_entropy(scores, targets, reduction="sum").item()
            guesses = scores[: batch.predictions].argmax(dim=1).cpu().numpy()
            exact += batch.exact_answers(guesses, self._ends).tolist()
            tokens, rows = tokens + batch.predictions, rows + batch.rows
        return Evaluation({"loss": loss / tokens, "exact": sum(exact) / len(exact)}, rows)

    def sample_loss(self, model: nn.Module) -> float:
        return self.evaluate(model, "val", self.sample_size(_SAMPLE_CONVERSATIONS)).scores["loss"]

    def frequency_loss(self) -> float:
        train = self._split("train")
        frequencies = log_frequencies(train.tokens.ids[train.scored.ids > 0], self.tokenizer.size)
        batches = self._held_out("val", self.config.train.validation_size, no_progress)
        return float(-frequencies[np.concatenate([each.targets for each in batches])].mean())

    def answerer(self, model: nn.Module) -> Answerer:
        adapter = self.backbone.causal_lm(model)
        adapter.template = template_of(self.tokenizer)
        examples = ConversationExamples(adapter.lexicon, self._split("val").texts, self.batch)
        return Answerer(adapter, examples, partial(self.sample_loss, model))

    def _split(self, name: str) -> ConversationSplit:
        return self.corpus.split(name, ConversationSplit)

    def _held_out(
        self, name: str, limit: int | None, progress: Progress
    ) -> Iterator[ConversationBatch]:
        """Yields the same `limit` held-out conversations every time, in batches of like length."""
        split = self._split(name)
        lengths = split.tokens.lengths
        indices: Ids = np.random.default_rng(0).permutation(len(lengths))[:limit]
        indices = indices[np.argsort(lengths[indices], kind="stable")]
        cuts = cut_by_tokens(lengths[indices], _EVALUATION_TOKENS, _EVALUATION_TOKENS)
        for start, stop in pairwise(cuts):
            progress("Validating", start, len(indices))
            yield ConversationBatch.of(split, indices[start:stop], self.special.pad)

    @cached_property
    def _ends(self) -> frozenset[int]:
        ends = self.special.eos, template_of(self.tokenizer).turn_end
        return frozenset(id for id in ends if id is not None)

    @cached_property
    def _epochs(self) -> Epochs:
        train, lengths = self.config.train, self._split("train").tokens.lengths
        return Epochs(lengths, self.config.seed, train.batch_size, train.batch_tokens)

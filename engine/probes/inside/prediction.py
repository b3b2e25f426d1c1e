"""The one guess that a text asks of a model: a hidden word, or the next token that it writes."""

import math
from abc import ABC, abstractmethod
from functools import singledispatch

from torch import Tensor

from tx_tui.corpora.errors import UserError
from tx_tui.engine.models.hooks import recording
from tx_tui.engine.probes.adapters.base import MaskedLM, ModelAdapter, Seq2Seq, finite, ids_of
from tx_tui.engine.probes.adapters.causal_lm import CausalLM
from tx_tui.engine.probes.generation import window_start
from tx_tui.engine.probes.limits import check_size
from tx_tui.engine.probes.masks.search import best_words
from tx_tui.engine.probes.masks.slots import Slot, word_log_probs
from tx_tui.engine.runs.queries import Candidate, Unknown

Ids = tuple[int, ...]


class Prediction(ABC):
    """One guess of a model. Each call runs the model anew, with whatever heads are off by then."""

    tokens: list[str]
    at: int
    unknown: list[Unknown]

    @abstractmethod
    def likeliest(self, top: int, rival: Ids = ()) -> tuple[dict[Ids, Candidate], float]:
        """The best answers, and the probability of `rival`."""

    @abstractmethod
    def loss(self, answer: Ids) -> float: ...


@singledispatch
def prediction(model: ModelAdapter, text: str, place: int) -> Prediction:
    """Returns the guess that `text` asks of a model. Each kind of model registers its own."""
    raise model.refusal()


def predicts(model: ModelAdapter) -> bool:
    return prediction.dispatch(type(model)) is not prediction.dispatch(object)


@prediction.register(MaskedLM)
class _HiddenWord(Prediction):
    def __init__(self, model: MaskedLM, text: str, place: int) -> None:
        words = model.words(text)
        masks = [at for at, word in enumerate(words) if word.ids == [model.mask]]
        if not masks:
            raise UserError("The text has no mask. Write [MASK] in place of a word.")
        self.tokens = [model.lexicon.spelled(word.text) for word in words]
        self.at = masks[place % len(masks)]
        self.unknown = model.lexicon.unknown(words)
        self._model, self._ids, self._start = model, ids_of(words), len(ids_of(words[: self.at]))

    def _slot(self) -> Slot:
        """Makes a new slot each time, since a slot remembers the model's first guess."""
        model = self._model
        return Slot.around(model, self._ids, self._start, self._start + 1, model.context)

    def likeliest(self, top: int, rival: Ids = ()) -> tuple[dict[Ids, Candidate], float]:
        slot = self._slot()
        (guesses,) = best_words(self._model, [slot], top)
        log_p = word_log_probs(self._model, [(slot, rival)])[0] if rival else -math.inf
        spelled = self._model.lexicon.spelled
        found = {each.ids: Candidate(spelled(each.text), math.exp(each.log_p)) for each in guesses}
        return found, math.exp(log_p)

    def loss(self, answer: Ids) -> float:
        return -word_log_probs(self._model, [(self._slot(), answer)])[0]


class _OneToken(Prediction):
    @abstractmethod
    def _logits(self) -> Tensor: ...

    @abstractmethod
    def _label(self, id: int) -> str: ...

    def _log_probs(self) -> Tensor:
        return finite(self._logits()).cpu().double().log_softmax(dim=-1)

    def likeliest(self, top: int, rival: Ids = ()) -> tuple[dict[Ids, Candidate], float]:
        p = self._log_probs().exp()
        ids = p.topk(min(top, len(p))).indices.tolist()
        found: dict[Ids, Candidate] = {
            (id,): Candidate(self._label(id), p[id].item()) for id in ids
        }
        return found, p[rival].item() if rival else 0.0

    def loss(self, answer: Ids) -> float:
        return -self._log_probs()[answer].item()


@prediction.register(CausalLM)
class _NextToken(_OneToken):
    def __init__(self, model: CausalLM, text: str, place: int) -> None:
        row = model.row(text) or model.start
        self.tokens, self.at = model.lexicon.labels(row), len(row) - place % len(row)
        self.unknown = model.unknown(text)
        self._model, self._row = model, row[window_start(self.at, model.context) : self.at]

    def _logits(self) -> Tensor:
        return self._model.reader()(self._row)

    def _label(self, id: int) -> str:
        return self._model.added_text(self._row, id) or self._model.lexicon.label(id)


@prediction.register(Seq2Seq)
class _TranslatedToken(_OneToken):
    """One token of a translation, after those of the greedy translation."""

    def __init__(self, model: Seq2Seq, text: str, place: int) -> None:
        if not (row := model.row(text)):
            raise UserError("There is nothing to translate. Type a sentence.")
        check_size(len(row), "tokens", model.context)
        ((self._written, *_),) = model.translations([row], beam=1)
        target = model.read(row, self._written).target
        self.tokens, self.at = model.lexicon.labels(target), place % len(target)
        self.unknown = model.lexicon.unknown(model.words(model.instruction(text)[1]))
        self._model, self._row = model, row
        # The target may begin with its language, which the model is given.
        self._given = len(target) - len(self._written.ids) - self._written.finished

    def _all_logits(self) -> Tensor:
        with recording({"output": self._model.module}) as seen:
            self._model.read(self._row, self._written)
        logits: Tensor = getattr(seen["output"], "logits", seen["output"])
        return logits[0]

    def _logits(self) -> Tensor:
        return self._all_logits()[self.at]

    def _label(self, id: int) -> str:
        lexicon = self._model.lexicon
        return lexicon.label(id) if self.at else lexicon.opening_label(id)

    def loss(self, answer: Ids) -> float:
        """Returns the mean loss of a token over the whole translation."""
        ids = self._written.ids or list(answer)
        log_probs = finite(self._all_logits()[self._given :]).float().log_softmax(dim=-1)
        return -log_probs[range(len(ids)), ids].mean().item()

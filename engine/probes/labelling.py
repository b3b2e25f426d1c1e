"""The labels of a text, and those that a model takes for others."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.labelled import Labelled
from tx_tui.corpora.spec import Progress, no_progress
from tx_tui.engine.probes.adapters.base import Context, finite
from tx_tui.engine.probes.adapters.labeller import LabelledExamples, Labeller
from tx_tui.engine.probes.inside.prediction import Ids, Prediction, prediction
from tx_tui.engine.runs.queries import Candidate
from tx_tui.engine.runs.queries.labels import (
    Case,
    Cell,
    Confusion,
    Label,
    Labelling,
    LabelText,
    ShowConfusion,
    TaggedWord,
)

_MOST_LABELS, _MOST_CASES = 40, 25
_OTHERS = "(others)"
_CONTEXT_CHARACTERS = 80


def label_texts(
    model: Labeller, texts: Sequence[Labelled], progress: Progress = no_progress
) -> list[Labelling]:
    """Labels each text. A tagger keeps the words of a text that comes already split."""
    texts = [it if it.spans and model.tags_words else model.unlabelled(it.text) for it in texts]
    spelled = [model.spelled(text) for text in texts if text.text.strip()]
    answers, found = [], iter(model.probabilities(spelled, progress))
    for text in texts:
        if not text.text.strip():
            answers.append(Labelling(words=[]) if model.tags_words else Labelling(labels=[]))
        elif model.tags_words:
            shares, best = (each.tolist() for each in finite(next(found)).max(dim=1))
            names = (model.labels[index] for index in best)
            answers.append(Labelling(words=list(map(TaggedWord, text.words, names, shares))))
        else:
            labels = map(Label, model.labels, finite(next(found))[0].tolist())
            answers.append(Labelling(labels=sorted(labels, key=lambda label: -label.p)))
    return answers


@Labeller.answers(LabelText)
def label_text(model: Labeller, query: LabelText, _: Context) -> Labelling:
    return label_texts(model, [Labelled(model.typed(query.text), ())])[0]


@Labeller.answers(ShowConfusion)
def confusion(model: Labeller, _: ShowConfusion, context: Context) -> Confusion:
    if not isinstance(context.examples, LabelledExamples):
        raise UserError("A pretrained model comes without validation data. Open a run instead.")
    records, spelled = context.examples.held_out()
    cases = []
    for record, found in zip(records, model.probabilities(spelled), strict=True):
        shares, best = (each.tolist() for each in finite(found).max(dim=1))
        for at, truth in enumerate(record.labels):
            if truth:
                cases.append((truth, model.labels[best[at]], shares[at], record, at))
    # The order is the data's, so that a cell stays in its place as the model learns.
    counts = Counter(truth for truth, *_ in cases)
    labels = sorted({*counts, *model.labels}, key=lambda label: (-counts[label], label))
    if len(labels) > _MOST_LABELS:
        labels[_MOST_LABELS - 1 :] = [_OTHERS]
    place = defaultdict(lambda: len(labels) - 1, {label: at for at, label in enumerate(labels)})
    cells = defaultdict(list)
    for truth, guess, share, record, at in sorted(cases, key=lambda case: -case[2]):
        if truth == guess or place[truth] != place[guess]:  # or a mistake would look right
            cells[place[truth], place[guess]].append((record, at, share))
    return Confusion(
        labels,
        [
            Cell(*where, len(inside), [_case(*each) for each in inside[:_MOST_CASES]])
            for where, inside in cells.items()
        ],
    )


def _case(record: Labelled, at: int, share: float) -> Case:
    text = record.text
    start, stop = record.spans[at] if record.spans else (0, 0)
    after = _CONTEXT_CHARACTERS * (1 if record.spans else 3)
    parts = text[max(0, start - _CONTEXT_CHARACTERS) : start], text[start:stop], text[stop:][:after]
    return Case(*parts, share, record.where)


@prediction.register(Labeller)
class _GivenLabel(Prediction):
    """The label of the text, or that of its word at `place`."""

    def __init__(self, model: Labeller, text: str, place: int) -> None:
        if not (record := model.unlabelled(text)).text.strip():
            raise UserError("There is nothing to label. Type a sentence.")
        self.tokens = record.words or text.split()
        self.at, self.unknown = place % len(self.tokens) if record.spans else len(self.tokens), []
        self._model, self._spelled = model, model.spelled(record)

    def _shares(self) -> list[float]:
        (found,) = self._model.probabilities([self._spelled])
        return finite(found)[self.at if self._model.tags_words else 0].tolist()

    def likeliest(self, top: int, rival: Ids = ()) -> tuple[dict[Ids, Candidate], float]:
        shares = self._shares()
        best = sorted(range(len(shares)), key=lambda index: -shares[index])[:top]
        found: dict[Ids, Candidate] = {
            (index,): Candidate(self._model.labels[index], shares[index]) for index in best
        }
        return found, shares[rival[0]] if rival else 0.0

    def loss(self, answer: Ids) -> float:
        return -math.log(max(self._shares()[answer[0]], 1e-30))

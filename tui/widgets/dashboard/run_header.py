"""The dashboard's top two lines: which run this is, how it scores, and how far it has come."""

import shlex
from typing import NamedTuple

from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from tx_tui.engine.config.metric_words import words
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.scores import deciding, explanations, score_phrase
from tx_tui.engine.config.script import SCRIPT_SCORE, ScriptConfig
from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.roles import is_held_out, is_whole_loss
from tx_tui.engine.runs.status import Status
from tx_tui.tui.shell.phrases import activity_label, bar, clock, joined, muted, plain, state_label

_DOT = muted(" · ")
_LONGEST_BAR = 80
_SHORT_SPLITS = {"validation": "val", "training": "train"}
_VALIDATION = "Validation (val) uses examples that the model never trains on."


class _Score(NamedTuple):
    split: str
    metric: str
    last: float | None
    best: float | None


class RunHeader(Widget):
    def __init__(self, run_name: str, config: RunConfig | ScriptConfig, history: History) -> None:
        super().__init__()
        self._run_name = run_name
        self._recipe = config.preset if isinstance(config, RunConfig) else config.task
        self._command = "" if isinstance(config, RunConfig) else shlex.join(config.command)
        self._metric = task_info(config.task).score if isinstance(config, RunConfig) else None
        self._history = history
        self._status = Status()
        self._replay = ""
        self._drawn = Content()

    def show(self, status: Status, replay: str) -> None:
        self._status, self._replay = status, replay
        if not self._lines(self.size).is_same(self._drawn):
            self.refresh()

    def render(self) -> Content:
        self._drawn = self._lines(self.size)
        return self._drawn

    def _lines(self, size: Size) -> Content:
        return joined("\n", [self._identity(size.width), self._progress(size.width)])

    def figures(self) -> list[str]:
        """Returns what the help says about the score."""
        if not (score := self._score()):
            return []
        return [*explanations([score.metric]), *[_VALIDATION] * (score.split == "validation")]

    def _identity(self, width: int) -> Content:
        status, scores = self._status, _score_label(self._score(), width)
        facts = [self._recipe, f"{status.device} {status.precision}".strip()]
        state = state_label(status.state)

        def line(name: Content) -> Content:
            return joined(_DOT, [name, *(muted(fact) for fact in facts if fact), state])

        name = plain(self._run_name, "bold")
        room = width - scores.cell_length - 2
        if status.parameters:
            brief = [f"LoRA {status.trainable / 1e6:.2g}M"] if status.trainable else []
            for size in status.size, *brief:
                facts.insert(1, size)
                if line(name).cell_length <= room:
                    break
                del facts[1]
        name = name.truncate(max(room - line(Content()).cell_length, 8), ellipsis=True)
        return _spread(line(name), scores, width)

    def _score(self) -> _Score | None:
        """Returns the score to show.

        A script's is the one that picks its best step or, without one, its training loss.
        """
        history, best = self._history, self._status.best_scores
        if self._metric:
            metric = deciding(self._metric, history.series)
            last = history.latest(metric)
            return None if last is None else _Score("validation", metric, last, best.get(metric))
        losses = sorted(filter(is_whole_loss, history.series), key=is_held_out, reverse=True)
        judge = next(iter(best), None)
        if judge and judge != SCRIPT_SCORE:  # its name tells its split
            return _Score("", judge, history.latest(judge), best[judge])
        if not losses:
            return None
        said = set(words(losses[0]))
        split = "test" if said & {"test", "testing"} else "validation"
        if not is_held_out(losses[0]):
            return _Score("training", "loss", history.latest(losses[0]), None)
        return _Score(split, "loss", history.latest(losses[0]), best.get(SCRIPT_SCORE))

    def _progress(self, width: int) -> Content:
        status, activity = self._status, self._status.activity
        if status.state == "preparing":
            return activity_label(activity, width) if activity else muted("Starting…")
        if not status.steps:  # a script that has not said how long it is
            return _spread(
                Content(f"step {status.step:,}  ") + muted(self._command), Content(), width
            )
        steps = f"{status.steps:,}"
        count = Content(f"step {status.step:,}/{steps} ".ljust(2 * len(steps) + 7))
        if self._replay:
            note = plain(self._replay, "bold $warning")
        elif activity:
            note = muted(f"{activity.text}…").truncate(width // 2, ellipsis=True)
        else:
            eta = status.eta_seconds if status.state == "training" else None
            note = Content("" if eta is None else f"eta {clock(eta)}")
        # The bar keeps its length while short notes come and go.
        length = min(width - count.cell_length - max(note.cell_length, 14) - 7, _LONGEST_BAR)
        return _spread(count + bar(status.step, status.steps, max(length, 0)), note, width)


def _score_label(score: _Score | None, width: int) -> Content:
    """Returns, for instance, `last validation top-1 31.4% (best 32.0%)`."""
    if score is None or score.last is None:
        return Content()
    last = score_phrase(score.metric, score.last)
    best = last if score.best is None else score_phrase(score.metric, score.best)
    note = f" (best {best.split()[-1]})" if best != last else ""
    if len(f"last {score.split} {last}{note}") > width // 2:
        score = score._replace(split=_SHORT_SPLITS.get(score.split, score.split))
    label = Content.assemble(
        muted(f"last {score.split}".rstrip()), " ", plain(last, "bold $accent"), muted(note)
    )
    return label.truncate(width * 2 // 3, ellipsis=True)


def _spread(left: Content, right: Content, width: int) -> Content:
    return left.truncate(max(width - right.cell_length, 0), ellipsis=True, pad=True) + right

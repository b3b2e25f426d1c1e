"""The dashboard's top two lines: which run this is, how it scores, and how far it has come."""

import shlex

from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.scores import score_phrase
from tx_tui.engine.config.script import ScriptConfig
from tx_tui.engine.runs.status import Status
from tx_tui.tui.shell.phrases import activity_label, bar, clock, joined, muted, plain, state_label

_DOT = muted(" · ")
_LONGEST_BAR = 80


class RunHeader(Widget):
    def __init__(self, run_name: str, config: RunConfig | ScriptConfig, metric: str) -> None:
        super().__init__()
        self._run_name = run_name
        self._recipe = config.preset if isinstance(config, RunConfig) else config.task
        self._command = "" if isinstance(config, RunConfig) else shlex.join(config.command)
        self._metric = metric
        self._status = Status()
        self._score: float | None = None
        self._replay = ""
        self._drawn = Content()

    def show(self, status: Status, score: float | None, replay: str) -> None:
        self._status, self._score, self._replay = status, score, replay
        if not self._lines(self.size).is_same(self._drawn):
            self.refresh()

    def render(self) -> Content:
        self._drawn = self._lines(self.size)
        return self._drawn

    def _lines(self, size: Size) -> Content:
        return joined("\n", [self._identity(size.width), self._progress(size.width)])

    def _identity(self, width: int) -> Content:
        status, scores = self._status, self._scores()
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

    def _scores(self) -> Content:
        """The latest validation, and the best one if that was another."""
        if self._score is None:
            best_only = self._status.best_scores.get(self._metric) if self._command else None
            phrase = "" if best_only is None else f"best {score_phrase(self._metric, best_only)}"
            return plain(phrase, "bold $accent")
        latest = score_phrase(self._metric, self._score)
        best = score_phrase(self._metric, self._status.best_scores.get(self._metric, self._score))
        earlier = f" (best {best.split()[-1]})" if best != latest else ""
        return Content.assemble((latest, "bold $accent"), muted(earlier))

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


def _spread(left: Content, right: Content, width: int) -> Content:
    return left.truncate(max(width - right.cell_length, 0), ellipsis=True, pad=True) + right

"""A run's progress in words, for those who train without the app."""

import shlex
import sys
import time
from collections.abc import Iterator, Mapping
from datetime import timedelta

from tx_tui.corpora.common.home import runs_dir
from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.scores import score_phrase
from tx_tui.engine.runs.folder import LeasedFolder, RunFolder
from tx_tui.engine.runs.status import Status

_SECONDS_BETWEEN_LINES = 5
_TOLD_MARKS = ("paused", "continued", "lr", "note")


def scores_phrase(scores: Mapping[str, float]) -> str:
    return ", ".join(score_phrase(metric, value) for metric, value in scores.items())


def as_argument(folder: LeasedFolder) -> str:
    """What to type in a shell for this run or sweep."""
    at_home = folder.path.parent.resolve() == runs_dir().resolve()
    return shlex.quote(folder.name if at_home else str(folder.path))


def outcome(run: RunFolder, status: Status) -> str:
    text = f"{run.name} {status.state} at step {status.step:,}"
    if status.best_step is not None and status.best_scores:
        text += f"; best at step {status.best_step:,}: {scores_phrase(status.best_scores)}"
    return text


class ProgressReporter:
    """Tells a run's progress.

    Make it before the engine starts, so that old events are not retold.
    """

    def __init__(self, run: RunFolder) -> None:
        from tx_tui.engine.logs.history import History  # `watch` must not wait for NumPy

        self._run = run
        self._history = History.of_run(run)
        self._history.load()
        self._owes_preview = not run.checkpoints()
        self._introduced = False
        self._validated = set(self._validations())
        self._marks = list(self._history.marks)
        self._last_activity: str | None = None
        self._last_line_at = 0.0

    def news(self, status: Status) -> Iterator[str]:
        """What has happened since the last call."""
        self._history.load()
        if self._owes_preview and self._run.corpus_dir.is_dir():
            self._owes_preview = False
            yield from self._preview()
        if not self._introduced and status.parameters and status.state != "preparing":
            self._introduced = True
            yield (
                f"{self._run.name}: {status.size}, {status.steps:,} steps, "
                f"{status.device} {status.precision}"
            )
        lines = [
            (mark.step, mark.text)
            for mark in self._history.marks
            if mark.kind in _TOLD_MARKS and mark not in self._marks
        ]
        validations = self._validations()
        lines += (
            (step, f"validation {scores_phrase(validations[step])}")
            for step in validations.keys() - self._validated
        )
        self._marks, self._validated = list(self._history.marks), set(validations)
        yield from (f"step {step:,}: {text}" for step, text in sorted(lines))

    def figures(self, status: Status) -> str:
        """The loss, the speed and the time left, as far as they are known."""
        parts = ["paused"] if status.state == "paused" else []
        if (loss := self._history.latest("train/loss")) is not None:
            parts.append(f"loss {loss:.3f}")
        if speed := self._history.latest("train/tokens_per_sec"):
            parts.append(f"{speed:,.0f} tokens/s")
        if status.eta_seconds is not None:
            parts.append(f"{timedelta(seconds=round(status.eta_seconds))} left")
        return ", ".join(parts)

    def print_lines(self, status: Status) -> None:
        """Prints the news on stderr, and every few seconds where the run stands."""
        news, lines = list(self.news(status)), []
        is_due = time.monotonic() - self._last_line_at > _SECONDS_BETWEEN_LINES
        if status.state == "preparing" and (activity := status.activity):
            if is_due or activity.text != self._last_activity:
                share = f" {activity.done / activity.total:.0%}" if activity.total else ""
                lines.append(activity.text + share)
            self._last_activity = activity.text
        lines += news
        if status.state == "training" and 0 < status.step < status.steps and is_due:
            lines.append(f"step {status.step:,}/{status.steps:,}: {self.figures(status)}")
        for line in lines:
            print(printable(line), file=sys.stderr, flush=True)
            self._last_line_at = time.monotonic()

    def _preview(self) -> list[str]:
        from tx_tui.corpora.tokenization.corpus import Corpus

        try:
            return Corpus.load(self._run.corpus_dir).summary.lines()
        except UserError:  # the engine meets the same damage, and ends the run with its cause
            return []

    def _validations(self) -> dict[int, dict[str, float]]:
        found: dict[int, dict[str, float]] = {}
        for name, series in self._history.series.items():
            if name.startswith("val/"):
                for step, value in zip(series.steps.tolist(), series.values.tolist(), strict=True):
                    found.setdefault(step, {})[name] = value
        return found

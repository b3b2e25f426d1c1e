"""What is worth an alert, found from a run's folder alone. Each piece of news is given once."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import find_spec
from typing import Literal

import msgspec

from tx_tui.corpora.common.printable import printable
from tx_tui.engine.alerts.new_rows import NewRows
from tx_tui.engine.config.scores import score_phrase
from tx_tui.engine.logs.checkup import run_warnings
from tx_tui.engine.runs.attempts import Attempt, attempts
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.trouble import HealthWarning

Event = Literal["finished", "failed", "diverged", "stalled"]

_CHECKUP_SECONDS = 1.0
_SAME_NEWS_SECONDS = 10
_LONGER_STALL = 5  # times the stall that the run came out of


class Alert(msgspec.Struct, frozen=True):
    run: str
    event: Event
    step: int
    text: str
    """The message. It names the run too, as a chat or a phone shows nothing else."""


class Lookout:
    """Follows one attempt to its end."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.is_over = False
        self._rows = NewRows(start.logged_bytes if (start := attempt.start()) else 0)
        self._has_numpy = find_spec("numpy") is not None  # the light client may be without
        self._checked_at = -_CHECKUP_SECONDS
        self._was_diverged = False
        self._diverged_at: float | None = None
        self._stalled_since: float | None = None
        self._longest_stall = 0.0

    def news(self) -> list[Alert]:
        if self.is_over:
            return []
        if end := self.attempt.end():
            self.is_over = True
            return self._last_news(end)
        if time.monotonic() - self._checked_at < _CHECKUP_SECONDS:
            return []
        self._checked_at = time.monotonic()
        status = self.attempt.run.status()
        if not status.live:  # it has just ended
            return []
        found = self._warnings(status)
        # It must last from one look to the next, as in fp16 a single loss may overflow.
        news = self._divergence(found) if self._was_diverged else []
        self._was_diverged = any(warning.is_divergence for warning in found)
        return news + self._stall(found, status)

    def trouble_so_far(self) -> None:
        """Marks what has gone wrong until now as already told."""
        if (status := self.attempt.run.status()).live:
            self._divergence(found := self._warnings(status))
            self._stall(found, status)

    def _warnings(self, status: Status) -> list[HealthWarning]:
        run = self.attempt.run
        if not (self._has_numpy and self._rows.count):
            self._rows.read(run)
        found = run_warnings(run, status) if self._has_numpy else self._rows.warnings(run, status)
        # Until this attempt has logged, a divergence is that of the one before.
        return [warning for warning in found if self._rows.count or not warning.is_divergence]

    def _last_news(self, end: Status) -> list[Alert]:
        if end.diverged and self._diverged_at is None:
            return [self._alert("diverged", end.step, f": {end.cause}")]
        if end.diverged and time.monotonic() - (self._diverged_at or 0) < _SAME_NEWS_SECONDS:
            return []
        news = []
        with suppress(Exception):  # the end is told, whatever the log holds
            news = self._divergence(self._warnings(end))
        if end.state == "finished":
            scores = [score_phrase(name, value) for name, value in end.best_scores.items()]
            best = f" Best: {', '.join(scores)}." if scores else ""
            news.append(self._alert("finished", end.step, f" finished at step {end.step:,}.{best}"))
        elif end.cause or end.state != "stopped":  # the user knows of a stop that they asked for
            how = "failed" if end.state == "failed" else "ended"
            news.append(
                self._alert("failed", end.step, f" {how} at step {end.step:,}. {end.cause}")
            )
        return news

    def _divergence(self, found: list[HealthWarning]) -> list[Alert]:
        warning = next((warning for warning in found if warning.is_divergence), None)
        if warning is None or self._diverged_at is not None:
            return []
        self._diverged_at = time.monotonic()
        return [self._alert("diverged", warning.step, f": {warning.text}")]

    def _stall(self, found: list[HealthWarning], status: Status) -> list[Alert]:
        """Alerts to a stall.

        A slow evaluation is told only once, and must not hide a real hang later.
        """
        if self._stalled_since is not None and status.progressed_at != self._stalled_since:
            self._longest_stall = status.progressed_at - self._stalled_since
            self._stalled_since = None
        warning = next((warning for warning in found if warning.kind == "stalled"), None)
        is_long = time.time() - status.progressed_at > _LONGER_STALL * self._longest_stall
        if warning is None or self._stalled_since is not None or not is_long:
            return []
        self._stalled_since = status.progressed_at
        return [self._alert("stalled", warning.step, f": {warning.text}")]

    def _alert(self, event: Event, step: float | None, rest: str) -> Alert:
        name = printable(self.attempt.run.name)
        return Alert(name, event, int(step or 0), printable(name + rest).strip())


class Patrol:
    """Follows the attempts of several runs: those that begin after `since`, or are under way."""

    def __init__(
        self,
        find_runs: Callable[[], Iterable[RunFolder]],
        since: float,
        skip_end: Callable[[RunFolder], bool],
    ) -> None:
        """No alert says that a run has finished if `skip_end` is true of that run."""
        self._find_runs, self._since, self._skip_end = find_runs, since, skip_end
        self._lookouts: list[Lookout] = []
        self._changed_at: dict[RunFolder, float] = {}
        self._seen: set[float] = set()  # by when each began, which outlasts a renaming

    def news(self) -> list[Alert]:
        for run in self._find_runs():
            with suppress(OSError):
                changed_at = run.attempts_dir.stat().st_mtime
                # A new attempt's folder is there a moment before its record.
                if self._changed_at.get(run) != changed_at or time.time() - changed_at < 5:
                    self._changed_at[run] = changed_at
                    self._take_on(run)
        news = [
            alert
            for lookout in self._lookouts
            for alert in lookout.news()
            if not (alert.event == "finished" and self._skip_end(lookout.attempt.run))
        ]
        self._lookouts = [lookout for lookout in self._lookouts if not lookout.is_over]
        return news

    def _take_on(self, run: RunFolder) -> None:
        for attempt in attempts(run):
            if not (start := attempt.start()) or start.time in self._seen:
                continue
            self._seen.add(start.time)
            if start.time >= self._since:
                self._lookouts.append(Lookout(attempt))
            elif not (end := attempt.end()) or end.progressed_at >= self._since:
                self._lookouts.append(lookout := Lookout(attempt))
                lookout.trouble_so_far()

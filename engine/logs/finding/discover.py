"""From what a user typed to histories: run names, log files, and folders that hold either."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import UserError, os_errors
from tx_tui.engine.logs.finding.piped import PipedLog
from tx_tui.engine.logs.finding.registry import KINDS, SUFFIXES, logs_in_file
from tx_tui.engine.logs.finding.search import FolderSearch, log_of_run
from tx_tui.engine.logs.formats.json_logs import TRAINER_STATE
from tx_tui.engine.logs.formats.tensorboard_log import is_event_file
from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.settings import read_settings
from tx_tui.engine.logs.source import Log
from tx_tui.engine.runs.folder import EVENTS, RunFolder
from tx_tui.engine.runs.store.collection import find_run, names_pack
from tx_tui.engine.runs.store.sweeps import SweepFolder, find_sweep

MAX_HISTORIES = 100
_GENERIC_NAMES = ("metrics.csv", "metrics.json", "scalars.json", TRAINER_STATE, EVENTS)
_QUICK_PIPE_SECONDS = 0.1


def open_histories(
    targets: Sequence[str], step_column: str | None = None, patterns: Sequence[str] = ()
) -> list[History]:
    """Returns at least one history for each target, and each log once. None has been read yet."""
    return LogFinder(targets, step_column, patterns=patterns).histories


class LogFinder:
    """Finds the targets' logs. With `wait` there may be none yet, and `look` finds new ones."""

    def __init__(
        self,
        targets: Sequence[str],
        step_column: str | None = None,
        wait: bool = False,
        patterns: Sequence[str] = (),
        any_text: bool = False,
    ) -> None:
        """With `any_text`, a named file in which nothing is read still counts as a printed log."""
        if patterns:
            from tx_tui.engine.logs.formats.printed.patterns import check_patterns

            check_patterns(patterns)  # now, since a search passes over errors
        self.histories: list[History] = []
        self.waiting_for = ""
        """Why there is nothing to show of some target."""
        self._step_column, self._wait = step_column, wait
        self._patterns, self._any_text = patterns, any_text
        self._search = FolderSearch(step_column, patterns)
        self._pipe = PipedLog() if "-" in targets else None
        if self._pipe:
            self._pipe.has_ended(_QUICK_PIPE_SECONDS if wait else None)
        self._targets = [self._resolve(target) for target in targets]
        self.sweep = (
            self._targets[0]
            if len(targets) == 1 and isinstance(self._targets[0], SweepFolder)
            else None
        )
        self._named: dict[Path, list[Log]] = {}
        self._known: dict[tuple[Path, type], tuple[Log, History]] = {}
        self.look()

    @property
    def is_open_ended(self) -> bool:
        """Whether more may be logged, or more logs may appear."""
        return any(
            not self._is_over(target) if isinstance(target, Path) else target.is_live()
            for target in self._targets
        )

    def _is_over(self, path: Path) -> bool:
        return self._pipe is not None and path == self._pipe.path and self._pipe.has_ended()

    def look(self) -> bool:
        """Looks for logs again, and returns whether `histories` changed.

        Old ones keep what they read.
        """
        found: dict[tuple[Path, type], Log] = {}
        self.waiting_for = ""
        for target in self._targets:
            for log in self._logs(target):
                found.setdefault((log.path, type(log.source)), log)
                if len(found) > MAX_HISTORIES:
                    place = target if isinstance(target, Path) else target.path
                    raise UserError(
                        f"There are more than {MAX_HISTORIES} logs in {place}. Name fewer folders."
                    )
        if found.keys() <= self._known.keys():
            return False
        # A log that is deleted stays on show. One that is still there has joined another.
        known = {
            key: one for key, one in self._known.items() if key in found or not key[0].exists()
        }
        known |= {key: (log, self._history(log)) for key, log in found.items() if key not in known}
        shown = [
            log.path.with_name(log.name.replace("/", " ").strip(". ") or log.path.name)
            for log, _ in known.values()
        ]
        for (_, history), name in zip(known.values(), _short_names(shown), strict=True):
            history.name = printable(name)
        self._known, self.histories = known, [history for _, history in known.values()]
        return True

    def _history(self, log: Log) -> History:
        folder = log.path if log.path.is_dir() else log.path.parent
        run = RunFolder(folder) if folder == log.path and RunFolder.is_run(folder) else None
        settings = log.settings or partial(read_settings, folder)
        history = History("", log.source, run, settings, self._step_column)
        if other := self._search.passed_over.get(folder):
            history.standing_notes.append(printable(f"{other} is passed over. Name it to open it."))
        if self._patterns and history.shapes is None:
            history.standing_notes.append("This is no printed log, so --pattern has no effect.")
        return history

    def _resolve(self, target: str) -> RunFolder | SweepFolder | Path:
        if target == "-" and self._pipe:
            return self._pipe.path
        try:
            return find_run(target)
        except UserError:
            if names_pack(target):
                raise
            if sweep := find_sweep(target):
                return sweep
            if not (target and os.path.lexists(os.path.expanduser(target))):  # noqa: PTH111
                if os.sep in target or target.lower().endswith(SUFFIXES):
                    raise UserError(
                        f"There is no file or folder {target}. Check the path."
                    ) from None
                raise
        with os_errors(f"Can't read {target}", "Check the path."):
            path = Path(os.path.realpath(os.path.expanduser(target), strict=True))  # noqa: PTH111
        if not (path.is_dir() or path.is_file()):
            raise UserError(f"{path} is not an ordinary file. Pipe it in, and name `-`.")
        is_ours = path.name == EVENTS and RunFolder.is_run(path.parent)
        return RunFolder(path.parent) if is_ours else path

    def _logs(self, target: RunFolder | SweepFolder | Path) -> Iterator[Log]:
        with os_errors(f"Can't read {target}", "Check the path."):
            if isinstance(target, RunFolder):
                yield self._of_run(target)
            elif isinstance(target, SweepFolder):
                if not (members := target.members()) and not self._known:
                    raise UserError(f"Sweep {target.name!r} has no runs. Resume it to make them.")
                yield from map(log_of_run, members.values())
            elif target.is_dir():
                yield from self._in_folder(target)
            else:
                yield from self._in_file(target)

    def _of_run(self, run: RunFolder) -> Log:
        """Returns a run's log, or its output read anew if patterns were given.

        The run is not changed.
        """
        if self._patterns:
            from tx_tui.engine.logs.formats.printed.script_output import output_of

            if output := output_of(run, self._patterns):
                return Log(run.path, output)
        return log_of_run(run)

    def _in_folder(self, folder: Path) -> Iterator[Log]:
        logs = self._search.logs(folder)
        if first := next(logs, None):
            yield first
            yield from logs
            return
        next(folder.iterdir(), None)  # raises if the folder can't be read
        self.waiting_for = (
            f"There is no run or log in {folder}. tx-tui reads {KINDS}. "
            "If their step has an unusual name, give it with --step-column."
        )
        if not self._wait:
            raise UserError(self.waiting_for)

    def _in_file(self, path: Path) -> list[Log]:
        logs = self._named.get(path, [])
        if not logs or logs[0].path != path:  # a database gains runs
            is_piped = self._pipe is not None and path == self._pipe.path
            may_grow = is_piped and not self._is_over(path)
            try:
                logs = self._named[path] = logs_in_file(
                    path, self._step_column, True, self._patterns
                )
            except UserError as error:
                if self._any_text:
                    from tx_tui.engine.logs.formats.printed.log import PrintedLog

                    return [Log(path, PrintedLog(path, self._step_column, self._patterns))]
                if not may_grow:
                    text = str(error).replace(str(path), "The input") if is_piped else str(error)
                    raise UserError(text) from None
                self.waiting_for = "No step with a metric has come through the pipe."
        return logs


def _short_names(paths: list[Path]) -> list[str]:
    """The shortest end of each path that no other has, without file names that say nothing."""

    def is_generic(path: Path) -> bool:
        name = path.name
        alone = sum(other in (path.parent, path) for other in paths) == 1
        return alone and (name in _GENERIC_NAMES or is_event_file(name))

    parts = [(path.parent if is_generic(path) else path).parts for path in paths]
    names: list[str] = []
    seen: Counter[str] = Counter()
    for own in parts:
        others = [other for other in parts if other != own]
        depth = 1
        while any(other[-depth:] == own[-depth:] for other in others):
            depth += 1
        name = str(Path(*own[-depth:]))
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names

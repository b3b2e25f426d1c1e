"""What the run browser shows of each run, read again only when a run has changed."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.scores import deciding, score_phrase
from tx_tui.engine.logs.checkup import run_warnings
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.notes import RunNote, read_note
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.store.collection import last_active, list_runs, size_on_disk
from tx_tui.engine.runs.trouble import HealthWarning


@dataclass(frozen=True)
class Listed:
    run: RunFolder
    status: Status
    task: str
    about: str
    """More words for the filter: the preset and the data, or a script's command."""
    score: str
    last_active: float
    size: int
    warnings: list[HealthWarning]
    note: RunNote

    def matches(self, words: Iterable[str]) -> bool:
        """Whether the run has all of the filter's words.

        One that begins with # must be a whole tag.
        """
        kinds = (warning.kind for warning in self.warnings)
        parts = self.run.name, self.status.state, self.task, self.about, self.note.text
        text = " ".join([*parts, *self.note.tags, *kinds]).casefold()
        tags = {f"#{tag}".casefold() for tag in self.note.tags}
        return all(word in text or word in tags for word in words)


class RunListing:
    def __init__(self) -> None:
        self._known: dict[tuple[RunFolder, int], Listed] = {}

    def read(self) -> list[Listed]:
        known = {}
        for run in list_runs():
            # A new status arrives by a rename, which changes the folder's own time.
            with suppress(OSError):
                version = run, run.path.stat().st_mtime_ns
                entry = self._known.get(version)
                known[version] = entry if entry and not entry.status.live else _listed(run)
        self._known = known
        return list(known.values())


def _listed(run: RunFolder) -> Listed:
    status, task, about, score = run.status(), "unreadable", "", ""
    with suppress(UserError):  # it is listed all the same, so that it can be deleted
        if script := run.script():
            task, about = script.task, " ".join(script.command)
            metric = next(iter(status.best_scores), "")
        else:
            config = run.config()
            task, about = config.task, f"{config.preset} {Path(config.data.source).name}"
            metric = deciding(task_info(task).score, status.best_scores)
        if metric in status.best_scores:
            score = score_phrase(metric, status.best_scores[metric])
    warnings, note = run_warnings(run, status), read_note(run)
    return Listed(
        run, status, task, about, score, last_active(run), size_on_disk(run), warnings, note
    )

"""The runs and logs in a folder and below it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from tx_tui.corpora.errors import UserError
from tx_tui.engine.logs.finding.registry import PRINTED, SUFFIXES, logs_in_file
from tx_tui.engine.logs.formats.json_logs import CHECKPOINT, TRAINER_STATE, JsonDocumentLog
from tx_tui.engine.logs.formats.run_events import RunEvents
from tx_tui.engine.logs.formats.tensorboard_log import is_event_file, logs_in_folder, parts_of
from tx_tui.engine.logs.source import Log
from tx_tui.engine.runs.folder import CONFIG, RunFolder

MAX_SEARCHED_FILES = 200_000
_MOST_TEXT_FILES = 1000  # a folder with more holds a data set
_NOT_SEARCHED = {"node_modules", "site-packages", "__pycache__"}


def log_of_run(run: RunFolder) -> Log:
    return Log(run.path, RunEvents(run.events_path))


class FolderSearch:
    """A search for logs that is cheap to repeat: a file is looked into again only if it changed."""

    def __init__(self, step_column: str | None, patterns: Sequence[str] = ()) -> None:
        self._step_column, self._patterns = step_column, patterns
        self._files: dict[Path, tuple[int, list[Log]]] = {}
        self.passed_over: dict[Path, str] = {}
        """By folder, a printed log that stands beside a fuller one."""

    def logs(self, root: Path) -> Iterator[Log]:
        searched, parts = 0, set[Path]()
        for top, folders, files in os.walk(root):
            folder = Path(top)
            searched += len(files) + len(folders)
            if searched > MAX_SEARCHED_FILES:
                raise UserError(
                    f"{root} holds more than {MAX_SEARCHED_FILES:,} files. Name a folder inside it."
                )
            if (whole := self._as_one_run(folder, folders, files)) is not None:
                folders.clear()
                yield from whole
                continue
            saved = {
                name
                for name in filter(CHECKPOINT.fullmatch, folders)
                if os.path.isfile(folder / name / TRAINER_STATE)  # noqa: PTH113 (never raises)
            }
            hidden = {name for name in folders if name.startswith(".")}
            folders[:] = sorted(set(folders) - saved - hidden - _NOT_SEARCHED)
            found = []
            if saved or TRAINER_STATE in files:
                found.append(Log(folder, JsonDocumentLog(folder, self._step_column)))
            has_events = any(map(is_event_file, files))
            if folder not in parts:
                parts |= (own := parts_of(folder, folders, has_events)).keys()
                found += logs_in_folder(folder, own) if own or has_events else ()
            yield from self._with_files(folder, files, found)

    def _as_one_run(self, folder: Path, folders: list[str], files: list[str]) -> list[Log] | None:
        if CONFIG in files and RunFolder.is_run(folder):
            return [log_of_run(RunFolder(folder))]
        if "meta.yaml" in files and "metrics" in folders:
            from tx_tui.engine.logs.formats.mlflow_log import folder_logs

            return [] if folder.parent.name == "models" else list(folder_logs(folder))
        stores = [folder / name for name in sorted(files) if name.endswith(".wandb")]
        logs = [log for path in stores for log in self._in_file(path)]
        return logs if logs and "files" in folders else None

    def _with_files(self, folder: Path, files: list[str], found: list[Log]) -> list[Log]:
        names = [name for name in sorted(files) if name.lower().endswith(SUFFIXES)]
        if len(names) > _MOST_TEXT_FILES:
            names = [name for name in names if not name.lower().endswith((".txt", ".json"))]
        printed: list[Log] = []
        for name in names:
            if not name.startswith(".") and name != TRAINER_STATE:
                logs = self._in_file(folder / name)
                (printed if name.lower().endswith(PRINTED) else found).extend(logs)
        # Beside one other log, it is what the same run printed.
        if len(printed) == 1 and len(found) == 1 and not self._patterns:
            self.passed_over[folder] = printed.pop().path.name
        return found + printed

    def _in_file(self, path: Path) -> list[Log]:
        with suppress(UserError, OSError):  # most files are data, not logs
            if path.is_file():
                stamp, (before, logs) = path.stat().st_mtime_ns, self._files.get(path, (0, []))
                is_settled = bool(logs) and logs[0].path == path  # a database gains runs
                if stamp != before and not is_settled:
                    found = logs_in_file(path, self._step_column, False, self._patterns)
                    self._files[path] = stamp, found
        return self._files.get(path, (0, []))[1]

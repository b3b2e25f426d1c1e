"""From what a user typed to histories: run names, log files, and folders that hold either."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tx_tui.corpora.errors import UserError
from tx_tui.engine.logs.formats.columns import STEP, find_column
from tx_tui.engine.logs.formats.csv_log import CsvLog, find_log_layout
from tx_tui.engine.logs.formats.json_logs import (
    CHECKPOINT,
    TRAINER_STATE,
    JsonLinesLog,
    TrainerStateLog,
    parse_object,
)
from tx_tui.engine.logs.formats.run_events import RunEvents
from tx_tui.engine.logs.formats.tensorboard_log import TensorBoardLog, is_event_file
from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.source import MetricSource
from tx_tui.engine.runs.collection import find_run
from tx_tui.engine.runs.folder import EVENTS, RunFolder

MAX_HISTORIES = 100
MAX_SEARCHED_FILES = 200_000
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson")
_NOT_SEARCHED = {"node_modules", "site-packages", "__pycache__"}
_SAMPLE_BYTES = 200_000
_KINDS = "TensorBoard event files, trainer_state.json, and CSV or JSON Lines with a step column"


class _Found(NamedTuple):
    path: Path
    source: MetricSource
    run: RunFolder | None = None


def open_histories(targets: Sequence[str]) -> list[History]:
    """At least one for each target, and each log once. None has been read yet."""
    found: dict[tuple[Path, type], _Found] = {}
    for target in targets:
        for log in _open(target):
            found.setdefault((log.path, type(log.source)), log)
            if len(found) > MAX_HISTORIES:
                raise UserError(
                    f"There are more than {MAX_HISTORIES} logs in {target}. Name fewer folders."
                )
    logs = list(found.values())
    names = _short_names([log.path for log in logs])
    return [History(name, log.source, log.run) for name, log in zip(names, logs, strict=True)]


def _open(target: str) -> Iterator[_Found]:
    try:
        run = find_run(target)
    except UserError:
        if not (target and os.path.lexists(os.path.expanduser(target))):  # noqa: PTH111
            if os.sep in target or target.lower().endswith((*_TABLES, ".json")):
                raise UserError(f"There is no file or folder {target}. Check the path.") from None
            raise
    else:
        yield _of_run(run)
        return
    try:
        path = Path(target).expanduser().resolve(strict=True)
        if not path.is_dir():
            yield _of_file(path)
            return
        logs = _search(path)
        if (first := next(logs, None)) is None:
            next(path.iterdir(), None)  # raises if the folder can't be read
            raise UserError(f"There is no run or log in {path}. tx-tui reads {_KINDS}.")
        yield first
        yield from logs
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", error)
        raise UserError(f"Can't read {target}: {cause}. Check the path.") from None


def _of_run(run: RunFolder) -> _Found:
    return _Found(run.path, RunEvents(run.events_path), run)


def _of_file(path: Path) -> _Found:
    if not path.is_file():
        raise UserError(f"{path} is not an ordinary file. Save the log to one, and name that.")
    if path.name == EVENTS and RunFolder.is_run(path.parent):
        return _of_run(RunFolder(path.parent))
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    if is_event_file(path.name) or b"brain.Event:" in sample[:64]:
        return _Found(path, TensorBoardLog(path))
    text = sample.decode("utf-8-sig", errors="replace")
    records = [record for line in text.splitlines()[:200] if (record := parse_object(line))]
    if '"log_history"' in text or path.name == TRAINER_STATE:
        return _Found(path, TrainerStateLog(path))
    if any(record.get("event") == "metrics" and "values" in record for record in records):
        return _Found(path, RunEvents(path))
    if any(find_column(record, STEP) for record in records):
        return _Found(path, JsonLinesLog(path))
    if not records and not text.lstrip().startswith(("{", "[")) and find_log_layout(text):
        return _Found(path, CsvLog(path))
    if not text.strip():
        raise UserError(f"{path} is empty. Open it once its first line has been written.")
    if text.lstrip().startswith("[") and not records:
        raise UserError(f"{path} is one JSON list. Save it as JSON Lines, one object a line.")
    if "\x00" in text:
        raise UserError(f"{path} is not UTF-8 text. tx-tui reads {_KINDS}.")
    raise UserError(f"{path} has no column named step. tx-tui reads {_KINDS}.")


def _search(root: Path) -> Iterator[_Found]:
    searched = 0
    for top, folders, files in os.walk(root):
        folder = Path(top)
        searched += len(files) + len(folders)
        if searched > MAX_SEARCHED_FILES:
            raise UserError(
                f"{root} holds more than {MAX_SEARCHED_FILES:,} files. Name a folder inside it."
            )
        if EVENTS in files and RunFolder.is_run(folder):
            folders.clear()
            yield _of_run(RunFolder(folder))
            continue
        saved = {
            name
            for name in filter(CHECKPOINT.fullmatch, folders)
            if os.path.isfile(folder / name / TRAINER_STATE)  # noqa: PTH113 (never raises)
        }
        if saved or TRAINER_STATE in files:
            yield _Found(folder, TrainerStateLog(folder))
        if any(map(is_event_file, files)):
            yield _Found(folder, TensorBoardLog(folder))
        for name in sorted(files):
            if name.lower().endswith(_TABLES) and not name.startswith("."):
                with suppress(UserError, OSError):  # most tables are data, not logs
                    yield _of_file(folder / name)
        hidden = {name for name in folders if name.startswith(".")}
        folders[:] = sorted(set(folders) - saved - hidden - _NOT_SEARCHED)


def _short_names(paths: list[Path]) -> list[str]:
    """The shortest end of each path that no other has, without file names that say nothing."""

    def is_generic(path: Path) -> bool:
        name = path.name
        alone = sum(other in (path.parent, path) for other in paths) == 1
        return alone and (name in ("metrics.csv", TRAINER_STATE, EVENTS) or is_event_file(name))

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

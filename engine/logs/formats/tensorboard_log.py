"""TensorBoard's scalars. A run is a folder's event files, and those of its parts."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from tx_tui.engine.logs.alignment import Numbering
from tx_tui.engine.logs.formats.event_records import RecordReader, TagColumn
from tx_tui.engine.logs.roles import is_held_out, words
from tx_tui.engine.logs.source import Change, Clock, Damage, Log, Purge, RowAxes, StartedOver
from tx_tui.engine.logs.tail import Tail

_PEEK_BYTES = 4096
_FIRST_STEPS_BYTES = 1 << 17  # a graph or a text may come before the first scalar
_TRAINING = ("train", "training")
_HELD_OUT = ("validation", "val", "valid", "eval", "evaluation", "dev", "test")


def is_event_file(name: str) -> bool:
    # rsync's unfinished copies are hidden files.
    return "tfevents" in name and not name.startswith(".")


def _event_files(folder: Path) -> list[Path]:
    """Lists a folder's event files, oldest first, since a name starts with its time."""
    with suppress(OSError):
        named = (path for path in folder.iterdir() if is_event_file(path.name))
        return sorted(filter(Path.is_file, named))
    return []


@lru_cache(maxsize=4096)
def _first_tags(path: Path, size: int) -> frozenset[str]:
    with path.open("rb") as file:
        return frozenset(one.tag for one in RecordReader().feed(file.read(size)) if one.tag)


@lru_cache(maxsize=4096)
def _step_ranges(path: Path, size: int) -> dict[str | None, tuple[int, int]]:
    """Returns each tag's first and last step in the start of a file. A purge has no tag."""
    ranges: dict[str | None, tuple[int, int]] = {}
    with path.open("rb") as file:
        for one in RecordReader().feed(file.read(size)):
            steps = [one.steps.min(), one.steps.max(), *ranges.get(one.tag, ())]
            ranges[one.tag] = min(steps), max(steps)
    return ranges


def _runs_in(folder: Path) -> list[list[Path]]:
    """Groups a folder's event files. One that starts every curve again begins another run."""
    files = _event_files(folder)
    if len(files) < 2:
        return [files]
    runs: list[list[Path]] = [[]]
    starts: dict[str | None, int] = {}
    for path in files:
        ranges = {}
        with suppress(OSError):
            ranges = _step_ranges(path, min(path.stat().st_size, _FIRST_STEPS_BYTES))
        shared = starts.keys() & ranges.keys()
        if shared and None not in ranges and all(ranges[tag][0] <= starts[tag] for tag in shared):
            runs.append([])
            starts = {}
        runs[-1].append(path)
        starts = {tag: first for tag, (first, last) in ranges.items() if first < last} | starts
    return runs


def logs_in_folder(folder: Path, parts: Iterable[Path]) -> Iterator[Log]:
    yield Log(folder, TensorBoardLog(folder))
    for run in range(1, max(len(_runs_in(one)) for one in (folder, *parts))):
        yield Log(folder / f"{folder.name} ({run + 1})", TensorBoardLog(folder, run))


def _scalars_group(part: Path, name: str) -> str:
    """Names the metric in a folder that `add_scalars` made.

    `add_scalars("Loss", {"val": x})` writes the tag `Loss` in the folder `Loss_val`.
    """
    with suppress(OSError):
        for path in _event_files(part)[:1]:
            tags = list(_first_tags(path, min(path.stat().st_size, _PEEK_BYTES)))
            if len(tags) == 1 and name.replace("/", "_").startswith(
                f"{tags[0].replace('/', '_')}_"
            ):
                return f"{tags[0]}/{name[len(tags[0]) + 1 :]}"
    return ""


def parts_of(folder: Path, below: list[str], has_events: bool) -> dict[Path, str]:
    """The folders `below` that are no runs of their own, each with a pattern for its tags."""
    splits = [name for name in below if name.lower() in _TRAINING + _HELD_OUT]
    splits = [name for name in splits if _event_files(folder / name)]
    trains = has_events or any(name.lower() in _TRAINING for name in splits)
    parts = {}
    if trains and any(map(is_held_out, splits)):
        parts = {folder / name: f"{name}/*" for name in splits}
    for name in below if has_events else ():
        inside = [folder / name]
        if not _event_files(inside[0]):  # tensorboardX makes `Loss/val`
            inside = [path.parent for path in inside[0].glob("*/*tfevents*")]
        for part in inside:
            if group := _scalars_group(part, part.relative_to(folder).as_posix()):
                parts[part] = group
    return parts


def _named(tag: str, pattern: str) -> str:
    if not pattern.endswith("*"):
        return pattern
    says_split = not {*_TRAINING, *_HELD_OUT}.isdisjoint(words(tag)[:1])
    return tag if says_split and "_vs_" not in tag else pattern[:-1] + tag


class TensorBoardLog:
    def __init__(self, path: Path, run: int = 0) -> None:
        """`run` chooses among those that were logged into one folder."""
        self._path, self._run = path, run
        folder = path if path.is_dir() else path.parent
        is_part = folder.name.lower() in _HELD_OUT and _event_files(folder.with_name("train"))
        self._pattern = f"{folder.name}/*" if is_part else "*"
        self._start_over()

    def _start_over(self) -> None:
        self._files: dict[Path, tuple[Tail, RecordReader]] = {}
        self._clock, self._numbering = Clock(), Numbering()
        self._names: defaultdict[str, set[str]] = defaultdict(set)
        self.caught_up = False

    def poll(self) -> Iterator[Change]:
        paths = self._paths()
        if any(path.exists() for path in self._files.keys() - dict(paths).keys()):
            self._start_over()  # a file that was empty has turned out to be another run's
            yield StartedOver()
        for path, pattern in paths:
            if path not in self._files:
                self._files[path] = Tail(path), RecordReader()
            tail, reader = self._files[path]
            data, started_over = tail.read()
            if started_over:
                self._start_over()
                yield StartedOver()
                return
            if data:
                yield from self._numbering.mend(self._changes(reader.feed(data), pattern))
                if reader.damaged:
                    yield Damage(f"Damaged records in {path.name} are left out.")
            if not tail.caught_up:
                self.caught_up = False
                return
        self.caught_up = True

    def _paths(self) -> list[tuple[Path, str]]:
        with suppress(OSError):
            if not self._path.is_dir():
                return [(self._path, self._pattern)]
            below = sorted(next(os.walk(self._path), ("", [], []))[1])
            parts = parts_of(self._path, below, bool(_event_files(self._path)))
            folders = {self._path: self._pattern} | parts
            runs = {one: _runs_in(one)[self._run : self._run + 1] for one in folders}
            return [(path, folders[one]) for one in folders for run in runs[one] for path in run]
        return []

    def _changes(self, columns: list[TagColumn], pattern: str) -> Iterator[Change]:
        if stamps := [column.times for column in columns]:
            self._clock.elapsed(np.concatenate(stamps))  # the earliest of any tag is the origin
        parts: defaultdict[str, list[TagColumn]] = defaultdict(list)
        purges: list[tuple[int, int]] = []
        for column in sorted(columns, key=lambda column: column.offsets[0]):
            if column.tag is None:
                purges += zip(column.offsets.tolist(), column.steps.tolist(), strict=True)
            else:
                parts[_named(column.tag, pattern)].append(column)
        if purges:
            yield Purge(min(step for _, step in purges) - 1, frozenset(self._names[pattern]))
        self._names[pattern] |= parts.keys()
        for tag, pieces in parts.items():
            offsets, steps, times, values = map(
                np.concatenate, zip(*(piece[1:] for piece in pieces), strict=True)
            )
            rows = np.argsort(offsets)
            for offset, step in purges:
                rows = rows[(offsets[rows] > offset) | (steps[rows] < step)]
            axes = RowAxes(steps.astype(float), times=self._clock.elapsed(times))
            yield from axes.points(tag, rows, values[rows])

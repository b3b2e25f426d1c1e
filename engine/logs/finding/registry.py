"""Which reader takes a file. A format is one entry of `FORMATS`."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.readers.tabular.delimited import find_layout
from tx_tui.engine.logs.formats import json_logs
from tx_tui.engine.logs.formats.csv_log import CsvLog, find_log_layout, has_values
from tx_tui.engine.logs.formats.json_logs import JsonDocumentLog, JsonLinesLog, parse_object
from tx_tui.engine.logs.formats.run_events import RunEvents
from tx_tui.engine.logs.formats.steps import Timeline
from tx_tui.engine.logs.formats.tensorboard_log import TensorBoardLog, is_event_file
from tx_tui.engine.logs.source import Log

KINDS = "TensorBoard, MLflow, W&B, trainer_state.json, CSV, JSON Lines and printed logs"
_SAMPLE_BYTES = 200_000
_MAX_DOCUMENT_BYTES = 20_000_000
_COUNTS = re.compile(r"(?i)loss|step|epoch|iter")


@dataclass
class FileSample:
    """The start of a file."""

    path: Path
    step_column: str | None
    is_named: bool
    """Whether the user named the file.

    A search also meets data and settings, so it asks for more.
    """
    patterns: Sequence[str] = ()

    @cached_property
    def head(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(_SAMPLE_BYTES)

    @cached_property
    def text(self) -> str:
        return self.head.decode("utf-8-sig", errors="replace")

    @cached_property
    def both_ends(self) -> str:
        """The start and the end of the file, since a long preamble may fill the start."""
        with self.path.open("rb") as file:
            file.seek(max(self.path.stat().st_size - _SAMPLE_BYTES, len(self.head)))
            return self.text + file.read(_SAMPLE_BYTES).decode(errors="replace")

    @cached_property
    def lines(self) -> list[dict[str, Any] | None]:
        """The file's first lines as JSON objects, with None for a line that is not one."""
        return [parse_object(line) for line in self.text.splitlines()[:200] if line.strip()]

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.step_column)

    def has_axis(self, records: Iterable[Any]) -> list[bool]:
        return [isinstance(one, dict) and json_logs.has_axis(one, self.timeline) for one in records]


def _tensorboard(file: FileSample) -> Iterator[Log]:
    if is_event_file(file.path.name) or b"brain.Event:" in file.head[:64]:
        yield Log(file.path, TensorBoardLog(file.path))


def _wandb(file: FileSample) -> Iterator[Log]:
    if file.head.startswith(b":W&B"):
        from tx_tui.engine.logs.formats.wandb_log import SIGNATURE, wandb_logs

        if not file.head.startswith(SIGNATURE):
            raise UserError(f"{file.path} is of a newer W&B. Export the run's history as CSV.")
        yield from wandb_logs(file.path, file.step_column)


def _mlflow(file: FileSample) -> Iterator[Log]:
    if file.head.startswith(b"SQLite format 3"):
        from tx_tui.engine.logs.formats.mlflow_log import database_logs

        yield from database_logs(file.path)


def _json_lines(file: FileSample) -> Iterator[Log]:
    records, steps = list(filter(None, file.lines)), file.has_axis(file.lines)
    if any(record.get("event") == "metrics" and "values" in record for record in records):
        yield Log(file.path, RunEvents(file.path))
    elif any(steps) and "log_history" not in records[0]:
        is_table = file.path.suffix.lower() in (".jsonl", ".ndjson")
        is_mostly_json = steps[0] or 2 * len(records) > len(steps)
        if is_table or (is_mostly_json and (file.is_named or sum(steps) > 1)):
            yield Log(file.path, JsonLinesLog(file.path, file.step_column))


def _json_document(file: FileSample) -> Iterator[Log]:
    start = file.text.lstrip()
    is_state = start[:1] == "{" and '"log_history"' in start
    if not (is_state or file.path.name == json_logs.TRAINER_STATE):
        is_small = file.path.stat().st_size < _MAX_DOCUMENT_BYTES
        may_be = file.is_named or (is_small and "loss" in start[:2000].lower())
        if not (re.match(r'\[\s*\{|\{\s*"', start) and may_be):
            return
        if not any(file.has_axis(json_logs.read_document(file.path).get("log_history", [])[:200])):
            return
    yield Log(file.path, JsonDocumentLog(file.path, file.step_column))


def _table(file: FileSample) -> Iterator[Log]:
    if any(file.lines[:1]) or not (layout := find_log_layout(file.text, file.timeline)):
        return
    if any(cell[:1].isdigit() for cell in layout.header):
        from tx_tui.engine.logs.formats.printed.tables import BOX_ROW

        if BOX_ROW.fullmatch(file.text.splitlines()[layout.header_line]):
            return  # `| step | 100 |` is a row of a printed box
    # Source code and prose can have `step` between commas too, but no numbers under it.
    below = [line for line in file.text.splitlines()[layout.header_line + 1 :] if line.strip()][:5]
    cell = rf"""(^|\{layout.delimiter})[ "]*-?[\d.,e+-]+[ "]*(\{layout.delimiter}|$)"""
    has_numbers = any(re.search(cell, line) for line in below)
    if has_numbers or file.path.suffix.lower() in (".csv", ".tsv"):
        yield Log(file.path, CsvLog(file.path, file.step_column))


def _described(file: FileSample) -> Iterator[Log]:
    """Takes a file that the user's patterns describe, whatever else it looks like."""
    if file.patterns:
        from tx_tui.engine.logs.formats.printed.log import PrintedLog, has_match

        if has_match(file.both_ends, file.patterns):
            yield Log(file.path, PrintedLog(file.path, file.step_column, file.patterns))


def _printed(file: FileSample) -> Iterator[Log]:
    from tx_tui.engine.logs.formats.printed.log import PrintedLog, has_printed_rows

    may_be = file.is_named or _COUNTS.search(file.both_ends)
    if may_be and has_printed_rows(file.both_ends, file.step_column, 1 if file.is_named else 2):
        yield Log(file.path, PrintedLog(file.path, file.step_column, file.patterns))


PRINTED = (".log", ".txt", ".out", ".err")
FORMATS: dict[Callable[[FileSample], Iterator[Log]], tuple[str, ...]] = {
    _tensorboard: (),  # found by folder
    _wandb: (".wandb",),
    _mlflow: (".db", ".sqlite", ".sqlite3"),
    _described: PRINTED,
    _json_lines: (".jsonl", ".ndjson", ".json", ".csv", *PRINTED),
    _json_document: (".json",),
    _table: (".csv", ".tsv", *PRINTED),
    _printed: PRINTED,
}
"""Each reader, with the suffixes that a search tries it on. A named file may have any suffix."""
SUFFIXES = tuple({suffix for suffixes in FORMATS.values() for suffix in suffixes})


def logs_in_file(
    path: Path, step_column: str | None, is_named: bool, patterns: Sequence[str] = ()
) -> list[Log]:
    """Returns the logs in a file. Raises `UserError` if the user named it and it has none."""
    file = FileSample(path, step_column, is_named, patterns)
    for reader, suffixes in FORMATS.items():
        if (is_named or path.suffix.lower() in suffixes) and (logs := list(reader(file))):
            return logs
    if is_named:
        raise UserError(_why_not(file))
    return []


def _why_not(file: FileSample) -> str:
    if not file.text.strip():
        return f"{file.path} is empty. Open it once its first line has been written."
    if file.head.startswith(b"SQLite"):
        return f"{file.path} has no runs yet."
    if "\x00" in file.text:
        return f"{file.path} is not UTF-8 text. tx-tui reads {KINDS}."
    if file.patterns:
        return f"No line of {file.path} matches --pattern. `metrics --explain` lists its lines."
    layout = find_layout(file.text)
    names = list(next(filter(None, file.lines), None) or (layout.header if layout else []))
    some = ", ".join(repr(name[:30]) for name in names[:6] if name) + ", …" * (len(names) > 6)
    missing = f"{file.path} has no column named {file.step_column or 'step'}"
    if len(names) > 1 and not has_values(names):
        return f"{missing}. Choose one with --step-column: {some}."
    return (
        f"{missing}, and no lines such as `step 10 loss 2.5`. --step-column takes another word, "
        "and --pattern says what a line means."
    )

"""The output of a script under `tx-tui run`, read as a printed log with the run's patterns."""

import os
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from tx_tui.corpora.common.atomic import write_atomically
from tx_tui.engine.logs.formats.printed.log import PrintedLog
from tx_tui.engine.runs.folder import RunFolder

_PATTERNS = "patterns.json"


def store_patterns(run: RunFolder, patterns: Sequence[str]) -> None:
    if patterns:
        write_atomically(run.path / _PATTERNS, msgspec.json.encode(list(patterns)))


def stored_patterns(run: RunFolder) -> list[str]:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((run.path / _PATTERNS).read_bytes(), type=list[str])
    return []


def output_of(run: RunFolder, patterns: Sequence[str] = ()) -> PrintedLog | None:
    """Opens a run's output with these patterns before the stored ones. None if it can't be read."""
    if not (run.output_path.is_file() and os.access(run.output_path, os.R_OK)):
        return None
    return PrintedLog(run.output_path, None, [*patterns, *stored_patterns(run)], whole_steps=True)

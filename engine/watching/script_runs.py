"""Making a script's run, with its command and its settings."""

import dataclasses
import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec

from tx_tui.corpora.printable import printable
from tx_tui.engine.alerts.launch import begin_attempt
from tx_tui.engine.config.script import SCRIPT_TASK, ScriptConfig, is_output
from tx_tui.engine.logs.settings import flatten
from tx_tui.engine.privacy.credentials import hide_in_command, hide_in_settings
from tx_tui.engine.runs.collection import create_run
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.runs.status import Status

_ASSIGNMENT = re.compile(r"(?:--|\+{0,2})([A-Za-z][\w.-]*)=(.*)", re.DOTALL)
_FLAG = re.compile(r"--([A-Za-z][\w.-]*)")
_SOURCE = re.compile(r"\.(py|sh|ya?ml|json|jsonnet|toml|gin|cfg|ini|conf)$", re.IGNORECASE)
_MOST_SOURCE_BYTES = 1_000_000


def claim_script(config: ScriptConfig, name: str | None, stem: str) -> tuple[RunFolder, Lease]:
    run = create_run(config, name, stem=stem)
    lease = Lease.claim(run.lock_dir)
    run.mailbox.reset()
    begin_attempt(run, lease, config.command)
    run.write_status(Status(state="training"))
    return run, lease


def usable_name(text: str) -> str:
    """With room for a number at its end."""
    return re.sub(r"[^\w.+ -]+", "-", text).lstrip(".+ -")[:54].strip() or SCRIPT_TASK


def script_config(
    command: Sequence[str],
    settings: object = None,
    model: object = None,
    *,
    with_options: bool = True,
) -> ScriptConfig:
    """The command's options can count as settings too. Credentials become stand-ins."""
    words, found = hide_in_command(list(map(printable, command))), dict[str, Any]()
    for at, word in enumerate(words):
        following = words[at + 1] if at + 1 < len(words) else "--"
        if match := _ASSIGNMENT.fullmatch(word):
            found[match[1]] = _typed(match[2])
        elif match := _FLAG.fullmatch(word):
            has_value = not following.startswith("--")
            found[match[1]] = _typed(following) if has_value else True
    merged = flatten(found) if with_options else {}
    merged |= flatten(model)
    with suppress(Exception):  # a config class may raise anything for a missing value
        merged |= flatten(_as_mapping(settings))
    return ScriptConfig(
        task=SCRIPT_TASK,
        command=tuple(words),
        settings=hide_in_settings(merged),
        checksum=_checksum(command),
    )


def _checksum(command: Sequence[str]) -> str:
    """A config that was edited between two runs makes them two experiments."""
    contents = []
    for before, word in pairwise(["", *command]):
        key, _, name = word.rpartition("=")
        if _SOURCE.search(name) and not is_output((key or before).lstrip("-+")):
            with suppress(OSError, ValueError):
                if (path := Path(name)).is_file() and path.stat().st_size <= _MOST_SOURCE_BYTES:
                    contents.append(path.read_bytes())
    return f"#{zlib.crc32(b''.join(contents)):08x}" if contents else ""


def _typed(text: str) -> object:
    for kind in (int, float):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(text, kind, strict=False)
    return {"true": True, "false": False}.get(text.lower(), text)


def _as_mapping(settings: Any) -> Any:
    """From a dataclass or an `argparse.Namespace` too. NumPy's numbers become Python's."""
    if dataclasses.is_dataclass(settings):
        settings = {
            each.name: getattr(settings, each.name) for each in dataclasses.fields(settings)
        }
    if not isinstance(settings, Mapping):
        settings = getattr(settings, "__dict__", {})
    return {key: _plain(value) for key, value in settings.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping) or dataclasses.is_dataclass(value):
        return _as_mapping(value)
    return value.item() if getattr(value, "shape", None) == () else value

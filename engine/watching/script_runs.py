"""Making a script's run, and letting a `watch` inside `tx-tui run` join the run that is there."""

import dataclasses
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from tx_tui.corpora.atomic import FOLDER_MODE
from tx_tui.corpora.printable import printable
from tx_tui.engine.config.script import SCRIPT_TASK, ScriptConfig
from tx_tui.engine.logs.settings import flatten, is_secret
from tx_tui.engine.runs.collection import create_run
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.lease import Lease, holder
from tx_tui.engine.runs.mailbox import Mailbox
from tx_tui.engine.runs.status import Status

RUN_VARIABLE = "TX_TUI_RUN"
_JOINING_SECONDS = 10
_ASSIGNMENT = re.compile(r"(?:--|\+{0,2})([A-Za-z][\w.-]*)=(.*)", re.DOTALL)
_FLAG = re.compile(r"--([A-Za-z][\w.-]*)")
_HIDDEN = "(hidden)"


def claim_script(config: ScriptConfig, name: str | None, stem: str) -> tuple[RunFolder, Lease]:
    run = create_run(config, name, stem=stem)
    lease = Lease.claim(run.lock_dir)
    run.mailbox.reset()
    run.write_status(Status(state="training"))
    return run, lease


def usable_name(text: str) -> str:
    """With room for a number at its end."""
    return re.sub(r"[^\w.+ -]+", "-", text).lstrip(".+ -")[:54].strip() or SCRIPT_TASK


def script_config(
    command: Sequence[str], settings: object = None, *, with_options: bool = True
) -> ScriptConfig:
    """The command's options can count as settings too. Secrets are left out, as runs get shared."""
    words, found = list(map(printable, command)), dict[str, Any]()
    for at, word in enumerate(words):
        following = words[at + 1] if at + 1 < len(words) else "--"
        if match := _ASSIGNMENT.fullmatch(word):
            found[match[1]] = _typed(match[2])
            if is_secret(match[1]):
                words[at] = word[: match.start(2)] + _HIDDEN
        elif match := _FLAG.fullmatch(word):
            has_value = not following.startswith("--")
            found[match[1]] = _typed(following) if has_value else True
            if has_value and is_secret(match[1]):
                words[at + 1] = _HIDDEN
    merged = flatten(found) if with_options else {}
    with suppress(Exception):  # a config class may raise anything for a missing value
        merged |= flatten(_as_mapping(settings))
    shown = {key: _HIDDEN if is_secret(key) else value for key, value in merged.items()}
    return ScriptConfig(task=SCRIPT_TASK, command=tuple(words), settings=shown)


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


class Joint:
    """Where a `watch` meets the supervisor of `tx-tui run`.

    The watch asks, by making a folder. The supervisor agrees, by making an inbox in it. From then
    on the watch writes the events and the status, and gets every command but `Stop`.
    """

    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self._request = run.path / "watch"
        self._inbox = self._request / "inbox"
        self.mailbox = Mailbox(self._inbox)

    @classmethod
    def join(cls) -> "Joint | None":
        """Only the first watch of a command that is still running can."""
        if not (path := os.environ.get(RUN_VARIABLE)):
            return None
        joint = cls(RunFolder(Path(path)))
        deadline = time.monotonic() + _JOINING_SECONDS
        with suppress(OSError):
            joint._request.mkdir(FOLDER_MODE)
            while joint.run.is_live() and time.monotonic() < deadline:
                if joint._inbox.is_dir():
                    return joint
                time.sleep(0.01)
        return None

    @property
    def requested(self) -> bool:
        return self._request.is_dir()

    @property
    def lease(self) -> Lease:
        """The supervisor's. A script's run is claimed only once."""
        owner = holder(self.run.lock_dir)
        return Lease(self.run.lock_dir / "1", owner.token if owner else "")

    def agree(self) -> None:
        self.mailbox.reset()

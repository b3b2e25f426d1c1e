"""Making a script's run, with its command and its settings."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from tx_tui.corpora.common.atomic import append_line
from tx_tui.corpora.common.home import runs_dir
from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import UserError
from tx_tui.engine.alerts.launch import begin_attempt
from tx_tui.engine.config.script import SCRIPT_TASK, ScriptConfig
from tx_tui.engine.logs.settings import flatten
from tx_tui.engine.privacy.credentials import hide_in_command, hide_in_settings
from tx_tui.engine.runs.events import Mark, encode
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.lease import Lease, await_silence
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.store.collection import create_run, is_run_name, list_runs
from tx_tui.engine.watching.checksum import checksum
from tx_tui.engine.watching.joint import Joint

_ASSIGNMENT = re.compile(r"(?:--|\+{0,2})([A-Za-z][\w.-]*)=(.*)", re.DOTALL)
_FLAG = re.compile(r"--([A-Za-z][\w.-]*)")


def claim_script(
    config: ScriptConfig, name: str | None, stem: str, resume: bool = False
) -> tuple[RunFolder, Lease]:
    """Makes a run. With `resume`, it goes on in the run of that name if there is one."""
    if resume and name and (earlier := free_run(name)):
        return earlier, _claim_again(earlier, config)
    run = create_run(config, name, stem=stem)
    lease = Lease.claim(run.lock_dir)
    run.mailbox.reset()
    begin_attempt(run, lease, config.command)
    run.write_status(Status(state="training"))
    return run, lease


def free_run(name: str) -> RunFolder | None:
    """Returns the script's run of this name, if there is one. It refuses one that is live."""
    run = RunFolder(runs_dir() / name)
    if not (is_run_name(name) and RunFolder.is_run(run.path)):
        return None
    if not run.script() or run.is_packed:
        raise UserError(f"Run {name!r} is not a script's own run. Choose another name.")
    # A command, or its watch, may have outlived the supervisor.
    for lock_dir in run.lock_dir, run.command_lock_dir, Joint(run).lock_dir:
        if owner := await_silence(lock_dir):
            raise UserError(
                f"Run {name!r} is still running on {owner.host} (process {owner.pid}). "
                "End it with `tx-tui stop`, or choose another name."
            )
    return run


def latest_run_name(name: str, **settings: object) -> str:
    """Returns `name`, or the name with a number that the script's latest run was given instead.

    A run that has these `settings` comes before a later one that does not.
    """
    numbered = re.compile(rf"{re.escape(name)}|{re.escape(usable_name(name))}(-\d+)?")
    scripts = {run.name: run.script() for run in list_runs() if numbered.fullmatch(run.name)}
    found = {name: script.settings for name, script in scripts.items() if script}
    wanted = hide_in_settings(flatten(settings)).items()
    alike = (name for name, own in found.items() if all(own.get(k) == v for k, v in wanted))
    return next(alike, next(iter(found), name))


def _claim_again(run: RunFolder, config: ScriptConfig) -> Lease:
    before, earlier = run.status(), run.script() or config
    with run.claiming() as lease:
        begin_attempt(run, lease, config.command)
        Joint(run).clear()
        # What the script gave to `watch` holds until it calls `watch` again.
        options = script_config(earlier.command).settings
        given = {key: value for key, value in earlier.settings.items() if key not in options}
        run.write_config(replace(config, settings=given | config.settings))
        mark = Mark(before.step, "restarted", f"Attempt {lease.number}")
        append_line(run.events_path, encode(mark))
        if run.output_path.exists():
            append_line(run.output_path, f"tx-tui: Attempt {lease.number} starts here.\n".encode())
        run.write_status(
            Status(
                state="training",
                step=before.step,
                steps=before.steps,
                best_step=before.best_step,
                best_scores=before.best_scores,
            )
        )
    return lease


def usable_name(text: str) -> str:
    """Turns any text into a run's name, with room for a number at its end."""
    return re.sub(r"[^\w.+ -]+", "-", text).lstrip(".+ -")[:54].strip() or SCRIPT_TASK


def script_config(
    command: Sequence[str],
    settings: object = None,
    model: object = None,
    *,
    with_options: bool = True,
) -> ScriptConfig:
    """Makes a script's config. Options can count as settings, and credentials become stand-ins."""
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
        checksum=checksum(command),
    )


def _typed(text: str) -> object:
    for kind in (int, float):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(text, kind, strict=False)
    return {"true": True, "false": False}.get(text.lower(), text)


def _as_mapping(settings: Any) -> Any:
    """Turns settings, also a dataclass or a namespace, into a dict of plain Python values."""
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

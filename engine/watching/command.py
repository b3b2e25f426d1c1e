"""Starting a command as a run, and stopping one that has lost its supervisor."""

import json
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tx_tui.corpora.common.atomic import PRIVATE_MODE
from tx_tui.corpora.errors import UserError
from tx_tui.engine.alerts.target import target_of_command
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.watching.outside.family import Family, Interruption
from tx_tui.engine.watching.script_runs import claim_script, script_config, usable_name

_SCRIPT_SUFFIXES = (".py", ".sh")


class Supervised(NamedTuple):
    run: RunFolder
    supervisor: int
    """The supervisor's process id.

    SIGINT makes it stop the command, and it passes `WARNINGS` on.
    """


def start_command(
    command: Sequence[str],
    name: str | None = None,
    relay: int | None = None,
    patterns: Sequence[str] = (),
    resume: bool = False,
) -> Supervised:
    """Starts a command under a supervisor, which outlives this process, and returns at once.

    `relay` is a pipe, to which the supervisor writes the output and the end.
    """
    from tx_tui.engine.logs.formats.printed.patterns import check_patterns
    from tx_tui.engine.logs.formats.printed.script_output import store_patterns

    _check_program(command)
    check_patterns(patterns)
    scripts = (word for word in command if word.endswith(_SCRIPT_SUFFIXES))
    stem = usable_name(Path(next(scripts, command[0])).stem)
    with target_of_command(command) as words:
        run, lease = claim_script(script_config(words), name, stem, resume)
        run.output_path.touch(PRIVATE_MODE)  # scripts print their tokens
        with suppress(OSError):  # an earlier release made it, or the file system has no modes
            run.output_path.chmod(PRIVATE_MODE)
        store_patterns(run, patterns)
        pipes = [] if relay is None else [relay]
        arguments = ["-" if relay is None else str(relay)]
        module = "tx_tui.engine.watching.outside.supervisor"
        stdin = json.dumps(words).encode()
        return Supervised(run, lease.pass_to_module(module, run.log_path, arguments, pipes, stdin))


def _check_program(command: Sequence[str]) -> None:
    if not command:
        raise UserError("There is no command to run. Write `tx-tui run -- python train.py`.")
    program = command[0]
    if shutil.which(program):
        return
    if os.path.isfile(program):  # noqa: PTH113 (never raises)
        hint = f"Put its interpreter first, as in `tx-tui run -- python {program}`."
    elif " " in program or "=" in program:
        hint = "No shell reads the command: leave out the quotes, and set variables with `env`."
    else:
        hint = "Check its spelling, and your PATH."
    raise UserError(f"{program[:200]!r} is no program that can be run. {hint}")


def stop_orphan(run: RunFolder) -> bool:
    """Interrupts a command whose supervisor was killed. False if there is none."""
    if not (pid := run.orphan()):
        return False
    family = Family(pid)
    with suppress(OSError):
        family.session = os.getsid(pid)  # it may be a process that the command left behind
    interruption = Interruption(family)
    interruption.escalate()
    while not interruption.over:
        interruption.follow_up()
        time.sleep(0.05)
    with suppress(OSError):  # it then still shows as interrupted
        run.write_status(replace(run.status(), state="stopped", cause="", abilities=()))
    return True

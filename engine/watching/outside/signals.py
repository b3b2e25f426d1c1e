"""Passes a scheduler's warning on to the process that saves, whatever launchers lie between."""

import signal
from contextlib import suppress

import psutil

from tx_tui.engine.watching.outside.family import Family, catches

WARNINGS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")


def pass_on(family: Family, number: int) -> None:
    """Sends the signal to the outermost processes that have a handler for it.

    Their children, such as a data loader's workers or torchrun's ranks, are theirs to tell.
    SIGTERM also ends the launchers above them; if no process handles it, it ends all.
    """
    members = family.search(with_descendants=True)
    above = {process: _ancestors(process) & members for process in members}
    handlers = {process for process in members if catches(process, number)}
    # A shell runs its trap only after the command that it waits for, so that is told as well.
    shields = {process for process in handlers if not _is_shell(process)}
    told = {process for process in handlers if not above[process] & shields}
    if number == signal.SIGTERM:
        told = told.union(*(above[process] for process in told)) if shields else members
    elif not told:
        told = {process for process in members if process.pid == family.session}
    for process in told:
        with suppress(psutil.Error):
            process.send_signal(number)


def _ancestors(process: psutil.Process) -> set[psutil.Process]:
    with suppress(psutil.Error):
        return set(process.parents())
    return set()


def _is_shell(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.exe().rpartition("/")[2] in _SHELLS
    return False

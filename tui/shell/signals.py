"""Ending well when the terminal goes away, or when the process is told to end."""

import os
import select
import signal
import stat
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from tx_tui.corpora.errors import UserError
from tx_tui.tui.shell.hang_up import release_hang_up
from tx_tui.tui.shell.host import Host

_STDIN, _STDOUT, _STDERR = range(3)
_SECONDS_TO_RESTORE_TERMINAL = 5


def guard(host: Host, close_app: Callable[[], object]) -> None:
    """Handles signals: a hang-up detaches the host's runs; SIGTERM and SIGINT save and stop them.

    The work is done in threads, as the app's own may be stuck writing to a dead terminal.
    """

    def end_process(grace_seconds: float) -> None:
        with suppress(UserError):
            host.close()
        time.sleep(grace_seconds)
        os._exit(0)

    def hang_up() -> None:
        # Textual spins on a dead terminal, which would slow the last save to a crawl.
        never_readable, _ = os.pipe()
        os.dup2(never_readable, _STDIN)
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, _STDOUT)
        os.dup2(nowhere, _STDERR)
        end_process(0)

    def await_hang_up() -> None:
        """Waits for the terminal to close.

        No SIGHUP comes if it isn't ours, or a shell keeps it back.
        """
        poller = select.poll()
        poller.register(_STDIN, 0)  # a hang-up is reported unasked
        if any(events & select.POLLHUP for _, events in poller.poll()):
            hang_up()

    def terminate(*_: object) -> None:
        host.request_stop()
        close_app()
        _start(lambda: end_process(_SECONDS_TO_RESTORE_TERMINAL))

    signal.signal(signal.SIGHUP, lambda *_: _start(hang_up))
    signal.signal(signal.SIGTERM, terminate)
    signal.signal(signal.SIGINT, terminate)
    release_hang_up()
    if stat.S_ISCHR(os.fstat(_STDIN).st_mode):  # `isatty` denies a terminal that has just gone
        _start(await_hang_up)


def _start(work: Callable[[], None]) -> None:
    threading.Thread(target=work, name="signals", daemon=True).start()

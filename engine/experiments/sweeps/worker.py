"""A process that trains one run of a sweep after another, so that torch is loaded once.

Each line of its input names a run and the token of its lease. When the input closes, as it does
when the scheduler is killed, the run in hand saves and stops.
"""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from tx_tui.engine.hosting.heap import collect_less
from tx_tui.engine.hosting.session import Session
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.lease import Lease


class Worker:
    """The scheduler's handle on a worker process. With a `card`, the process sees no other."""

    def __init__(self, card: str | None, log_path: Path) -> None:
        with log_path.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
                env=os.environ | ({"CUDA_VISIBLE_DEVICES": card} if card else {}),
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def train(self, run: RunFolder, lease: Lease) -> None:
        assert self._process.stdin
        lease.pass_to(self._process.pid)
        self._process.stdin.write(f"{json.dumps([str(run.path), lease.token])}\n".encode())

    def close(self) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        threading.Thread(target=self._process.wait, daemon=True).start()


def main() -> None:
    collect_less()
    orders: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    session: Session | None = None
    ending = False

    def end(*_: object) -> None:
        nonlocal ending
        ending = True
        if session:
            session.control.stop = True
        orders.put(None)

    def listen() -> None:
        # Unbuffered, as Python can't exit while a thread holds the lock of sys.stdin.
        for line in os.fdopen(0, "rb", buffering=0):
            orders.put(line)
        end()

    signal.signal(signal.SIGTERM, end)
    signal.signal(signal.SIGINT, end)
    threading.Thread(target=listen, daemon=True).start()
    while order := orders.get():
        path, token = json.loads(order)
        run = RunFolder(Path(path))
        if lease := Lease.inherit(run.lock_dir, token):
            session = Session(run, lease)
            session.control.stop |= ending
            session.run()


if __name__ == "__main__":
    main()

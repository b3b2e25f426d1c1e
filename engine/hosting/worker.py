"""An engine in a process of its own: `python -m tx_tui.engine.hosting.worker RUN TOKEN`.

`launch.spawn` starts it. For several ranks it becomes torchrun, which starts it again for each.
"""

import os
import sys
from pathlib import Path

from tx_tui.engine.hosting.heap import collect_less
from tx_tui.engine.hosting.session import Session
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.training import ranks


def _torchrun_command(nproc: int) -> list[str]:
    python = [sys.executable, "-P", "-m"]  # -P: nothing is imported from the working directory
    # --standalone takes a free port.
    options = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={nproc}", "--no-python"]
    return [
        *python,
        "torch.distributed.run",
        *options,
        *python,
        "tx_tui.engine.hosting.worker",
        *sys.argv[1:],
    ]


def main() -> None:
    collect_less()
    if ranks.is_follower():
        return ranks.follow()
    run = RunFolder(Path(sys.argv[1]))
    if not ranks.under_torchrun():
        sys.stdin.read()  # the parent closes it once the lease is ours
        if (nproc := run.config().nproc) > 1:
            os.execv(sys.executable, _torchrun_command(nproc))

    if not (lease := Lease.inherit(run.lock_dir, sys.argv[2])):
        sys.exit("The run's folder was deleted, moved or taken over before its engine started.")
    session = Session(run, lease)
    session.control.stop_on_signals()
    session.run()


if __name__ == "__main__":
    main()

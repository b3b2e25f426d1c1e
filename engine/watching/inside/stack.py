"""Where a script stands while it is silent, for the warning of a stall."""

import sys
import sysconfig
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from types import FrameType

from tx_tui.corpora.common.atomic import write_atomically
from tx_tui.engine.runs import trouble
from tx_tui.engine.runs.journal import Journal


def report_stack(journal: Journal, until: threading.Event) -> None:
    """Starts a thread that tells where the calling thread stands, whenever that nears a stall."""
    watched = threading.get_ident()

    def report() -> None:
        text = place(sys._current_frames()[watched]).encode(errors="replace")
        journal.write(lambda run: write_atomically(run.stack_path, text))

    def keep_reporting() -> None:
        while not until.wait(trouble.STACK_SECONDS):
            if time.time() - journal.status.progressed_at > trouble.STALL_SECONDS / 2:
                with suppress(Exception):  # the stall is then told without a place
                    report()

    threading.Thread(target=keep_reporting, name="stack", daemon=True).start()


def place(innermost: FrameType) -> str:
    """Names the user's own innermost line, and the library's function that it waits for.

    No line of code is quoted, as one could hold a secret.
    """
    frames = list(traceback.walk_stack(innermost))
    own = next((one for one in frames if not _is_library(one[0].f_code.co_filename)), frames[0])

    def named(frame: FrameType, line: int) -> str:
        name = frame.f_code.co_name
        where = f"{Path(frame.f_code.co_filename).name}:{line}"
        return where if name == "<module>" else f"{where} in {name}"

    return named(*own) if own == frames[0] else f"{named(*own)}, inside {named(*frames[0])}"


def _is_library(file: str) -> bool:
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return is_installed or file.startswith(("<frozen", sysconfig.get_path("stdlib")))

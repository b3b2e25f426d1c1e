"""How a watched script ended, as far as that can be known from inside it."""

import opcode
import sys
import threading
from types import FrameType

from tx_tui.corpora.common.printable import printable
from tx_tui.engine.runs.status import State


class UnknownExit(BaseException):
    """Stands for a `SystemExit` that was not seen. Python shows none to `atexit` functions."""


class MainScript:
    """The main thread's outermost frame, which still tells at exit whether it ran to its end."""

    def __init__(self) -> None:
        frame: FrameType | None = sys._current_frames().get(threading.main_thread().ident or 0)
        while frame and frame.f_back:
            frame = frame.f_back
        self._frame = frame

    def error_at_exit(self) -> BaseException | None:
        if hasattr(sys, "ps1"):  # in an interactive session, the last error ended nothing
            return None
        if frame := self._frame:
            last_instruction = opcode.opname[frame.f_code.co_code[frame.f_lasti]]
            if "RETURN_" in last_instruction:
                return None
        return getattr(sys, "last_value", None) or UnknownExit()


def outcome(error: BaseException | None, was_stopped: bool) -> tuple[State, str]:
    """The run's last state, and its cause."""
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return "stopped" if was_stopped else "finished", ""
    if isinstance(error, KeyboardInterrupt):
        return "stopped", ""
    if isinstance(error, UnknownExit):
        cause = "The script exited with an unknown code. Use `with watch(...)`, or call `close`."
        return "stopped", "" if was_stopped else cause
    first_line = str(error).strip().partition("\n")[0][:300]
    return "failed", printable(f"{type(error).__name__}: {first_line}".removesuffix(": "))

"""The way in, and the one place where an error becomes a line and an exit code."""

import gc
import os
import signal
import sys
import warnings
from contextlib import suppress

from tx_tui.corpora.errors import Caution, UserError
from tx_tui.engine.hosting.heap import collect_less
from tx_tui.engine.training import ranks
from tx_tui.tui.cli.output import abandon, note
from tx_tui.tui.shell.encoding import escape_what_is_lacking
from tx_tui.tui.shell.hang_up import hold_hang_up


def main() -> None:
    if os.name == "nt":  # detaching and stopping rest on POSIX signals and sessions
        sys.exit("tx-tui: On Windows this needs WSL. Run `wsl --install`, and install it in there.")
    collect_less()
    if ranks.is_follower():
        ranks.follow()
        return
    if next((word for word in sys.argv[1:] if word[:1] != "-"), "") in ("train", "resume", "sweep"):
        hold_hang_up()
    if sys.argv[1:2] in ([], ["open"]):
        gc.disable()  # until the app is up: imports make many objects and little garbage
    _open_closed_streams()
    escape_what_is_lacking()
    sys.exit(run(sys.argv[1:]))


def _open_closed_streams() -> None:
    """Opens streams closed as by `>&-`.

    A run's file would else get their number, and their output.
    """
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            stream = open(os.devnull, mode, encoding="utf-8")  # noqa: PTH123, SIM115
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)


def _show_warning(
    message: Warning | str, category: type[Warning], *_: object, **__: object
) -> None:
    with suppress(OSError):  # a terminal that has gone is no reason to give up
        note(f"{'tx-tui' if category is Caution else category.__name__}: {message}")


def run(arguments: list[str]) -> int:
    try:
        with warnings.catch_warnings(action="default", category=Caution):
            warnings.showwarning = _show_warning
            code = _dispatch(arguments)
        sys.stdout.flush()
        return code
    except UserError as error:
        note(f"tx-tui: {error}")
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        abandon(sys.stdout)
        return 1
    except OSError as error:
        abandon(sys.stdout)
        where = f" ({error.filename})" if error.filename else ""
        note(f"tx-tui: {error.strerror or error}{where}. Check the path, rights and free space.")
        return 1
    except Exception as error:
        if os.environ.get("TX_TUI_DEBUG"):
            raise
        note(
            f"tx-tui: Unexpected {type(error).__name__}: {str(error)[:300]}. For a bug report, "
            "repeat this with TX_TUI_DEBUG=1, and add what `tx-tui doctor` prints."
        )
        return 1


def _dispatch(arguments: list[str]) -> int:
    # Loading the parser would take a third of the time to the first chart, and these need none.
    is_plain_open = arguments[:1] == ["open"] and len(arguments) > 1
    has_options = any(argument.startswith("-") for argument in arguments)
    is_completing = "_TX_TUI_COMPLETE" in os.environ
    if (is_plain_open or not arguments) and not (has_options or is_completing):
        from tx_tui.tui.cli.screen import open_app

        open_app(arguments[1:])
        return 0

    from tx_tui.tui.cli.parser import parse_and_run

    return parse_and_run(arguments)

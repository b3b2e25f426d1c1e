"""The installed command in a real pseudo-terminal."""

import re
import signal
import sys
from pathlib import Path

import pytest

from tests.end_to_end.conftest import COMMAND
from tests.tui.driving import TINY
from tests.waiting import wait_until
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs import lease
from tx_tui.engine.runs.store.collection import find_run

ENDLESS = ["train", "copy", "--name", "long", "--steps", "1000000"]
ENDLESS += [word for setting in TINY.split() for word in ("--set", setting)]


@pytest.mark.slow
def test_the_start_screen_needs_no_torch_and_is_silent_when_idle(terminal):
    app = terminal(NO_COLOR="1")
    app.sees("Cicero", "about", "q quit")
    if sys.platform == "linux":
        assert "libtorch" not in Path(f"/proc/{app.child.pid}/maps").read_text()

    app.send("s")
    app.sees("✓ ")
    app.send("\t")  # into a field, where a cursor would blink
    app.sees("f1 help")
    app.until(lambda: not app.read(timeout=2.5))  # longer than any of the app's timers
    assert not re.search(rb"\x1b\[[\d;]*\b[34]8;[25];", app.received), "a colour was sent"

    app.send("\x11")
    assert app.ends() == 0
    assert b"\x1b[?1049l" in app.received


@pytest.mark.slow
def test_a_run_outlives_its_terminal_and_is_controlled_from_another(terminal):
    first = terminal(*ENDLESS)
    first.sees("long", "training", "Loss")
    run = find_run("long")

    # Nobody reads this terminal now, so it fills up and blocks.
    step = run.status().step
    wait_until(lambda: run.status().step > step + 200)
    first.hang_up()
    wait_until(lambda: not first.child.isalive())
    assert lease.holder(run.lock_dir).pid != first.child.pid
    step = run.status().step
    wait_until(lambda: run.status().step > step)

    second = terminal("open", "long", "--ascii")
    second.sees("training", "Loss", "follows training")
    second.send(" ")
    second.sees("paused", "space continue")
    second.send("i\x15dk 3 4\x7f7\r")  # in one burst, as over a slow link
    second.sees("> dk 3 7")
    assert second.received.isascii()
    second.send("\x11")
    assert second.ends() == 0
    assert b"tx-tui open long" in second.received
    assert run.status().state == "paused"

    third = terminal("open", "long")
    third.sees("paused")
    third.send("k")
    third.sees("stopped", "r resume")
    history = History.of_run(run)
    history.load()
    steps = history.series["train/loss"].steps.tolist()
    assert steps == list(range(1, run.status().step + 1))


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["SIGTERM", pytest.param("Ctrl+C", marks=pytest.mark.quality)])
def test_being_told_to_end_saves_and_stops(terminal, ending):
    app = terminal(*ENDLESS)
    app.sees("training")
    run = find_run("long")
    app.until(lambda: run.status().step > 0)
    if ending == "SIGTERM":
        app.child.kill(signal.SIGTERM)
    else:
        app.send("\x03")
    assert app.ends() == 0
    assert b"\x1b[?1049l" in app.received
    assert b"tx-tui resume long" in app.received
    assert run.status().state == "stopped"
    assert run.checkpoints()[-1].step == run.status().step


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere only SIGHUP tells of the loss")
def test_the_app_ends_when_its_terminal_goes_without_a_signal(terminal):
    # The shell leads the session, so the hang-up signal goes to it alone, and it ignores it.
    shell = terminal("-c", 'trap "" HUP; "$0"; true', COMMAND, command="/bin/sh")
    shell.sees("Cicero")
    shell.hang_up()
    wait_until(lambda: not shell.child.isalive())

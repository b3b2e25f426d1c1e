import math

import numpy as np
import psutil

from tests.tui.driving import watching
from tests.tui.widgets.playground.fakes import FakeClient
from tx_tui.engine.logs.formats.run_events import RunEvents
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.events import Metrics
from tx_tui.engine.runs.inbox import commands
from tx_tui.engine.runs.lease import holder
from tx_tui.engine.runs.queries import Refusal
from tx_tui.engine.runs.status import Status
from tx_tui.engine.training.profiling.profiler import append
from tx_tui.engine.watching.command import start_command
from tx_tui.engine.watching.script_runs import claim_script, script_config
from tx_tui.engine.watching.texts import encode_text
from tx_tui.tui.widgets.charts.render.heat_map import cells_of
from tx_tui.tui.widgets.charts.render.panels import ChartCurve
from tx_tui.tui.widgets.charts.render.view import ChartView
from tx_tui.tui.widgets.playground import controller


def _script_run(**status):
    run, _ = claim_script(script_config(["python", "train.py", "[/b]"]), "mine", "mine")
    run.write_status(Status(**{"state": "training", "step": 20} | status))
    for step in range(21):
        append(run.events_path, Metrics(step, step, 0, {"loss": 3 - step / 10}))
    return run


async def test_output_follows_its_end_and_can_be_searched():
    run = _script_run()
    run.output_path.write_text(
        "".join(f"line {n} [/b] {'Needle' * (n in (7, 90))}\n" for n in range(200))
    )
    async with watching(run) as user:
        await user.sees("python train.py '[/b]'", "line 199 [/b]", "Loss")
        assert "pause" not in user.lines[-1]
        with run.output_path.open("a") as output:
            output.write("\r 1%\r 2%")
        await user.sees(" 2%")
        await user.press("v", "slash")
        await user.fill("needle")
        await user.press("enter")
        await user.sees("line 90 [/b] Needle", "2 of 2")
        await user.press("up")
        await user.sees("line 7 [/b] Needle", "1 of 2")
        await user.press("v", "r")
        await user.sees("Loss", "script keeps its own")
        for answer, sent in ("enter", []), ("y", [commands.Stop()]):
            await user.press("k")
            await user.sees("Stop the script?")
            await user.press(answer)
            await user.no_longer_sees("Stop the script?")
            assert list(run.mailbox.take_commands()) == sent


async def test_the_output_has_the_room_until_there_is_something_to_chart():
    run, _ = claim_script(script_config(["python", "train.py"]), "mine", "mine")
    run.output_path.write_text("".join(f"line {n}.\n" for n in range(30)))
    async with watching(run) as user:
        await user.sees("line 21.", "line 29.")
        append(run.events_path, Metrics(1, 1, 0, {"loss": 3}))
        await user.no_longer_sees("line 21.")
        await user.sees("line 29.")


async def test_the_last_answer_stays_when_the_script_ends_and_no_longer_follows(monkeypatch):
    monkeypatch.setattr(controller, "QueryClient", FakeClient)
    run = _script_run(abilities=("answer",))
    async with watching(run) as user:
        await user.sees("si vales", "follows training")
        user.app.screen.playground._controller.clients[0].refusal = Refusal("It has ended.")
        run.write_status(Status(state="finished", step=20))
        await user.no_longer_sees("follows training")
        await user.until(lambda: not user.app.screen.playground.waiting)
        await user.sees("finished", "answered at step 10", "nihil")


async def test_the_stop_key_reaches_a_script_whose_supervisor_was_killed():
    run, _ = start_command(["sh", "-c", "trap 'echo saved' INT; echo $((6 * 7)) up; sleep 99"])
    async with watching(run) as user:
        await user.sees("42 up")
        psutil.Process(holder(run.lock_dir).pid).kill()
        await user.sees("The script goes on", "k stop")
        await user.press("k", "y")
        await user.sees("stopped")
        await user.no_longer_sees("k stop")
        await user.until(lambda: run.output_path.read_text().endswith("saved\n"))


async def test_the_layer_that_blew_up_shows_in_its_row():
    run = _script_run(abilities=("pause", "rate"))
    for step in range(21):
        sizes = {"h.0": 1, "h.1": 1 if step < 10 else 100 if step < 20 else math.nan}
        values = {
            f"{kind}/{name}": sizes[name] for kind in ("gradient", "update") for name in sizes
        }
        append(run.profile_path, Metrics(step, step, 0, values | {"step_ms/data": 12.5}))
    async with watching(run) as user:
        await user.sees("Loss", "pause")
        await user.command("Layers")
        await user.sees("Gradient norm by layer", "Update over weights")
        calm, blown = (next(line for line in user.lines if name in line) for name in ("h.0", "h.1"))
        assert "█" not in calm
        assert blown.index("█") < blown.index("×") < blown.index("NaN")
        await user.command("Layers")
        await user.sees("Step time", "data 12.5")
        await user.command("Layers")
        await user.sees("Loss")


def test_a_column_of_the_heat_map_keeps_its_highest_sample(tmp_path):
    values = np.random.default_rng(0).random(100)
    for step, value in enumerate(values.tolist()):
        append(tmp_path / "profile", Metrics(step, 0, 0, {"x": value}))
    history = History("", RunEvents(tmp_path / "profile"))
    history.load()
    cells = cells_of(ChartCurve(history, "x", "", 0), ChartView(), (0, 200), 20)
    assert cells.tolist() == [*values.reshape(10, 10).max(axis=1), *[-1] * 10]


async def test_an_empty_panel_gives_up_its_room_and_a_long_line_scrolls():
    run = _script_run()
    run.output_path.touch()
    async with watching(run) as user:
        await user.sees("Loss", "last training loss 1.000")
        assert "Output" not in user.text
        run.output_path.write_text("start" + "." * 90 + "finish\n")
        await user.sees("Output", "start")
        assert "finish" not in user.text
        await user.press("v", *["right"] * 25)
        await user.sees("finish")


async def test_without_metrics_the_output_has_the_charts_room():
    run, _ = claim_script(script_config(["python", "train.py"]), "mine", "mine")
    run.write_status(Status(state="training"))
    run.output_path.write_text("".join(f"file {n} of the data\n" for n in range(18)))
    async with watching(run) as user:
        await user.sees("file 0 of", "file 17 of", "no metrics yet")
        append(run.events_path, Metrics(1, 1, 0, {"loss": 3.0}))
        await user.sees("Loss", "file 17 of")


async def test_logged_texts_are_shown_by_step():
    run = _script_run()
    run.output_path.write_text("printed\n")
    async with watching(run) as user:
        await user.sees("printed")
        run.texts_path.write_bytes(
            b"".join(encode_text(step, "sample", f"[/b] \x1b{step} words") for step in (10, 20))
        )
        await user.sees("Texts at step 20", "sample: [/b] 20 words")
        await user.press("v", "v", "left")
        await user.sees("sample: [/b] 10 words", "1 of 2")
        await user.press("v")
        await user.sees("Loss", "printed")

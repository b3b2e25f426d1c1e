import re

import pytest
from textual.command import CommandPalette

from tests.engine import small
from tests.tui.driving import TINY, untrained_run, using, watching
from tests.waiting import until
from tx_tui.engine.config.settings import build_config, parse_assignments
from tx_tui.engine.hosting.launch import claim
from tx_tui.engine.runs.inbox import commands
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.runs.status import Activity, Status
from tx_tui.engine.runs.store.collection import create_run, list_runs, rename_run
from tx_tui.tui.shell.command_palette import commands_of
from tx_tui.tui.widgets.start.settings_form import SettingsForm


def claimed(name="tiny", **changes):
    run = create_run(build_config("copy", changes=parse_assignments(TINY.split()) | changes), name)
    return run, claim(run)


def attachable(**status):
    """A live run whose engine is the test."""
    run = untrained_run("elsewhere", **status)
    Lease.claim(run.lock_dir)
    run.mailbox.reset()
    return run


async def answered(user, step=None):
    def has_answer():
        playground = user.app.screen.playground
        if playground is None or len(playground.tabs) == 1:
            return False
        side = playground.view.own
        assert not side.refused, side.note
        return side.answer is not None and step in (None, side.step)

    await user.until(has_answer)


@pytest.mark.parametrize(
    ("lesson", "data", "task", "score"),
    [
        ("Copy", "", "copy", "exact"),
        pytest.param("Numbers", "", "translate", "BLEU", marks=pytest.mark.quality),
        pytest.param("Cicero", "atticus", "cicero", "top-1", marks=pytest.mark.quality),
    ],
)
async def test_each_task_trains_charts_and_answers(request, lesson, data, task, score):
    if data:
        request.getfixturevalue("mirror")
    async with using() as user:
        await user.choose(lesson)
        await user.press("s")
        await user.sees("✓")
        form = user.app.screen.query_one(SettingsForm)
        form.set_field("data.source", data)
        form.set_field("more", f"{TINY} steps=1000000 vocab_size=200")
        user.app.simulate_key("enter")
        await user.sees(f"{task}-1", "● training", "cpu", "eta", "Loss", "Tokens/s")
        await user.until(lambda: re.search(rf"{score} \d", user.lines[0]))
        assert user.lines[-1].rstrip().endswith("? help  q quit")

        history = user.app.screen.board.histories[0]
        await user.until(lambda: "train/loss" in history.series)
        points, chart = len(history.series["train/loss"]), [line[:38] for line in user.lines[4:14]]
        await user.until(lambda: len(history.series["train/loss"]) > points)
        await user.until(lambda: [line[:38] for line in user.lines[4:14]] != chart)

        await answered(user)
        playground = user.app.screen.playground
        assert len(playground.tabs) == 5
        for number, tab in enumerate(playground.tabs, start=1):
            for view in tab.views:
                if playground.view is not view:
                    user.app.simulate_key(str(number))  # the pilot would wait for an idle process
                await user.until(lambda view=view: playground.view is view)
                await answered(user)

        await user.pilot.resize_terminal(200, 60)
        await user.until(lambda: user.app.screen.board.size.area > 100 * 50)
        user.app.simulate_key("q")
        await user.sees(f"Still training: {task}-1")
        user.app.simulate_key("s")
        await user.until(lambda: user.app.host.stopping)
    (run,) = list_runs()
    assert run.status().state == "stopped"
    assert run.checkpoints()[-1].step == run.status().step > 0


@pytest.mark.slow
async def test_a_finished_run_is_replayed_and_trained_for_longer():
    run, lease = claimed(steps=60, validations=3)
    async with using(train=(run, lease)) as user:
        await user.sees("✓ finished", "step 60/60")
        assert [checkpoint.step for checkpoint in run.checkpoints()] == [0, 20, 40, 60]
        await user.press("[", "[")
        await user.sees("replay: step 20 (2 of 4)")
        await answered(user, step=20)
        assert user.app.screen.board.replay_step == 20
        await user.press("[", "[", "]")
        await user.sees("replay: step 20")
        await user.press("]", "]", "]")
        await user.no_longer_sees("replay:")
        await answered(user, step=run.status().best_step)

        await user.press("r")
        await user.sees("How many")
        await user.fill("60")
        await user.press("enter")
        await user.sees("Give a whole number from 61")
        await user.fill("70")
        await user.press("enter")
        await user.sees("✓ finished", "step 70/70")


async def test_ctrl_c_saves_stops_and_quits():
    run, lease = claimed(steps=1_000_000)
    async with using(train=(run, lease)) as user:
        await user.until(lambda: run.status().step > 0)
        user.app.simulate_key("ctrl+c")
        await until(lambda: user.app.host.stopping)
        await until(lambda: not user.app.is_running)
    assert run.status().state == "stopped"
    assert run.checkpoints()[-1].step == run.status().step


async def test_a_loss_that_turns_nan_offers_a_lower_rate():
    run, lease = claimed(steps=100_000, lr=1e6, clip=0, warmup=0, optimizer="adamw", weight_decay=1)
    async with using(train=(run, lease)) as user:
        await user.sees("✗ failed", "with a lower learning rate?")
        await user.press("enter")
        await user.until(lambda: run.config().train.lr_scale == 0.25)


async def test_own_data_can_be_previewed_from_the_dashboard(tmp_path):
    rows = [f"satz {n}\tsentence {n}\n" for n in range(100)]
    (path := tmp_path / "pairs.tsv").write_text("".join([*rows, "allein\t\n"]))
    run = create_run(build_config("translate", changes=small.TINY | {"data": str(path)}))
    async with using(train=(run, claim(run))) as user:
        await user.sees("Your data is ready")
        await user.press("d")
        await user.sees("Vocabulary", "1 pair with one side blank")


async def test_a_failure_shows_its_cause_and_the_app_stays_up(tmp_path):
    (path := tmp_path / "[red]few.tsv").write_text("ein\tone\n")
    run, lease = claimed(data=str(path))
    async with using(train=(run, lease), size=(200, 30)) as user:
        await user.sees("✗ failed", "r resume")
        assert run.status().cause
        await user.sees(run.status().cause[:150])
        await user.press("escape")
        await user.sees("Learn", "✗ failed")


async def test_every_control_reaches_an_attached_engine():
    run = attachable(state="training", lr=0.004, eta_seconds=75)
    async with watching(run) as user:
        await user.sees("● training", "step 10/100", "eta 1:15")
        await user.press("space")
        for title in "Save a checkpoint", "Validate now", "Change the learning rate":
            await user.command(title)
        await user.sees("The rate is 0.004")
        await user.press(*"skd q", "enter")
        await user.sees("Give a rate above 0")
        run.write_status(Status(state="training", step=11, steps=100, lr=0.008))
        await user.fill("0.002")
        await user.press("enter")
        run.write_status(Status(state="paused", step=10, steps=100))
        await user.sees("space continue")
        await user.press("space", "k", "ctrl+c")
    assert list(run.mailbox.take_commands()) == [
        commands.Pause(),
        commands.Save(),
        commands.Validate(),
        commands.ScaleLearningRate(0.25),
        commands.Continue(),
        commands.Stop(),
    ]


async def test_a_run_that_is_renamed_elsewhere_is_not_said_to_be_killed():
    run = untrained_run("before")
    async with watching(run) as user:
        await user.sees("■ stopped")
        rename_run(run, "after")
        await user.sees("was renamed, moved or deleted", "■ stopped", "step 10/100")
        await user.press("escape")
        await user.sees("Learn", "after")


async def test_a_download_shows_its_progress_and_can_be_cancelled():
    run = attachable(state="preparing", activity=Activity("Downloading [b]\x1b[2J.gz", 30, 120))
    async with watching(run) as user:
        await user.sees("Downloading [b][2J.gz", "25%", "k stop")
        await user.press("space", "k")
    assert list(run.mailbox.take_commands()) == [commands.Stop()]


async def test_chart_keys_maximise_help_and_palette_work_from_the_playground():
    run = attachable(state="training")
    async with watching(run) as user:
        await user.until(lambda: user.app.focused is not None)
        dashboard = user.app.screen
        assert dashboard.playground.has_focus_within
        await user.press("y", "m")
        assert dashboard.board.view.log
        await user.until(lambda: dashboard.playground.outer_size.width == 80)
        await user.press("escape", "tab", "m")
        await user.until(lambda: dashboard.board.size.width == 80)
        await user.press("m", "question_mark")
        await user.sees("Loss is how surprised")
        await user.press("end")
        await user.sees("Save, stop and quit", "Maximise this panel")
        await user.press("q")

        offered = {command.title for command in commands_of(dashboard)}
        assert {"Pause training", "Zoom in", "Type another question", "Quit"} <= offered
        assert "Continue training" not in offered
        await user.press("ctrl+p")
        await user.until(lambda: CommandPalette.is_open(user.app))
        await user.fill("validate now")
        await user.no_longer_sees("Change the learning rate")
        await user.sees("Validate now")
        await user.press("enter")
        await user.until(lambda: list(run.mailbox.take_commands()) == [commands.Validate()])


async def test_ascii_lets_no_drawing_glyph_through():
    run = attachable(state="training")
    async with watching(run, ascii_only=True) as user:
        for key, text in [("y", "Playground"), ("question_mark", "Help"), ("q", "Loss")]:
            await user.press(key)
            await user.sees(text)
            assert user.text.isascii()
        await user.press("escape")
        await user.sees("Learn", "elsewhere")
        assert user.text.isascii()

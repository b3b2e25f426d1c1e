import math

import pytest

from tests.engine.logs.made_up import log
from tests.tui.cli.small_runs import small_run
from tests.tui.driving import using, watching
from tx_tui.engine.experiments.sweeps.grid import plan_sweep
from tx_tui.engine.experiments.sweeps.launch import claim_sweep, create_sweep
from tx_tui.engine.logs.finding.discover import LogFinder
from tx_tui.engine.runs.events import Metrics
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.store.collection import find_run
from tx_tui.engine.runs.store.sweeps import find_sweep
from tx_tui.tui.widgets.start import new_sweep


@pytest.fixture
def grid():
    """24 runs. The later in the plan, the lower the loss; but all seeds of one variant run away."""
    values = {"train.lr": ["0.001", "0.01", "0.1", "1"], "model.layers": ["1", "2"]}
    sweep = create_sweep("grid", plan_sweep("grid", "copy", None, {}, values, seeds=3))
    claim_sweep(sweep).release()
    for place, run in sweep.members().items():
        diverged = place % 8 == 7
        for step in range(11):
            loss = (
                3 * 10**step
                if diverged
                else 3 * math.exp(-step * (place % 8 + 1 + place / 99) / 40)
            )
            log(run, Metrics(step, step, step, {"train/loss": loss, "val/loss": loss}))
        state = "failed" if diverged else "finished"
        run.write_status(Status(state=state, step=10, steps=10, diverged=diverged))
    return LogFinder(["grid"])


async def test_24_runs_can_be_read_at_80_by_24(grid):
    best = f"{3 * math.exp(-10 * (7 + 22 / 99) / 40):.4f}"
    async with using(finder=grid) as user:

        def rows():
            return [line.strip("│ ").split() for line in user.lines if "finished" in line][1:]

        await user.sees("21 of 24 finished, 3 diverged", "↑ h off the scale", "val loss↑")
        await user.until(lambda: rows()[0][:7] == ["g", "grid-23", best, "@10", best, "1", "1"])
        labels = [float(line[1 : line.index("┤")]) for line in user.lines if "┤" in line]
        assert 2 <= max(labels) <= 4
        await user.command("Seeds in the table")
        await user.sees("f lr=0.1 layers=2", "0.6479 (0.6348–0.6610)")
        await user.command("Seeds in the table")
        await user.press("tab", "left")
        await user.command("Sort the other way")
        await user.until(lambda: "run↓" in user.text and rows()[0][1] == "grid-23")
        await user.press("enter")
        await user.until(lambda: user.app.watched == find_run("grid-24"))


async def test_the_start_screen_makes_a_sweep(monkeypatch):
    monkeypatch.setattr(new_sweep, "spawn_sweep", lambda sweep, lease: lease.release())
    async with using() as user:
        await user.press("s")
        await user.sees("Settings")
        await user.command("Sweep: train")
        await user.sees("Which settings should vary?")
        await user.fill("layers=1, 0")
        await user.press("enter")
        await user.sees("model.layers can't be '0'")
        await user.fill("layers=1, 2 seeds=3")
        await user.press("enter")
        await user.sees("sweep1 · stopped · 0 of 6 finished", "resume")
    assert len(find_sweep("sweep1").members()) == 6


async def test_keys_save_an_answer_and_write_a_report_and_a_pack(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with watching(find_run(small_run("copier", home))) as user:
        await user.until(
            lambda: (
                (panel := user.app.screen.playground)
                and panel.view.pin.text
                and panel.view.own.answer
            )
        )
        question = user.app.screen.playground.view.pin.text
        await user.command("Save this answer")
        await user.command("Write a report")
        await user.press("enter")
        await user.until((tmp_path / "copier.html").exists)
        assert f"Translate: {question}" in (tmp_path / "copier.html").read_text()
        await user.command("Pack the run")
        await user.press("enter")
        await user.until((tmp_path / "copier.zip").exists)
    assert find_run("copier.zip").answers_path.exists()

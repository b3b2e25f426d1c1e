"""The machine's load, health in the list, a run's page, and the bell."""

import math
import threading
from types import SimpleNamespace

import pynvml
import pytest

from tests.engine.alerts.test_lookout import Script
from tests.engine.config.fake_gpus import plug_in
from tests.tui.driving import untrained_run, using, watching
from tests.waiting import wait_until
from tx_tui.engine.machine import system
from tx_tui.engine.machine.system import Load
from tx_tui.engine.runs import machine_log
from tx_tui.engine.runs.machine_log import LoadSample, current_sample, log_machine
from tx_tui.engine.runs.notes import RunNote, read_note
from tx_tui.tui.shell import bell
from tx_tui.tui.widgets.dashboard.system import describe

GIB = 2**30


async def test_the_dashboard_shows_the_cards_of_the_machine_that_trains(monkeypatch, tmp_path):
    def utilization(card):
        if card == "H100":  # it is partitioned
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return SimpleNamespace(gpu=70)

    def memory(card):
        if card == "K80":  # it is another job's
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)
        return SimpleNamespace(used=6 * GIB, total={"T4": 16, "H100": 80}[card] * GIB)

    script, logged = Script(), threading.Event()
    script.log(2, 1)
    with monkeypatch.context() as trainer:
        plug_in(trainer, tmp_path, ["T4", "K80", "H100"])
        trainer.setattr(system, "_gpus", system._gpus.__wrapped__)
        trainer.setattr(pynvml, "nvmlDeviceGetUtilizationRates", utilization)
        trainer.setattr(pynvml, "nvmlDeviceGetMemoryInfo", memory)
        trainer.setattr(machine_log, "machine_load", lambda: Load(0.93, 2 * GIB, 999 * GIB))
        trainer.setattr(machine_log, "_SHORTEST_SECONDS", 0.05)
        log_machine(script.journal, logged)
        wait_until(lambda: current_sample(script.run))
        logged.set()
    async with watching(script.run) as user:
        await user.sees("CPU    93%  2.0/999G RAM", "GPU 0  70%  6.0/16G", "GPU 2       6.0/80G")
        assert sum("GPU" in line for line in user.lines) == 2
        script.end("finished")
        await user.no_longer_sees("RAM")


@pytest.mark.parametrize(("most_rows", "width", "rows"), [(9, 80, 8), (4, 80, 4), (4, 30, 8)])
def test_many_cards_stand_side_by_side_on_a_short_screen(most_rows, width, rows):
    load = Load(1, 79 * GIB, 80 * GIB)
    _, *lines = describe(LoadSample(load, dict.fromkeys(range(8), load)), most_rows, width)
    assert len(lines) == rows and max(map(len, lines)) <= width
    assert "".join(lines).count("100%   79/80G") == 8


async def test_the_list_has_trouble_and_the_page_edits_what_it_filters_by():
    untrained_run("other", state="failed", cause="The disk is full.")
    script = Script()
    script.log(2, 1, math.nan)
    async with using(size=(80, 40)) as user:
        await user.sees(
            "! diverged", "✗ The disk is full.", "! Diverged: the loss is NaN since step 3"
        )
        await user.command("Show the run's page")
        await user.sees("Command   train.py", "training at step 3")
        await user.press("enter")
        await user.sees("A note on mine")
        await user.fill("too [hot]")
        await user.press("enter")
        await user.sees("Tags, with")
        await user.fill("paper, lr")
        await user.press("enter")
        await user.sees("Note      too [hot]", "Tags      paper lr")
        assert read_note(script.run) == RunNote("too [hot]", ("paper", "lr"))
        await user.press("escape", "slash", *"#lr")
        await user.sees("Runs 1 of 2")


async def test_the_bell_rings_for_a_run_that_is_not_on_show(monkeypatch):
    monkeypatch.setattr(bell, "_SECONDS", 0.02)
    script, rings = Script(), []
    async with watching(untrained_run("other")) as user:
        user.app.bell = lambda: rings.append(1)
        await user.sees("other")
        script.end("failed", "Exit code 1.")
        await user.sees("mine failed at step 0. Exit code 1.")
        assert rings == [1]

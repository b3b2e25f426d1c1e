import argparse
import errno
import math
import shutil
import threading

import numpy as np
import pytest
import torch
from torch.optim import lr_scheduler

from tests.engine.watching.loops import history_of, logged, regression, step_once
from tests.waiting import wait_until
from tx_tui.engine import UserError, load, resume, watch
from tx_tui.engine.privacy.stand_ins import stand_in
from tx_tui.engine.runs.inbox import commands
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.runs.store.collection import delete_run, find_run, rename_run
from tx_tui.engine.training.profiling import profiler
from tx_tui.engine.watching.inside import watched_run
from tx_tui.engine.watching.inside.values import PendingRows


def test_a_loop_is_listed_with_its_settings_and_its_losses():
    model, optimizer = regression()
    settings = argparse.Namespace(lr=np.float32(0.5), data={"size": 3}, hub_token="secret")
    losses = {}
    with watch("mine", model=model, optimizer=optimizer, settings=settings, steps=9) as run:
        for step in range(1, 10):
            loss = step_once(model, optimizer)
            run.log(step, {"train/loss": loss, "valid_loss": abs(step - 4) + 1})
            losses[step] = loss.item()
        assert find_run("mine").status().state == "training"
    status, stored = find_run("mine").status(), find_run("mine").settings()
    assert (status.state, status.step, status.steps, status.parameters) == ("finished", 9, 9, 49)
    assert (status.best_step, status.best_scores) == (4, {"val/loss": 1})
    assert (stored["lr"], stored["data.size"], stored["hub_token"]) == (0.5, 3, stand_in("secret"))
    assert logged("mine", "train/loss") == losses
    assert set(logged("mine", "train/lr").values()) == {0.1}


def test_values_are_taken_as_they_were_and_odd_ones_are_named_once(capsys):
    total = torch.zeros(1)
    with watch("odd") as run:
        for step in (1, 2):
            total += 1
            odd = {"rows": torch.ones(3), "list": [1], "none": None, "nan": math.nan}
            run.log(torch.tensor(step), {"total": total, "count": torch.tensor(7), **odd})
    assert logged("odd", "total") == {1: 1, 2: 2}
    assert set(history_of("odd").series) - {"train/steps_per_sec"} == {"total", "count", "nan"}
    assert capsys.readouterr().err.count("is no single number") == 2


def test_the_last_values_show_while_a_script_is_busy_elsewhere(monkeypatch):
    monkeypatch.setattr(watched_run, "_QUIET_SECONDS", 0.01)
    with watch("quiet") as run:
        for step in (1, 2):
            run.log(step, {"loss": torch.tensor(step)})
        wait_until(lambda: history_of("quiet").latest("loss") == 2)


def test_a_taken_or_unusable_name_ends_no_script():
    names = []
    for asked in ("a/lr=1", "a/lr=1", "../"):
        with watch(asked) as run:
            names.append(run.name)
    assert names == ["a-lr-1", "a-lr-1-1", "script"]


SCHEDULERS = {
    "from the base rate": lambda optimizer: lr_scheduler.LambdaLR(optimizer, lambda n: 0.9**n),
    "from the last rate": lambda optimizer: lr_scheduler.ExponentialLR(optimizer, 0.9),
}


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_change_of_rate_scales_the_rest_of_a_schedule(scheduler):
    class Nested(torch.optim.SGD):
        def step(self):
            super().step()

    weight = torch.nn.Parameter(torch.zeros((), dtype=torch.float64))
    torch.optim.SGD([weight])  # gives the parent's `step` its hooks too
    optimizer = Nested([weight], lr=1.0)
    schedule, moves = SCHEDULERS[scheduler](optimizer), []
    with watch("rate", optimizer=optimizer) as run:
        for step in range(1, 7):
            weight.grad, before = torch.ones_like(weight), weight.item()
            optimizer.step()
            schedule.step()
            moves.append(before - weight.item())
            if step == 3:
                find_run("rate").mailbox.send(commands.ScaleLearningRate(0.25))
            run.log(step)
    expected = [0.9**n * (1 if n < 3 else 0.25) for n in range(6)]
    assert moves == pytest.approx(expected)
    assert list(logged("rate", "train/lr").values()) == pytest.approx(expected)


def test_between_looks_at_the_inbox_a_step_only_puts_its_values_aside(monkeypatch):
    model, optimizer = regression()
    schedule, losses = lr_scheduler.ExponentialLR(optimizer, 0.5), {}
    with watch("light", model=model, optimizer=optimizer) as run:
        monkeypatch.setattr(profiler, "_LEAST_SECONDS", math.inf)
        for step in range(1, 7):
            with monkeypatch.context() as patch:
                if step > 2:  # the second is sampled
                    patch.setattr(watched_run, "_LISTENING_SECONDS", math.inf)
                    patch.setattr(type(run), "_profile", lambda *_: pytest.fail("profiled"))
                    patch.setattr(type(run), "_attend", lambda *_: pytest.fail("attended"))
                losses[step] = step_once(model, optimizer).item()
                schedule.step()
                run.log(step, {"loss": torch.tensor(losses[step])})
    assert logged("light", "loss") == losses
    assert logged("light", "train/lr") == {step: 0.1 * 0.5 ** (step - 1) for step in losses}


def test_a_tensor_off_the_cpu_is_copied_and_not_read():
    pending = PendingRows()  # reading a tensor on `meta` raises
    pending.add(
        1, 0, None, {"loss": torch.ones(1, device="meta"), "rows": torch.ones(2).to("meta")}
    )
    assert (pending.refused, pending.are_all_on_cpu) == ({"rows"}, False)


def test_rows_keep_their_order_behind_one_that_must_be_fetched():
    class Elsewhere(torch.Tensor):
        is_cpu = False

    pending = PendingRows()
    pending.add(1, 0, None, {"a": {"b": torch.ones(1).as_subclass(Elsewhere)}})
    pending.add(2, 0, None, {"c": 2})
    assert not pending.are_all_on_cpu
    assert [row.values for row, _ in pending.take()] == [{"a/b": 1}, {"c": 2}]
    pending.add(3, 0, None, {"c": 3})
    assert pending.are_all_on_cpu


def test_log_waits_while_paused_and_a_stop_interrupts():
    seen = []

    def viewer(folder):
        wait_until(lambda: folder.status().state == "paused")
        seen.append(folder.status().step)
        folder.mailbox.send(commands.Continue())

    with pytest.raises(KeyboardInterrupt), watch("held") as run:
        folder = find_run("held")
        folder.mailbox.send(commands.Pause())
        threading.Thread(target=viewer, args=[folder]).start()
        run.log(5, {"loss": 1})
        assert seen == [5]
        folder.mailbox.send(commands.Stop())
        run.log(6, {"loss": 1})
    assert folder.status().state == "stopped"
    assert [mark.kind for mark in history_of("held").marks] == ["paused", "continued", "stopped"]


def test_an_exception_is_the_cause_and_is_raised_on():
    with pytest.raises(ValueError, match="bad batch"), watch("broken"):
        raise ValueError("bad batch\nand more")
    status = find_run("broken").status()
    assert (status.state, status.cause) == ("failed", "ValueError: bad batch")


def _full_disk(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Journal, "write", refuse)


HARMS = {
    "No space left": _full_disk,
    "folder has gone": lambda _: shutil.rmtree(find_run("tough").path),
    "ZeroDivisionError": lambda patch: patch.setattr(Journal, "publish", lambda *_: 1 / 0),
}


@pytest.mark.parametrize("cause", HARMS)
def test_a_fault_of_ours_changes_nothing_and_ends_a_pause(cause, monkeypatch, capsys):
    monkeypatch.setattr(watched_run, "_WRITING_SECONDS", 0)
    model, optimizer = regression()
    expected = [step_once(model, optimizer).item() for _ in range(6)]
    model, optimizer = regression()
    losses = []
    with watch("tough", model=model, optimizer=optimizer) as run:
        for step in range(1, 7):
            losses.append(step_once(model, optimizer).item())
            if step == 3:
                find_run("tough").mailbox.send(commands.Pause())
                HARMS[cause](monkeypatch)
            run.log(step, {"loss": losses[-1]})
    assert losses == expected
    assert capsys.readouterr().err.count(cause) == 1


def test_a_home_that_cannot_be_written_leaves_a_watch_that_does_nothing(home, capsys):
    (home / "runs").write_text("a file")
    with watch("nowhere") as run:
        run.log(1, {"loss": 1})
    assert "TX_TUI_HOME" in capsys.readouterr().err


def test_what_needs_our_checkpoints_says_so_and_the_rest_works():
    with watch("own"), pytest.raises(UserError, match="is live"):
        delete_run(find_run("own"))
    for call in (load, resume):
        with pytest.raises(UserError, match="keeps its own checkpoints"):
            call("own")
    renamed = rename_run(find_run("own"), "other")
    assert renamed.status().state == "finished"
    delete_run(renamed)


def test_values_of_every_kind_keep_their_order_between_plain_steps():
    kinds = [1.5, torch.tensor(2.5), 3, torch.tensor(4), math.inf, torch.ones(2), "text", None, 9.5]
    with watch("kinds") as run:
        for step, value in enumerate(kinds * 2):
            run.log(step, {"loss": step / 2, "x": value})
        assert logged("kinds", "loss") == {step: step / 2 for step in range(18)}
    expected = {0: 1.5, 1: 2.5, 2: 3, 3: 4, 4: math.inf, 8: 9.5}
    assert logged("kinds", "x") == expected | {step + 9: x for step, x in expected.items()}

import pytest

from tests.engine import small
from tests.waiting import wait_until
from tx_tui.corpora.errors import UserError
from tx_tui.engine.hosting.launch import EngineThread, claim, stop_run
from tx_tui.engine.hosting.session import Session
from tx_tui.engine.runs.inbox import commands


def send(run, *orders):
    return lambda _: [run.mailbox.send(instruction) for instruction in orders]


def test_commands_are_marked_and_leave_training_as_it_was(after_step):
    run = small.new_run()
    after_step[5] = send(run, commands.Save(), commands.Validate(), commands.Validate())
    after_step[9] = send(run, commands.Pause(), commands.Pause(), commands.Continue())
    small.train(run)
    kinds = [kind for kind, _ in small.marks(run) if kind != "best"]
    assert kinds == ["saved", "validated", "validated", "paused", "continued"]
    assert [step for step, name, _ in small.curves(run) if name == "val/loss"] == [0, 5, 20, 40]
    assert [checkpoint.step for checkpoint in run.checkpoints()] == [0, 5, 9, 20, 40]
    assert small.curve(run, "train/loss") == small.curve(small.finished(), "train/loss")


def test_a_changed_rate_survives_a_resume(after_step):
    run = small.new_run()
    after_step[10] = send(run, commands.ScaleLearningRate(0.5))
    after_step[15] = send(run, commands.Stop())
    small.train(small.train(run))
    planned = small.curve(small.finished(), "train/lr")
    assert small.curve(run, "train/lr") == pytest.approx(
        planned[:10] + [r / 2 for r in planned[10:]]
    )
    assert ("lr", "Learning rate times 0.5") in small.marks(run)


@pytest.mark.slow
def test_a_paused_run_stays_paused_when_it_moves_to_its_own_process(after_step):
    run = small.new_run(dropout=0.1)
    after_step[12] = send(run, commands.Pause())
    engine = EngineThread(run, claim(run))
    wait_until(lambda: run.status().state == "paused")
    with pytest.raises(UserError, match="already running"):
        claim(run)
    engine.detach()
    try:
        assert not engine.alive
        wait_until(lambda: run.status().activity is None)
        assert (run.status().state, run.status().step) == ("paused", 12)
        run.mailbox.send(commands.Continue())
        wait_until(lambda: not run.is_live())
    finally:
        stop_run(run)
    small.assert_same(run, small.train(small.new_run(dropout=0.1)))


def test_a_stop_while_preparing_leaves_a_run_that_starts_later():
    run = small.new_run()
    session = Session(run, claim(run))
    run.mailbox.send(commands.Stop())
    session.run()
    assert (run.status().state, run.checkpoints(), run.is_live()) == ("stopped", [], False)
    small.assert_same(small.train(run), small.finished())


def test_the_status_names_the_best_checkpoint():
    run = small.train(small.new_run(steps=100, lr=0.02))
    validated = [
        (exact, -loss, step)
        for step, exact, loss in zip(
            range(0, 101, 20),
            small.curve(run, "val/exact"),
            small.curve(run, "val/loss"),
            strict=True,
        )
    ]
    exact, _, step = max(validated)
    status = run.status()
    assert (status.best_step, status.best_scores["val/exact"]) == (step, exact)
    assert (status.device, status.precision) == ("cpu", "fp32")

"""A command that is requeued must give the curves of an unbroken one, however it counts."""

import pytest

from tests.engine.watching.loops import logged
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.watching.outside.transcript import Transcript
from tx_tui.engine.watching.script_runs import claim_script, script_config

BAR = "50%|##| {done}/{total} [00:01<00:00, 9.5it/s, loss={loss}]"
FORMS = {
    "batches": "Epoch {epoch} [{batch}/4] loss {loss}",
    "batches without a total": "epoch {epoch} batch {batch} loss {loss}",
    "steps": "step {step} loss {loss}",
    "steps and epochs": "epoch {epoch} step {step} loss {loss}",
    "the Trainer": "{{'loss': {loss}, 'epoch': {progress}}}",
    "a bar for each epoch": "Epoch {epoch}: "
    + BAR.replace("done", "batch").replace("{total}", "4"),
    "one bar": BAR.replace("done", "step").replace("{total}", "20"),
    "a bar of what is left": BAR,
}


def attempt(name, form, first, last):
    run, lease = claim_script(script_config(["train.py"]), name, name, resume=True)
    transcript = Transcript(journal := Journal(run, lease))
    for step in range(first, last + 1):
        epoch, batch = divmod(step - 1, 4)
        counts = {"done": step - first + 1, "total": 21 - first, "progress": step / 4}
        line = form.format(epoch=epoch + 1, batch=batch + 1, step=step, loss=50.5 - step, **counts)
        validation = f"val loss {60.5 - step}\n" * (batch == 3)
        transcript.append(f"{line}\n{validation}".encode())
        transcript.chart_some()
    transcript.chart_last_line()
    journal.end("stopped")
    lease.release()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "spans",
    [[(1, 10), (9, 15), (13, 20)], [(1, 8), (9, 12), (13, 20)], [(1, 14), (7, 9), (4, 20)]],
    ids=["from an epoch's start", "from where it ended", "from within an earlier epoch"],
)
def test_each_step_is_there_once(form, spans):
    for first, last in spans:
        attempt("job", FORMS[form], first, last)
    assert logged("job", "loss") == {step: 50.5 - step for step in range(1, 21)}
    assert logged("job", "val loss") == {step: 60.5 - step for step in range(4, 21, 4)}


def test_lines_that_count_nothing_go_on_at_the_end():
    for first, last in (1, 6), (7, 9):
        attempt("job", "loss: {loss}", first, last)
    assert logged("job", "loss") == {step: 50.5 - step for step in range(1, 10)}

"""Going on with a run: as it was, for longer, or with a lower rate after it diverged."""

from collections.abc import Callable

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.schema import MAX_STEPS
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.tui.shell.base_app import BaseApp
from tx_tui.tui.widgets.dialogs import Choose, DialogChoice, Prompt

_LOWER_RATES = {
    "r": (0.25, "A quarter of the rate"),
    "t": (0.1, "A tenth"),
    "h": (0.01, "A hundredth"),
}


def offer_resume(app: BaseApp, run: RunFolder, then: Callable[[], object]) -> None:
    """Resumes a run, asking how if need be. `then` is called once the run is live."""
    from tx_tui.engine.hosting.launch import claim

    def resume(lr_factor: float = 1.0) -> None:
        with app.reporting():
            app.host.start(run, claim(run, lr_factor=lr_factor))
            then()

    def extend(typed: str) -> None:
        digits = typed.replace(",", "").replace("_", "").replace(" ", "")
        if not (digits.isdecimal() and len(digits) < 20 and status.step < int(digits) <= MAX_STEPS):
            raise UserError(f"Give a whole number from {status.step + 1:,} to {MAX_STEPS:,}.")
        app.host.start(run, claim(run, steps=int(digits)))

    status = run.status()
    if status.live:
        then()
    elif status.diverged:
        kept = max((checkpoint.step for checkpoint in run.checkpoints()), default=0)
        choices = [
            DialogChoice(key, label, "", lambda factor=factor: resume(factor))  # type: ignore[misc]
            for key, (factor, label) in _LOWER_RATES.items()
        ]
        text = (
            "Training halted before an infinity or a NaN could reach a checkpoint. "
            f"Go back to step {kept:,} with a lower learning rate?"
        )
        app.push_screen(Choose("Training has diverged", text, choices))
    elif status.state == "finished":
        text = f"{run.name} finished after {status.step:,} steps. How many should it have in all?"
        app.push_screen(Prompt("Train for longer", text, str(2 * status.step), extend, then))
    else:
        resume()

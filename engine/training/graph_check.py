"""Whether CUDA graphs work on this card, tried on a few steps of the copy task."""

from tx_tui.corpora.prepare import prepare
from tx_tui.engine.config.settings import build_config
from tx_tui.engine.tasks.task import make_task
from tx_tui.engine.training.device import Hardware
from tx_tui.engine.training.trainer import Trainer


def check_graphs(hardware: Hardware) -> str:
    """Trains a few steps with CUDA graphs, and returns one line about them for `doctor`."""
    config = build_config("copy", changes={"dropout": 0.1, "inner_dropout": 0.1})
    try:
        hardware.activate()
        trainer = Trainer(make_task(config, prepare(config.data, "pairs")), hardware)
        # fp16 may overflow at first, and then waits with the capture.
        for step in range(1, 9):
            trainer.step(step, 1e-3).loss.item()
    except Exception as error:  # a card that can't train at all is what the report is for
        cause = str(error).strip().partition("\n")[0]
        return f"NOT CHECKED: a training step failed ({type(error).__name__}: {cause})"
    if trainer.graphs.count:
        return "a replay agrees with an eager step"
    return f"NOT USED: {trainer.graphs.failure or 'no step could be captured'}"

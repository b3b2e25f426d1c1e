"""This process's place under torchrun. Rank 0 owns the run; the others follow it."""

import os
import signal


def under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_follower() -> bool:
    return under_torchrun() and int(os.environ["RANK"]) > 0


def follow() -> None:
    """Train on this rank's share of each batch until rank 0 ends the run."""
    # torchrun signals every rank, and rank 0 needs the others to finish its last step.
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)
    from tx_tui.engine.training.follower import follow_rank_zero

    follow_rank_zero()

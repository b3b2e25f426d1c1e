"""Which column of another tool's table is the step, the time and the token count."""

from collections.abc import Iterable

from tx_tui.engine.logs.roles import words

# The first that a table has is taken.
STEP = (
    *("step", "global step", "trainer global step", "train global step", "steps"),
    *("iteration", "iter", "current steps", "current step", "train step", "training step"),
    *("time total timesteps", "total timesteps", "timesteps total", "timesteps", "timestep"),
    *("num updates", "update", "training iteration", "iter num", "iterations", "iters", "itr"),
)
EPOCH = ("epoch", "train epoch", "epochs")
"""The names of an epoch column, which is all that some tools count."""
BATCH = ("batch", "batch idx")
"""The names of a column that is a step only beside an epoch."""
TIME = (
    *("wall time", "walltime", "timestamp", "elapsed", "elapsed time", "runtime", "time elapsed"),
    *("time time elapsed", "time total s", "datetime"),
)
MAYBE_TIME = ("time", "time s", "seconds")
"""The names of a column that is the time so far in some logs, and one step's in others."""
TOKENS = ("num input tokens seen", "tokens seen", "total tokens")
# A long table, such as `tx-tui metrics` prints, has one value a row.
NAME = ("name", "metric", "tag", "key")
VALUE = ("value",)
SPLIT = ("split", "mode", "phase", "stage")


def find_column(header: Iterable[str], known: tuple[str, ...]) -> str | None:
    """Finds a column by a known name, whatever its case and punctuation: `Global Step`, `_step`."""
    spelled = {" ".join(words(name)): name for name in reversed(list(header))}
    return next((spelled[name] for name in known if name in spelled), None)

"""Which column of another tool's table is the step, the time and the token count."""

from collections.abc import Iterable

from tx_tui.engine.logs.roles import words

# The first that a table has is taken. `epoch` is all that some tools count.
STEP = (
    *("step", "global step", "trainer global step", "train global step", "steps"),
    *("iteration", "iter", "epoch"),
)
TIME = ("wall time", "timestamp", "elapsed", "elapsed time", "runtime")
TOKENS = ("num input tokens seen", "tokens seen", "total tokens")
# A long table, such as `tx-tui metrics` prints, has one value a row.
NAME = ("name", "metric", "tag", "key")
VALUE = ("value",)


def find_column(header: Iterable[str], known: tuple[str, ...]) -> str | None:
    """Whatever its letter case and punctuation: `Global Step`, `_step`."""
    spelled = {" ".join(words(name)): name for name in reversed(list(header))}
    return next((spelled[name] for name in known if name in spelled), None)

"""Whether a name means a run or a pretrained model."""

from pathlib import Path

from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs.collection import find_run


def names_pretrained(target: str | Path) -> bool:
    """A run wins over a folder of its name, such as `tx-tui export NAME NAME` leaves."""
    try:
        find_run(target)
    except UserError:
        from tx_tui.engine.serving.client import is_pretrained

        return is_pretrained(str(target))
    return False

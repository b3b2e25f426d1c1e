"""Where runs and caches live."""

import hashlib
import os
from contextlib import AbstractContextManager
from pathlib import Path

import platformdirs

from tx_tui.corpora.errors import os_errors

# Raise this whenever the same source and spec would be prepared differently.
_RECIPE = 5


def _moved_home() -> Path | None:
    home = os.environ.get("TX_TUI_HOME")
    return Path(home).expanduser().absolute() if home else None


def runs_dir() -> Path:
    return (_moved_home() or platformdirs.user_data_path("tx-tui")) / "runs"


def cache_dir() -> Path:
    home = _moved_home()
    return home / "cache" if home else platformdirs.user_cache_path("tx-tui")


def cache_path(folder: str, *inputs: object) -> Path:
    """Where the cache keeps what is prepared from `inputs`."""
    return cache_dir() / folder / hashlib.sha256(repr((_RECIPE, inputs)).encode()).hexdigest()[:24]


def cache_errors() -> AbstractContextManager[None]:
    way_out = "Make room there, or set TX_TUI_HOME to another folder."
    return os_errors(f"Could not write to {cache_dir()}", way_out)

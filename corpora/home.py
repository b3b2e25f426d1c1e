"""Where runs and caches live."""

import os
from pathlib import Path

import platformdirs


def _moved_home() -> Path | None:
    home = os.environ.get("TX_TUI_HOME")
    return Path(home).expanduser().absolute() if home else None


def runs_dir() -> Path:
    return (_moved_home() or platformdirs.user_data_path("tx-tui")) / "runs"


def cache_dir() -> Path:
    home = _moved_home()
    return home / "cache" if home else platformdirs.user_cache_path("tx-tui")

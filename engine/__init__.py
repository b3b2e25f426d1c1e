"""Run folders, models, training and queries.

The names in `__all__` are the Python API (docs/api.md). Everything else may change.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# oneDNN and torch each keep a bf16 kernel of about 0.6 MB for up to 1,024 shapes of product.
# They read these limits once, when any model first runs, which may be long before training.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
os.environ.setdefault("LRU_CACHE_CAPACITY", "256")

if TYPE_CHECKING:
    from tx_tui.corpora.errors import UserError
    from tx_tui.engine.api.experiments import list_runs, pack, read_metrics, read_settings, report
    from tx_tui.engine.api.loading import load
    from tx_tui.engine.api.model import Model, UnknownWordWarning
    from tx_tui.engine.api.training import resume, train
    from tx_tui.engine.watching.inside.callback import TrainerCallback
    from tx_tui.engine.watching.inside.lightning_logger import LightningLogger
    from tx_tui.engine.watching.inside.watch import watch
else:
    # On first use, because every part of the engine runs this file, and the app must start fast.
    _MODULES = {
        "LightningLogger": "tx_tui.engine.watching.inside.lightning_logger",
        "Model": "tx_tui.engine.api.model",
        "TrainerCallback": "tx_tui.engine.watching.inside.callback",
        "UnknownWordWarning": "tx_tui.engine.api.model",
        "UserError": "tx_tui.corpora.errors",
        "list_runs": "tx_tui.engine.api.experiments",
        "load": "tx_tui.engine.api.loading",
        "pack": "tx_tui.engine.api.experiments",
        "read_metrics": "tx_tui.engine.api.experiments",
        "read_settings": "tx_tui.engine.api.experiments",
        "report": "tx_tui.engine.api.experiments",
        "resume": "tx_tui.engine.api.training",
        "train": "tx_tui.engine.api.training",
        "watch": "tx_tui.engine.watching.inside.watch",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        try:
            return getattr(import_module(_MODULES[name]), name)
        except ModuleNotFoundError as error:
            if ".api." in _MODULES[name]:
                error.add_note(f"`{name}` needs all of tx-tui, and tx-tui-watch only watches.")
            raise

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "LightningLogger",
    "Model",
    "TrainerCallback",
    "UnknownWordWarning",
    "UserError",
    "list_runs",
    "load",
    "pack",
    "read_metrics",
    "read_settings",
    "report",
    "resume",
    "train",
    "watch",
]

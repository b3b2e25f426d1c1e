"""Keeps `transformers` and the Hub's client from printing."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import transformers


@contextmanager
def quietly() -> Iterator[None]:
    """Silences both libraries: they would print over a screen, and warnings can quote a request."""
    bars = transformers.utils.logging
    loggers = [logging.getLogger(name) for name in ("transformers", "huggingface_hub")]
    levels, had_bars = [logger.level for logger in loggers], bars.is_progress_bar_enabled()
    with warnings.catch_warnings(action="ignore"):
        try:
            bars.disable_progress_bar()
            for logger in loggers:
                logger.setLevel(logging.CRITICAL)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
            if had_bars:
                bars.enable_progress_bar()

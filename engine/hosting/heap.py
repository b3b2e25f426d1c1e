"""Garbage collection in a process of our own, which may come to hold torch's many objects."""

import atexit
import gc


def collect_less() -> None:
    """Python would walk all of them several times during imports, and again to exit."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)

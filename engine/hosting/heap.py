"""Garbage collection in a process of our own, which may come to hold torch's many objects."""

import atexit
import gc


def collect_less() -> None:
    """Makes garbage collection rare. It would walk torch's objects during imports and at exit."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)

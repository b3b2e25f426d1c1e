"""The one way in which tests wait: they look again and again, until a condition holds."""

import asyncio
import time

PATIENCE_SECONDS = 90  # below a test's time limit, so that the failure says what was awaited
INTERVAL_SECONDS = 0.01
LONGEST_INTERVAL_SECONDS = 0.1


def wait_until(condition, explain=str):
    """Returns the first true value of `condition()`. A failure shows `explain()`."""
    for pause in _pauses(explain):
        if value := condition():
            return value
        time.sleep(pause)


async def until(condition, explain=str):
    """`wait_until` for async tests: the event loop, and so the app, runs meanwhile."""
    for pause in _pauses(explain):
        if value := condition():
            return value
        await asyncio.sleep(pause)


def _pauses(explain):
    """They grow with the wait, as each look takes processor time from what is awaited."""
    start = time.monotonic()
    while (waited := time.monotonic() - start) < PATIENCE_SECONDS:
        yield min(INTERVAL_SECONDS + waited / 10, LONGEST_INTERVAL_SECONDS)
    raise AssertionError(f"it never came about\n{explain()}")

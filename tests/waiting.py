"""The one way in which tests wait: they look again and again, until a condition holds."""

import asyncio
import time

PATIENCE_SECONDS = 90  # below a test's time limit, so that the failure says what was awaited
INTERVAL_SECONDS = 0.01


def wait_until(condition, explain=str):
    """Returns the first true value of `condition()`. A failure shows `explain()`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := _look(condition, explain, deadline)):
        time.sleep(INTERVAL_SECONDS)
    return value


async def until(condition, explain=str):
    """`wait_until` for async tests: the event loop, and so the app, runs meanwhile."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := _look(condition, explain, deadline)):
        await asyncio.sleep(INTERVAL_SECONDS)
    return value


def _look(condition, explain, deadline):
    value = condition()
    assert value or time.monotonic() < deadline, f"it never came about\n{explain()}"
    return value

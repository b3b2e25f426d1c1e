"""A terminal that closes while a run is starting must not end it before anyone can react."""

import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager


def hold_hang_up() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])


def release_hang_up() -> None:
    """Unblocks SIGHUP. Call it with a handler in place, as one that came meanwhile arrives now."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])


@contextmanager
def catching_signals(
    handle: Callable[[int, object], None], hang_up: bool = True, others: Iterable[int] = ()
) -> Iterator[None]:
    """Handles Ctrl+C, SIGTERM, `others`, and a hang-up unless that is ignored, as under nohup."""
    numbers = {signal.SIGINT, signal.SIGTERM, *others}
    if hang_up and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.add(signal.SIGHUP)
    before = {number: signal.signal(number, handle) for number in numbers}
    release_hang_up()
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

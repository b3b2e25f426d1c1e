"""A terminal that closes while a run is starting must not end it before anyone can react."""

import signal


def hold_hang_up() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])


def release_hang_up() -> None:
    """Call it with a handler in place: one that came meanwhile arrives now."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])

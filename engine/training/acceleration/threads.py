"""Keeps the speed of a CPU that other programs use too, and every bit of the result.

Between operators torch's threads spin, which is fastest on free cores. On a shared one, a thread
spins away its turn while the one that it waits for has no core. Fewer threads would mend that, but
sums would then round differently, and a resumed run would no longer be exact.

GNU OpenMP reads its wait policy only at the start. But it all but stops spinning whenever it has
more threads than there are processors (see GOMP_SPINCOUNT in its manual). So idle teams of threads
switch the policy, for as long as they live.
"""

import os
import sys
import threading
import time
from typing import NamedTuple

import psutil
import torch

_READ_SECONDS = 0.5
_CROWDED_CORES = 0.25  # of those that our threads need, others take this much
_PARALLEL_SIZE = 2**17  # torch shares an operator on so many elements among its threads


class _Usage(NamedTuple):
    """The seconds so far on the clock, and the CPU seconds that other programs have used."""

    clock: float
    by_others: float


def _read_usage(processors: set[int]) -> _Usage:
    times = enumerate(psutil.cpu_times(percpu=True))
    busy = sum(each.user + each.nice + each.system for index, each in times if index in processors)
    return _Usage(time.monotonic(), busy - time.process_time())


class WaitPolicy:
    def __init__(self) -> None:
        self._usage: _Usage | None = None
        self._idle_teams: list[threading.Thread] = []
        self._dismissed = threading.Event()

    @property
    def sleeps(self) -> bool:
        """Whether a thread that has no work gives up its core."""
        return bool(self._idle_teams)

    def adapt(self) -> None:
        """Lets idle threads sleep while the cores are crowded.

        It is cheap enough for every step.
        """
        threads, earlier = torch.get_num_threads(), self._usage
        if sys.platform != "linux" or threads == 1:
            return
        if earlier and time.monotonic() - earlier.clock < _READ_SECONDS:
            return
        processors = os.sched_getaffinity(0)
        self._usage = now = _read_usage(processors)
        if not earlier:
            return
        taken = (now.by_others - earlier.by_others) / (now.clock - earlier.clock)
        crowded = taken + threads - len(processors) > _CROWDED_CORES
        if crowded and not self.sleeps:
            # A team adds all its threads but one to OpenMP's count.
            self._sleep(teams=(len(processors) - 1) // (threads - 1))
        elif self.sleeps and not crowded:
            self._spin()

    def _sleep(self, teams: int) -> None:
        self._dismissed.clear()
        self._idle_teams = [threading.Thread(target=self._idle, daemon=True) for _ in range(teams)]
        for team in self._idle_teams:
            team.start()

    def _spin(self) -> None:
        self._dismissed.set()
        while self._idle_teams:
            self._idle_teams.pop().join()

    def _idle(self) -> None:
        torch.ones(_PARALLEL_SIZE).sum()  # each thread that calls torch gets a team of its own
        self._dismissed.wait()


WAIT_POLICY = WaitPolicy()
"""The one policy of this process, since OpenMP has no other."""

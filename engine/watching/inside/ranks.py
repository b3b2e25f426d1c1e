"""Under DDP, rank 0's commands reach every rank at the same optimiser step.

They go through the process group's key-value store. A collective would hang a script that
watches on rank 0 alone; this way such a script only lacks the pause and the change of rate.

Each sync is one key, and whoever writes it first decides for all. That is rank 0, unless it is busy
for long, as in an evaluation. Then a waiting rank writes that nothing changes, so all agree.
"""

import itertools
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from tx_tui.engine.runs.inbox.commands import ControlState

_SYNC_SECONDS = 0.2
_MOST_STEPS_APART = 1000
_KEPT_SYNCS = 1000  # a GPU lets one rank's Python run ahead of another's
_PATIENCE = timedelta(minutes=2)
_PATIENCE_WITH_ABSENT = timedelta(seconds=1)  # rank 0 may not watch at all
_NEVER = 2**62
_watches = itertools.count()


class _Sync(msgspec.Struct):
    control: ControlState
    next_in: int
    """The optimiser steps until the next sync. While the run is paused it is 0."""


def _distributed() -> Any:
    """Returns `torch.distributed` if the script has set up its process group, or else None."""
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None


def place() -> tuple[int, int]:
    """This process's rank, and the number of ranks, even before the group is set up."""
    if distributed := _distributed():
        return distributed.get_rank(), distributed.get_world_size()
    size = int(os.environ.get("WORLD_SIZE") or 1)
    return (int(os.environ.get("RANK") or 0), size) if size > 1 else (0, 1)


class Ranks:
    def __init__(self) -> None:
        self.rank, self.size = place()
        self.together = False
        """Whether all ranks follow the commands, as far as rank 0 knows."""
        self._prefix = f"tx-tui/{next(_watches)}"
        self._syncs = self._steps = self._due = 0
        self._last_sync = (0, time.monotonic())
        self._agreed = _Sync(ControlState(), 0)

    @cached_property
    def _store(self) -> Any:
        distributed = _distributed()
        shared = distributed.group.WORLD.get_group_store()
        store = distributed.PrefixStore(self._prefix, shared)
        store.add("ranks", 1)
        return store

    def before_step(self, decide: Callable[[], ControlState]) -> ControlState | None:
        """Returns rank 0's state if it is time to share it, after waiting out any pause."""
        self._steps += 1
        control = None
        while self._due <= self._steps and _distributed():
            self._due = _NEVER  # after a failure there are no more syncs
            sync = self._receive() if self.rank else self._broadcast(decide)
            self._syncs, self._agreed = self._syncs + 1, sync
            control, self._due = sync.control, self._steps + sync.next_in
        return control

    def leave(self, control: ControlState) -> None:
        """Tells the other ranks that this one is done, so that none waits for it."""
        if not (self._syncs and self._due < _NEVER and _distributed()):
            return
        self._due = _NEVER
        if self.rank:
            self._store.add("ranks", -1)
        else:
            while self._post(_Sync(control, _NEVER)).next_in != _NEVER:
                self._syncs += 1

    def _receive(self) -> _Sync:
        is_absent = self._store.add("led", 0) < self._syncs  # it missed the last sync too
        with suppress(RuntimeError):  # a timeout; if the store has gone, `_post` raises too
            self._store.wait([str(self._syncs)], _PATIENCE_WITH_ABSENT if is_absent else _PATIENCE)
        apart = min(2 * self._agreed.next_in, _MOST_STEPS_APART) if is_absent else 1
        return self._post(_Sync(replace(self._agreed.control, paused=False), max(apart, 1)))

    def _broadcast(self, decide: Callable[[], ControlState]) -> _Sync:
        self.together = self._store.add("ranks", 0) == self.size
        control, now = decide(), time.monotonic()
        (steps, then), self._last_sync = self._last_sync, (self._steps, now)
        fitting = _SYNC_SECONDS * (self._steps - steps) / max(now - then, 1e-9)
        apart = min(max(int(fitting), 1), _MOST_STEPS_APART) if self._syncs else 1
        sync = self._post(_Sync(control, 0 if control.paused else apart))
        self._store.add("led", 1)
        if self._syncs >= _KEPT_SYNCS:
            self._store.delete_key(str(self._syncs - _KEPT_SYNCS))
        return sync

    def _post(self, sync: _Sync) -> _Sync:
        """Returns the sync that was written first."""
        first = self._store.compare_set(str(self._syncs), "", msgspec.json.encode(sync).decode())
        return msgspec.json.decode(first, type=_Sync)

"""Gives a sweep's runs their turns. As a program, it takes the sweep's folder and a lease's token.

It keeps no state of its own. What is left to do is read from the runs, so a kill loses nothing.
"""

import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec.structs import replace

from tx_tui.corpora.errors import UserError
from tx_tui.engine.experiments.sweeps.cards import free_cards
from tx_tui.engine.experiments.sweeps.launch import is_settled
from tx_tui.engine.experiments.sweeps.worker import Worker
from tx_tui.engine.hosting.launch import claim, spawn
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.inbox.commands import Stop
from tx_tui.engine.runs.inbox.control import Control
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.runs.store.sweeps import SweepFolder

_POLL_SECONDS = 0.1
_CARD_SECONDS = 5

Slot = str | None
"""A card, or None for wherever the run's own settings put it."""


class Scheduler:
    def __init__(self, sweep: SweepFolder, lease: Lease) -> None:
        self._sweep, self._lease = sweep, lease
        self.control = Control(sweep.mailbox, paused=False)
        self._members = sweep.members()
        self._waiting = deque(self._members)
        self._busy: dict[Slot, RunFolder] = {}
        self._workers: dict[Slot, Worker] = {}
        configs = [trial.config for trial in sweep.plan().trials]
        self._shares_out = all(one.device in ("auto", "cuda") and one.nproc == 1 for one in configs)
        self._cards: list[Slot] = []
        self._cards_seen = -float(_CARD_SECONDS)

    def run(self, show: Callable[[], object] = lambda: None) -> None:
        """Gives turns until all runs have had one or `control` says to leave.

        A handover keeps the lease.
        """
        try:
            # Those of a scheduler that was killed, or has handed over, are still saving.
            while any(run.is_live() for run in self._members.values()) and self._goes_on():
                show()
                time.sleep(_POLL_SECONDS)
            while (self._waiting or self._busy) and self._goes_on():
                self._collect()
                self._dispatch()
                show()
                time.sleep(_POLL_SECONDS)
            if self.control.stop:
                self._stop_runs(show)
            if self.control.stop or not self.control.handover:
                self._sweep.record_end(self._lease.token, self.control.stop)
            show()
        finally:
            for worker in self._workers.values():
                worker.close()
            if self.control.stop or not self.control.handover:
                self._lease.release()

    def _goes_on(self) -> bool:
        self._lease.beat()
        self.control.listen()
        self.control.stop |= not self._lease.held()
        return not self.control.leaving

    def _stop_runs(self, show: Callable[[], object]) -> None:
        live = [run for run in self._members.values() if run.is_live()]
        for run in live:
            with suppress(UserError):
                run.mailbox.send(Stop())
        while any(run.is_live() for run in live):
            self._lease.beat()
            show()
            time.sleep(_POLL_SECONDS)

    def _collect(self) -> None:
        for slot, run in list(self._busy.items()):
            if not run.is_live():
                del self._busy[slot]
                # An error of CUDA stays with a process, and an idle one holds on to its card.
                is_spent = not self._waiting or not is_settled(run.status())
                if is_spent and (worker := self._workers.pop(slot, None)):
                    worker.close()

    def _slots(self) -> list[Slot]:
        """Returns the cards to train on, adding those that come free.

        With none, the runs take turns.
        """
        if self._shares_out and time.monotonic() - self._cards_seen >= _CARD_SECONDS:
            self._cards += [card for card in free_cards() if card not in self._cards]
            self._cards_seen = time.monotonic()
        if None in self._busy or not self._cards:  # that run may be on any card
            return [None]
        if worker := self._workers.pop(None, None):
            worker.close()
        return self._cards

    def _dispatch(self) -> None:
        for slot in self._slots() if self._waiting else []:
            while self._waiting and slot not in self._busy:
                place = self._waiting.popleft()
                if not RunFolder.is_run(self._members[place].path):  # renamed or deleted
                    self._members |= self._sweep.members()
                run = self._members[place]
                if RunFolder.is_run(run.path) and not (run.is_live() or is_settled(run.status())):
                    self._start(run, slot)

    def _start(self, run: RunFolder, slot: Slot) -> None:
        lease = None
        try:
            lease = claim(run, alerts=False)  # the sweep sends them
            if run.config().nproc > 1:
                spawn(run, lease)
            else:
                if slot not in self._workers or not self._workers[slot].alive:
                    self._workers[slot] = Worker(slot, self._sweep.log_path)
                self._workers[slot].train(run, lease)
            self._busy[slot] = run
        except (UserError, OSError, psutil.Error) as error:
            if lease:
                lease.release()
            with suppress(OSError):
                if not run.is_live():
                    run.write_status(replace(run.status(), state="failed", cause=str(error)))


def main() -> None:
    sweep = SweepFolder(Path(sys.argv[1]))
    sys.stdin.read()  # the parent closes it once the lease is ours
    if not (lease := Lease.inherit(sweep.lock_dir, sys.argv[2])):
        sys.exit("The sweep's folder was deleted, moved or taken over before it started.")
    scheduler = Scheduler(sweep, lease)
    scheduler.control.stop_on_signals()
    scheduler.run()


if __name__ == "__main__":
    main()

"""The runs that an app has started, and what becomes of them when it ends."""

import threading
from typing import TYPE_CHECKING

from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.lease import Lease

if TYPE_CHECKING:
    from tx_tui.engine.hosting.launch import EngineThread


class Host:
    def __init__(self) -> None:
        self.started: list[RunFolder] = []
        self.stopping = False
        self._engine: EngineThread | None = None
        self._expected: tuple[RunFolder, Lease] | None = None
        self._closed = False
        self._changing = threading.Lock()

    @property
    def training(self) -> list[RunFolder]:
        return [run for run in self.started if run.is_live()]

    def expect(self, run: RunFolder, lease: Lease) -> None:
        """Notes a claimed run that the app will start once it is up.

        If it never is, `close` does.
        """
        self._expected = run, lease

    def start(self, run: RunFolder, lease: Lease) -> None:
        with self._changing:
            if not (self._closed and run in self.started):
                self._start(run, lease)

    def _start(self, run: RunFolder, lease: Lease) -> None:
        from tx_tui.engine.hosting.launch import EngineThread, spawn

        self._expected = None
        # Two engines in one process would take turns, and none can stay in one that is ending.
        is_full = self._closed or (self._engine and self._engine.alive)
        if is_full or run.config().nproc > 1:
            spawn(run, lease)
        else:
            self._engine = EngineThread(run, lease)
        if run not in self.started:
            self.started.append(run)

    def request_stop(self) -> None:
        """Make `close` stop the runs. Safe in a signal handler."""
        self.stopping = True
        if self._engine:
            self._engine.request_stop()

    def close(self) -> None:
        """Hands the runs over to go on training, or stops them if asked.

        This process may then end.
        """
        with self._changing:
            self._closed = True
            if self._expected:
                self._start(*self._expected)
            if not self.started:
                return
            from tx_tui.engine.hosting.launch import stop_run

            if self._engine and self.stopping:
                self._engine.stop()
            elif self._engine:
                self._engine.detach()
            if self.stopping:
                for run in self.training:
                    stop_run(run)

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
        self._closing = threading.Lock()

    @property
    def training(self) -> list[RunFolder]:
        return [run for run in self.started if run.is_live()]

    def start(self, run: RunFolder, lease: Lease) -> None:
        from tx_tui.engine.hosting.launch import EngineThread, spawn

        # Torch's random state belongs to the process, so two engines can't share one.
        if (self._engine and self._engine.alive) or run.config().nproc > 1:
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
        """Returns once this process may end. Unless a stop was asked for, training goes on."""
        if not self.started:
            return
        from tx_tui.engine.hosting.launch import stop_run

        with self._closing:
            if self._engine and self.stopping:
                self._engine.stop()
            elif self._engine:
                self._engine.detach()
            if self.stopping:
                for run in self.training:
                    stop_run(run)

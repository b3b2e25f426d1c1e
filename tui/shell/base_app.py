"""What screens and widgets may ask of the app, which imports them and so can't be imported."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.store.sweeps import SweepFolder
from tx_tui.tui.shell.host import Host
from tx_tui.tui.shell.key_order import KeysInOrder

if TYPE_CHECKING:
    from tx_tui.engine.logs.finding.discover import LogFinder


class BaseApp(KeysInOrder):
    host: Host

    @abstractmethod
    def open_runs(self, runs: Sequence[RunFolder], view: str = "") -> None:
        """Shows one run's dashboard, at the playground's `view`, or the charts of several."""

    @abstractmethod
    def open_logs(self, finder: "LogFinder") -> None:
        """Shows the logs and runs that `finder` has found."""

    @abstractmethod
    def open_sweep(self, sweep: SweepFolder) -> None:
        """Shows a sweep's runs compared."""

    @abstractmethod
    def open_page(self, run: RunFolder, changed: Callable[[], object] = lambda: None) -> None:
        """Shows a run's facts. `changed` is called when its note or its tags are edited."""

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Shows a `UserError`, which would otherwise end the app."""
        try:
            yield
        except UserError as error:
            self.notify(str(error), severity="error", timeout=10)

"""What the data looks like once it is read, split and tokenized, before any training."""

from collections.abc import Callable

from rich.table import Table
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from tx_tui.corpora.errors import Cancelled, UserError
from tx_tui.corpora.summary import Summary
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.runs.status import Activity
from tx_tui.tui.shell.background import in_background
from tx_tui.tui.shell.phrases import activity_label, plain
from tx_tui.tui.widgets.dialogs import Dialog, LongText

_LABEL_WIDTH = 12


class Preview(Dialog):
    """Previews a run's data. The corpus goes into the cache, so the run then starts at once."""

    BINDINGS = [Binding("enter", "train", "train", priority=True)]

    def __init__(self, config: RunConfig, train: Callable[[], object]) -> None:
        super().__init__("Preview")
        self._config = config
        self._train = train
        self._body = Static()
        self._activity = Activity("Reading")
        self._cancelled = False
        self.summary: Summary | None = None

    def compose_body(self) -> ComposeResult:
        yield Static(plain(self._config.data.source, "bold"))
        with LongText():
            yield self._body

    def on_mount(self) -> None:
        self._prepare()

    def on_unmount(self) -> None:
        self._cancelled = True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "train" or self.summary is not None

    def action_train(self) -> None:
        self.close_and(self._train)

    @work
    async def _prepare(self) -> None:
        self._show_activity()
        ticker = self.set_interval(0.2, self._show_activity)
        try:
            self.summary = await in_background(self._read)
        except UserError as error:
            self._body.update(plain(f"✗ {error}", "$error"))
        else:
            self._body.update(_table(self.summary))
            self.refresh_bindings()
        finally:
            ticker.stop()

    def _read(self) -> Summary:
        from tx_tui.engine.hosting.preview import preview

        return preview(self._config, self._progress)

    def _progress(self, what: str, done: int, total: int) -> None:
        if self._cancelled:
            raise Cancelled
        self._activity = Activity(what, done, total)

    def _show_activity(self) -> None:
        self._body.update(activity_label(self._activity, self._body.size.width))


class RunData(Dialog):
    """Previews the corpus that a run already holds."""

    BINDINGS = [Binding("escape", "close", "close")]

    def __init__(self, summary: Summary) -> None:
        super().__init__("Data")
        self._summary = summary

    def compose_body(self) -> ComposeResult:
        with LongText():
            yield Static(_table(self._summary))


def _table(summary: Summary) -> Table:
    """Lays out a summary so that long lines wrap under their own start, not under their label."""
    table = Table.grid()
    table.add_column(width=_LABEL_WIDTH, style="bold")
    table.add_column()
    for line in summary.lines():
        table.add_row(Text(line[:_LABEL_WIDTH]), Text(line[_LABEL_WIDTH:]))
    return table

"""A run's page: what `tx-tui show` prints, with keys to edit its note and tags."""

from collections.abc import Callable

from rich.table import Table
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from tx_tui.engine.experiments.run_page import page_lines, page_record
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.notes import edit_note, read_note
from tx_tui.tui.shell.background import in_background
from tx_tui.tui.widgets.dialogs import Dialog, LongText, Prompt

_HEADING_WIDTH = 10


class RunPage(Dialog):
    DEFAULT_CSS = """
    RunPage LongText { height: 1fr; }
    """
    BINDINGS = [
        Binding("enter", "edit", "note and tags", priority=True, tooltip="Edit the note and tags"),
        Binding("escape", "close", "close"),
    ]

    def __init__(self, run: RunFolder, changed: Callable[[], object] = lambda: None) -> None:
        super().__init__(run.name)
        self._run, self._changed = run, changed
        self._body = Static()

    def compose_body(self) -> ComposeResult:
        with LongText():
            yield self._body

    def on_mount(self) -> None:
        self._load()

    @work(exclusive=True)
    async def _load(self) -> None:
        table = Table.grid()
        table.add_column(width=_HEADING_WIDTH, style="bold")
        table.add_column(overflow="fold")
        for heading, text in page_lines(await in_background(lambda: page_record(self._run))):
            table.add_row(Text(heading), Text(text))
        self._body.update(table)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "edit" or not self._run.is_packed

    def action_edit(self) -> None:
        """Asks for the note, and then for the tags. Each is stored as it is entered."""
        run, old = self._run, read_note(self._run)

        def store(note: str | None = None, tags: str | None = None) -> None:
            edit_note(run, note, [tags or ""], () if tags is None else old.tags)
            self._load()
            self._changed()

        def ask_for_tags() -> None:
            text, typed = "Tags, with spaces between them:", " ".join(old.tags)
            self.app.push_screen(Prompt("Tags", text, typed, lambda tags: store(tags=tags)))

        self.app.push_screen(
            Prompt("Note", f"A note on {run.name}:", old.text, store, ask_for_tags)
        )

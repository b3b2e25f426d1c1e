"""Earlier and live runs: open, filter, compare, resume, repeat, rename and delete."""

import time
from dataclasses import dataclass

from rich.filesize import decimal
from textual import getters, on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widgets import Input

from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.store.collection import delete_run, refuse_if_live, rename_run
from tx_tui.engine.runs.store.sweeps import sweep_of
from tx_tui.tui.shell.background import in_background
from tx_tui.tui.shell.base_app import BaseApp
from tx_tui.tui.shell.keys import RUN_PAGE, Keyless
from tx_tui.tui.shell.phrases import age, joined, muted, plain, state_label
from tx_tui.tui.widgets.dialogs import Choose, DialogChoice, Prompt
from tx_tui.tui.widgets.resume import offer_resume
from tx_tui.tui.widgets.rows import Row, Rows
from tx_tui.tui.widgets.start.run_listing import Listed, RunListing

_POLL_SECONDS = 2
_WIDTH_FOR_SIZES = 96
_BORDER_LINES = 2


class _Filter(Input):
    BINDINGS = [
        Binding("enter,down", "submit", "keep", tooltip="Keep the filter"),
        Binding("escape", "drop", "clear", tooltip="Clear the filter"),
    ]

    async def action_drop(self) -> None:
        self.clear()
        await self.action_submit()


def _state(entry: Listed) -> Content:
    """Draws a run's state, or its warning, as one that hangs or has diverged must not look well."""
    if entry.status.state in ("preparing", "training", "finished"):
        for warning in entry.warnings:
            if warning.is_divergence or warning.kind == "stalled":
                return plain(f"! {warning.kind}", "$warning")
    return state_label(entry.status.state)


def _remarks(entry: Listed) -> Content | None:
    """The line under a run: what went wrong, and then what the user wrote."""
    status, note = entry.status, entry.note
    cause = "" if status.live else status.cause
    parts = [plain(f"✗ {cause}", "$error")] if cause else []
    if not (cause and status.diverged):
        parts += [plain(f"! {warning.text}", "$warning") for warning in entry.warnings]
    parts += [plain(f"#{tag}", "$accent") for tag in note.tags]
    parts += [muted(note.text)] if note.text else []
    return joined(" ", parts) if parts else None


class RunBrowser(Vertical):
    HELP = """
    Your runs, newest first, with each one's best score, step and warnings. A run that is training
    can be opened and controlled from here, wherever it was started.

    Mark several runs with Space, and Enter overlays their charts.
    """
    BINDINGS = [
        Binding("enter", "open", "open", priority=True, tooltip="Open the run or the marked runs"),
        Binding("tab", "screen.doors", "start something", tooltip="Learn, study a text or watch"),
        Binding("down", "down", show=False, priority=True),
        Binding("space", "mark", "mark", tooltip="Mark the run, to compare it with others"),
        Binding("r", "resume", "resume", tooltip="Resume the run, or train it for longer"),
        Binding("s", "repeat", "settings", tooltip="Start again from the run's settings"),
        Binding("delete", "delete", "delete", tooltip="Delete the run"),
        Binding("slash", "filter", "filter", tooltip="Filter the runs"),
        Binding("escape", "unfilter", "all runs", tooltip="Clear the filter"),
    ]
    KEYLESS = [
        RUN_PAGE,
        Keyless("sweep", "Open the sweep that the run belongs to"),
        Keyless("rename", "Rename the run"),
    ]
    app = getters.app(BaseApp)

    @dataclass
    class Repeated(Message):
        config: RunConfig

    class Changed(Message):
        """The runs take another number of lines."""

    def __init__(self) -> None:
        super().__init__()
        self._listing = RunListing()
        self._runs: dict[str, Listed] = {}
        self._marked: set[str] = set()
        self._filter = _Filter(
            placeholder="name, state, task, data, warning, note or #tag", compact=True
        )
        self.rows = Rows(right={3, 4, 5, 6})
        self.wanted_height = _BORDER_LINES + 1
        self.border_title = "Runs"

    def compose(self) -> ComposeResult:
        self._filter.display = False
        yield from (self._filter, self.rows)

    def on_mount(self) -> None:
        self.reload()
        self.set_interval(_POLL_SECONDS, self._poll)

    def on_resize(self) -> None:
        if self._runs:
            self._show()

    def _poll(self) -> None:
        if self.screen.is_current:
            self.reload()

    @work(exclusive=True)
    async def reload(self, choose: str | None = None) -> None:
        self._runs = {entry.run.name: entry for entry in await in_background(self._listing.read)}
        self._marked &= self._runs.keys()
        self._show()
        if choose and choose in (option.id for option in self.rows.options):
            self.rows.choose(choose)

    def _show(self) -> None:
        words = self._filter.value.casefold().split()
        rows = {name: self._row(run) for name, run in self._runs.items() if run.matches(words)}
        self.rows.show(rows)
        lines = sum(1 + (row.below is not None) for row in rows.values())
        height = _BORDER_LINES + self._filter.display + lines
        if (height, self.has_runs) != (self.wanted_height, self.display):
            self.wanted_height = height
            self.post_message(self.Changed())
        count = f"{len(rows)} of {len(self._runs)}" if words else len(rows) or ""
        if self.border_title != (title := f"Runs {count}".strip()):
            self.border_title = title

    def _row(self, entry: Listed) -> Row:
        name, status = entry.run.name, entry.status
        when = f"{status.step / status.steps:.0%}" if status.live and status.steps else ""
        has_room = self.outer_size.width >= _WIDTH_FOR_SIZES
        return Row(
            [
                plain(f"+ {name}", "bold $accent") if name in self._marked else plain(name),
                _state(entry),
                plain(entry.task),
                plain(entry.score),
                plain(f"step {status.step:,}"),
                muted(when or age(time.time() - entry.last_active)),
                *([muted(decimal(entry.size, precision=0))] if has_room else []),
            ],
            _remarks(entry),
        )

    @property
    def _chosen(self) -> RunFolder:
        return self._runs[self.rows.chosen or ""].run

    @property
    def has_runs(self) -> bool:
        return bool(self._runs)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        starts_again = action in ("resume", "repeat") and self.rows.chosen
        if starts_again and "resume" not in self._chosen.abilities():
            return False
        if action == "sweep" and self.rows.chosen and not sweep_of(self._chosen):
            return False
        if action in ("filter", "unfilter"):
            return self.display and (action == "filter" or bool(self._filter.value))
        return self.rows.chosen is not None and not self._filter.has_focus

    def action_down(self) -> None:
        if self.rows.highlighted == self.rows.option_count - 1:
            self.screen.focus_next()
        else:
            self.rows.action_cursor_down()

    def action_filter(self) -> None:
        self._filter.display = True
        self._filter.focus()
        self._show()

    async def action_unfilter(self) -> None:
        await self._filter.action_drop()

    def on_input_changed(self) -> None:
        self._show()

    def on_input_submitted(self) -> None:
        self.rows.focus()
        self._filter.display = bool(self._filter.value)
        self._show()

    @on(Rows.OptionSelected)
    def action_open(self) -> None:
        marked = [entry.run for name, entry in self._runs.items() if name in self._marked]
        self._marked.clear()
        self.app.open_runs(marked or [self._chosen])

    def action_page(self) -> None:
        self.app.open_page(self._chosen, self.reload)

    def action_sweep(self) -> None:
        if sweep := sweep_of(self._chosen):
            self.app.open_sweep(sweep)

    def on_option_list_option_highlighted(self) -> None:
        self.refresh_bindings()

    def action_mark(self) -> None:
        self._marked ^= {self._chosen.name}
        self._show()
        self.rows.action_cursor_down()

    def action_resume(self) -> None:
        run = self._chosen
        offer_resume(self.app, run, then=lambda: self.app.open_runs([run]))

    def action_repeat(self) -> None:
        with self.app.reporting():
            self.post_message(self.Repeated(self._chosen.config()))

    def action_rename(self) -> None:
        run = self._chosen

        def rename(name: str) -> None:
            if name != run.name:
                self.reload(choose=rename_run(run, name).name)

        with self.app.reporting():
            refuse_if_live(run, "rename")
            self.app.push_screen(Prompt("Rename", f"A new name for {run.name}:", run.name, rename))

    def action_delete(self) -> None:
        run = self._chosen

        def delete() -> None:
            with self.app.reporting():
                delete_run(run)
            self.reload()

        with self.app.reporting():
            refuse_if_live(run, "delete")
            choices = [
                DialogChoice("n", "Keep it", "", lambda: None),
                DialogChoice("y", "Delete it", "this can't be undone", delete),
            ]
            question = f"Delete {run.name}, with its checkpoints and charts?"
            self.app.push_screen(Choose("Delete", question, choices))

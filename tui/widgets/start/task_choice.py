"""Which model should learn from the user's data? The data suggest one."""

from collections.abc import Callable, Sequence
from functools import partial

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from tx_tui.corpora.errors import Cancelled, UserError
from tx_tui.corpora.record_types import record_type
from tx_tui.corpora.sources.fitting import fit_of
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.specs import Lesson
from tx_tui.tui.shell.background import in_background
from tx_tui.tui.shell.phrases import muted, plain
from tx_tui.tui.widgets.dialogs import Dialog
from tx_tui.tui.widgets.rows import Row, Rows
from tx_tui.tui.widgets.start.costs import download_of


class TaskChoice(Dialog):
    """Offers the tasks.

    One that can't read the data can be chosen too, as a setting may mend that.
    """

    BINDINGS = [Binding("enter", "take", "choose", priority=True)]

    def __init__(
        self, source: str, lessons: Sequence[Lesson], use: Callable[[Lesson], object]
    ) -> None:
        super().__init__("What should it learn?")
        self._source, self._use = source, use
        self._lessons = {lesson.title: lesson for lesson in lessons}
        self._notes: dict[str, Content] = {}
        self._verdict, self._note = Static(muted("Reading…")), Static()
        self._rows = Rows(stretch=1, right={2})
        self._is_closed = False

    def compose_body(self) -> ComposeResult:
        yield from (Static(plain(self._source, "bold")), self._verdict, self._rows, self._note)

    def on_unmount(self) -> None:
        self._is_closed = True

    def _progress(self, what: str, done: int, total: int) -> None:
        if self._is_closed:
            raise Cancelled

    @work
    async def on_mount(self) -> None:
        kinds = {title: task_info(lesson.task).kind for title, lesson in self._lessons.items()}
        fits, errors = {}, {}
        for kind in dict.fromkeys(kinds.values()):
            try:
                fits[kind] = await in_background(
                    partial(fit_of, self._source, kind, self._progress)
                )
            except UserError as cause:
                errors[kind] = cause
        rows = {}
        for title in sorted(kinds, key=lambda title: -fits.get(kinds[title], 0)):
            lesson, error = self._lessons[title], errors.get(kinds[title])
            download = await in_background(partial(download_of, lesson))
            name = muted(f"✗ {title}") if error else plain(f"✓ {title}", "bold")
            rows[title] = Row([name, (muted if error else plain)(lesson.teaches), muted(download)])
            takes = muted(f"It takes {lesson.brings}.")
            self._notes[title] = plain(f"✗ {error}", "$error") if error else takes
        if fits:
            verdict = f"This looks like {record_type(max(fits, key=fits.__getitem__)).description}."
        else:
            verdict = "No model can read this yet. Choose one, and mend its settings."
        self._verdict.update(plain(verdict))
        self._rows.show(rows)

    @on(Rows.OptionHighlighted)
    def _explain(self) -> None:
        self._note.update(self._notes[str(self._rows.chosen)])

    @on(Rows.OptionSelected)
    def action_take(self) -> None:
        if title := self._rows.chosen:
            self.close_and(lambda: self._use(self._lessons[title]))

"""The three doors, as one list: learn, study a text, and watch your own training."""

from dataclasses import dataclass

from textual import work
from textual.binding import Binding
from textual.content import Content
from textual.message import Message

from tx_tui.engine.config.specs import Lesson
from tx_tui.tui.shell.background import in_background
from tx_tui.tui.shell.phrases import muted, plain
from tx_tui.tui.widgets.rows import Row, Rows
from tx_tui.tui.widgets.start.costs import download_of, time_of, uses_gpu
from tx_tui.tui.widgets.start.lessons import LESSONS

_LEARN, _STUDY, _WATCH = "Learn", "Study a text", "Watch your own training"
MORE_LESSONS, OWN_DATA, SCRIPT, LOG = "More", "Your data", "Run a script", "Open a log"
STUDY_VIEWS = {
    "Restore": "Get words that fit a gap, as in scri[..]s",
    "Scan": "List the suspect readings of a work",
    "Find": "Search a corpus for parallels",
}
_BLANK_LINES = 2
_WATCHING = {SCRIPT: "tx-tui run -- python train.py", LOG: "tx-tui open logs/"}


class Doors(Rows):
    HELP = """
    Learn trains a small model, which you can question as it learns. Study a text puts a BERT, a
    model that guesses hidden words, to an editor's use. Watch charts a training of your own.

    A lesson's time is estimated for this machine, without the download and the first tokenizing.
    For a GPU it is only a guess.
    """
    ALLOW_MAXIMIZE = False
    BINDINGS = [
        Binding("enter", "screen.enter", "start", tooltip="Start what is chosen"),
        Binding("down", "cursor_down", "choose", key_display="↑↓", tooltip="Choose the next row"),
    ]

    @dataclass
    class Changed(Message):
        """Another row is chosen, or the list has changed."""

    def __init__(self) -> None:
        super().__init__(stretch=1, right={2, 3})
        self.times: dict[Lesson, str] = {}
        self.downloads: dict[Lesson, str] = {}
        self.entry = LESSONS[0].title
        """The title of the chosen row, which is kept while the doors are folded."""
        self._shows_all, self._is_airy, self._is_folded = False, True, False

    @property
    def lesson(self) -> Lesson | None:
        return next((lesson for lesson in LESSONS if lesson.title == self.entry), None)

    def on_mount(self) -> None:
        self._update()

    def fit_into(self, lines: int, may_fold: bool) -> None:
        """Fits the doors in `lines`.

        Blank lines go first. Then, if `may_fold`, each door takes one line.
        """
        spare = lines - self.gutter.height - len(self._open_rows(is_airy=False))
        shape = spare >= _BLANK_LINES, may_fold and spare < 0
        if shape != (self._is_airy, self._is_folded):
            self._is_airy, self._is_folded = shape
            self._update()

    @work(exclusive=True, group="more")
    async def show_all_lessons(self) -> None:
        """Shows every lesson.

        Their costs are found first, so that a large download is named before it can start.
        """
        await self._find_costs(LESSONS)
        self._shows_all = True
        self.entry = next(lesson.title for lesson in LESSONS if not lesson.featured)
        self._update()

    def action_cursor_up(self) -> None:
        if self.entry == LESSONS[0].title and len(self.screen.focus_chain) > 1:
            self.screen.focus_previous()
        else:
            super().action_cursor_up()

    def watch_highlighted(self, highlighted: int | None) -> None:
        """Follows the cursor at once. A message could come after the next key, or an update."""
        super().watch_highlighted(highlighted)
        if not self._is_folded and self.chosen:
            self.entry = self.chosen
            self.post_message(self.Changed())

    @work(exclusive=True)
    async def find_costs(self) -> None:
        await self._find_costs([each for each in LESSONS if each.featured or self._shows_all])
        self._update()
        if await in_background(uses_gpu):
            self.border_subtitle = "times are a guess for your GPU"

    async def _find_costs(self, lessons: list[Lesson]) -> None:
        self.times |= await in_background(lambda: {each: time_of(each) for each in lessons})
        self.downloads |= await in_background(lambda: {each: download_of(each) for each in lessons})

    def _update(self) -> None:
        entry = self.entry  # new rows may move the cursor
        self.show(_folded_rows() if self._is_folded else self._open_rows(self._is_airy))
        if not self._is_folded:
            self.choose(entry)
        self.post_message(self.Changed())

    def _open_rows(self, is_airy: bool) -> dict[str, Row | Content]:
        rows: dict[str, Row | Content] = {_LEARN: _heading(_LEARN)}
        for lesson in LESSONS:
            if lesson.featured or self._shows_all:
                costs = self.downloads.get(lesson, ""), self.times.get(lesson, "")
                rows[lesson.title] = _row(lesson.title, lesson.teaches, *costs)
        if not self._shows_all:
            others = (lesson.title for lesson in LESSONS if not lesson.featured)
            rows[MORE_LESSONS] = _row(MORE_LESSONS, ", ".join(others))
        rows[OWN_DATA] = _row(OWN_DATA, "Train on your own texts or tables")
        for door, entries in (_STUDY, STUDY_VIEWS), (_WATCH, _WATCHING):
            if is_airy:
                rows[f"above {door}"] = Content()
            rows[door] = _heading(door)
            rows |= {title: _row(title, text) for title, text in entries.items()}
        return rows


def _folded_rows() -> dict[str, Row | Content]:
    lessons = [lesson.title for lesson in LESSONS if lesson.featured]
    doors = {_LEARN: [*lessons, OWN_DATA], _STUDY: [*STUDY_VIEWS], _WATCH: [*_WATCHING]}
    return {
        door: Content.assemble(_heading(door.ljust(len(_WATCH) + 2)), muted(", ".join(titles)))
        for door, titles in doors.items()
    }


def _heading(door: str) -> Content:
    return plain(door, "bold $primary")


def _row(title: str, text: str, *costs: str) -> Row:
    return Row([plain(f"  {title}", "bold"), plain(text), *map(muted, costs)])

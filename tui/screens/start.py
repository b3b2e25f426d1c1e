"""The first screen: the runs so far, and the three doors."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from textual import getters, on, work
from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.specs import Lesson
from tx_tui.engine.runs.store.collection import has_runs
from tx_tui.tui.shell.background import in_background
from tx_tui.tui.shell.base_app import BaseApp
from tx_tui.tui.shell.keys import Keyless
from tx_tui.tui.shell.phrases import muted, plain
from tx_tui.tui.widgets.dialogs import Choose, DialogChoice
from tx_tui.tui.widgets.key_hints import KeyHints
from tx_tui.tui.widgets.start import watching
from tx_tui.tui.widgets.start.doors import LOG, MORE_LESSONS, OWN_DATA, SCRIPT, STUDY_VIEWS, Doors
from tx_tui.tui.widgets.start.lessons import (
    LESSONS,
    OWN_DATA_LESSONS,
    STUDY_LESSONS,
    lesson_of,
    quick_config,
    run_to_build_on,
    run_to_study_with,
)
from tx_tui.tui.widgets.start.run_browser import RunBrowser

if TYPE_CHECKING:
    from tx_tui.tui.widgets.start.draft import RunDraft

_TITLE = Content.assemble(
    ("tx-tui", "bold $primary"), muted("  Train a small transformer, and question it as it learns")
)
_TITLE_AND_HINT_LINES, _NOTE_LINES, _LEAST_RUN_LINES = 2, 2, 3
_NOTES = {
    MORE_LESSONS: "Enter lists the other lessons.",
    OWN_DATA: "Enter picks a file, a folder, a URL or hub:NAME. The data then suggest a model.",
    SCRIPT: "Enter asks for your command, runs it, and charts the numbers that it prints. It goes "
    "on if you quit. In a shell, type the line above.",
    LOG: "Enter picks a file or a folder to chart: TensorBoard, Lightning, a Trainer's, CSV, JSON "
    "Lines or printed output. In a shell, type the line above.",
}
_NEEDS_BERT = "needs a BERT, a model that guesses hidden words, and you have none yet."


class StartScreen(Screen[None]):
    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("tab", "runs", "runs", tooltip="Go to your runs"),
        Binding("s", "settings", "settings", tooltip="Change the lesson's settings first"),
    ]
    KEYLESS = [Keyless("pretrained", "Question a pretrained model")]
    app = getters.app(BaseApp)

    def __init__(self) -> None:
        super().__init__()
        self.browser, self.doors, self._note = RunBrowser(), Doors(), Static(id="note")
        self._started_count = 0
        self._drafts: dict[Lesson, RunDraft] = {}

    def compose(self) -> ComposeResult:
        yield from (Static(_TITLE, id="title"), self.browser, self.doors, self._note, KeyHints())

    def on_mount(self) -> None:
        self.browser.display = has_runs()
        self.set_focus(self.browser.rows if self.browser.display else self.doors)
        self._share_room()

    def on_screen_resume(self) -> None:
        started = self.app.host.started
        if new := started[self._started_count :]:  # Enter now leads back to it, and starts no twin
            self._started_count, self.browser.display = len(started), True
            self.action_runs()
        self.browser.reload(choose=new[-1].name if new else None)
        self.call_after_refresh(self.doors.find_costs)

    def on_run_browser_changed(self) -> None:
        self.browser.display = self.browser.has_runs
        if not self.browser.has_runs:
            self.action_doors()
        self._share_room()
        self.refresh_bindings()

    def on_resize(self) -> None:
        self._share_room()

    def on_descendant_focus(self) -> None:
        self._share_room()
        self._explain()

    def _share_room(self) -> None:
        """Shares out the height.

        If runs and doors don't both fit, the panel in focus gets the room.
        """
        wanted = self.browser.wanted_height if self.browser.display else 0
        at_doors = self.focused is self.doors
        room = self.app.size.height - _TITLE_AND_HINT_LINES - _NOTE_LINES * at_doors
        self.doors.fit_into(room - wanted, may_fold=not at_doors)
        self.doors.styles.max_height = max(room - min(wanted, _LEAST_RUN_LINES), 3)
        self.browser.styles.max_height = wanted
        self._note.display = at_doors

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        at_doors = self.focused is self.doors
        applies = {
            "runs": at_doors and self.browser.display,
            "settings": at_doors and self.doors.lesson is not None,
        }
        return applies.get(action, True)

    def palette_commands(self) -> Iterator[SystemCommand]:
        shown = (lesson for lesson in LESSONS if lesson.featured)
        entries = {f"Train {lesson.title}: {lesson.teaches}": lesson.title for lesson in shown}
        entries |= {f"{view}: {does}": view for view, does in STUDY_VIEWS.items()}
        entries |= {"Train on your data": OWN_DATA, SCRIPT: SCRIPT, LOG: LOG}
        for title, entry in entries.items():
            yield SystemCommand(title, "", partial(self._enter, entry))

    def action_doors(self) -> None:
        self.set_focus(self.doors)

    def action_runs(self) -> None:
        self.set_focus(self.browser.rows)

    def on_doors_changed(self) -> None:
        self._share_room()
        self._explain()
        self.refresh_bindings()

    @work(exclusive=True, group="note")
    async def _explain(self) -> None:
        entry, lesson = self.doors.entry, self.doors.lesson
        if lesson:
            note = await in_background(partial(self._lesson_note, lesson))
        elif entry not in STUDY_VIEWS:
            note = _NOTES[entry]
        elif run := await in_background(run_to_study_with):
            note = f"Enter opens {entry} with your BERT, {run.name}."
        else:
            note = f"{entry} {_NEEDS_BERT} Enter offers to train one."
        self._note.update(plain(note))

    def _lesson_note(self, lesson: Lesson) -> str:
        if origin := run_to_build_on(lesson):
            does = f"Enter trains it, starting from {origin}."
        elif lesson.builds_on:
            does = f"Train {lesson.builds_on} first, to start from that. Enter starts from nothing."
        else:
            does = "Enter trains it, and you can question it as it learns."
        if (model := task_info(lesson.task).origin) and self.doors.downloads.get(lesson):
            does = f"Enter fetches {model.name} and trains it."
        data = CATALOG.get(quick_config(lesson).data.source)
        return f"{does} Data: {data.description}." if data else does

    def action_enter(self) -> None:
        self._enter(self.doors.entry)

    def _enter(self, entry: str) -> None:
        if lesson := next((each for each in LESSONS if each.title == entry), None):
            self._train(lesson)
        elif entry in STUDY_VIEWS:
            self._study(entry)
        elif entry == OWN_DATA:
            self._bring_data(OWN_DATA_LESSONS)
        elif entry == SCRIPT:
            watching.ask_for_command(self.app)
        elif entry == LOG:
            self._pick_log()
        else:
            self.doors.show_all_lessons()

    @work(exclusive=True)
    async def _train(self, lesson: Lesson, view: str = "") -> None:
        from tx_tui.tui.screens.new_run import start_run
        from tx_tui.tui.widgets.start.draft import first_draft

        with self.app.reporting():
            config = await in_background(lambda: first_draft(lesson).config())
            if self.is_active:  # Enter may have been pressed twice
                self.app.open_runs([start_run(self.app, config)], view)

    def _bring_data(self, lessons: list[Lesson], view: str = "") -> None:
        from tx_tui.tui.screens.new_run import ask_for_data

        ask_for_data(self.app, lessons, view)

    @work(exclusive=True)
    async def _study(self, view: str) -> None:
        run = await in_background(run_to_study_with)
        if run and self.is_active:
            self.app.open_runs([run], view)
        elif self.is_active:
            text = (
                f"{view} {_NEEDS_BERT} Train one now? {view} opens as soon as the text is "
                "prepared, and gets better as the model learns."
            )
            choices = [self._offer(str(n), each, view) for n, each in enumerate(STUDY_LESSONS, 1)]
            self.app.push_screen(Choose(view, text, choices))

    def _offer(self, key: str, lesson: Lesson, view: str) -> DialogChoice:
        if lesson.brings:
            bring = partial(self._bring_data, [lesson], view)
            return DialogChoice(key, "Train on your own text", "in any language", bring)
        costs = filter(None, [self.doors.downloads.get(lesson), self.doors.times.get(lesson)])
        train = partial(self._train, lesson, view)
        return DialogChoice(key, f"Train on {lesson.title}", ", ".join(costs), train)

    def _pick_log(self) -> None:
        from tx_tui.tui.screens.file_picker import FilePicker

        advice = "A log, or a folder with logs in it. Tab marks several, to compare them."
        self.app.push_screen(FilePicker(LOG, advice, self._open_logs))

    @work(exclusive=True)
    async def _open_logs(self, paths: list[str]) -> None:
        from tx_tui.engine.logs.finding.discover import LogFinder

        with self.app.reporting():
            finder = await in_background(lambda: LogFinder(paths))
            if self.is_active:
                self.app.open_logs(finder)

    def action_settings(self) -> None:
        from tx_tui.tui.screens.new_run import NewRun
        from tx_tui.tui.widgets.start.draft import first_draft

        if lesson := self.doors.lesson:
            draft = self._drafts.get(lesson) or first_draft(lesson)
            self.app.push_screen(NewRun(draft), self._keep)

    def _keep(self, draft: "RunDraft | None") -> None:
        if draft:
            self._drafts[draft.lesson] = draft

    @on(RunBrowser.Repeated)
    def _repeat(self, event: RunBrowser.Repeated) -> None:
        from tx_tui.tui.screens.new_run import NewRun
        from tx_tui.tui.widgets.start.draft import draft_like

        with self.app.reporting():
            self.app.push_screen(NewRun(draft_like(event.config, lesson_of(event.config))))

    def action_pretrained(self) -> None:
        from tx_tui.tui.screens.playground import ask_for_model
        from tx_tui.tui.screens.pretrained import PretrainedScreen

        ask_for_model(
            self.app,
            "Which model do you want to question? Give hf:NAME, or a model's folder.",
            task_info((self.doors.lesson or STUDY_LESSONS[0]).task).kind,
            lambda name: self.app.push_screen(PretrainedScreen(name)),
        )

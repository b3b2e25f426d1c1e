"""The first screen: what to learn, with which settings, and the runs so far."""

import shlex
from contextlib import suppress

from textual import getters, on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.settings import differences, unused_settings
from tx_tui.engine.runs.collection import create_run
from tx_tui.tui.screens.file_picker import FilePicker
from tx_tui.tui.screens.playground import ask_for_model
from tx_tui.tui.screens.pretrained import PretrainedScreen
from tx_tui.tui.screens.preview import Preview
from tx_tui.tui.shell.background import in_background
from tx_tui.tui.shell.base_app import BaseApp
from tx_tui.tui.shell.phrases import muted
from tx_tui.tui.widgets.key_hints import KeyHints
from tx_tui.tui.widgets.start.all_settings import AllSettings
from tx_tui.tui.widgets.start.draft import MORE, NAME, SOURCE, draft_like
from tx_tui.tui.widgets.start.lesson_list import LessonList
from tx_tui.tui.widgets.start.lessons import LESSONS, lesson_of
from tx_tui.tui.widgets.start.run_browser import RunBrowser
from tx_tui.tui.widgets.start.settings_form import SettingsForm, problem

_TITLE = Content.assemble(
    ("tx-tui", "bold $primary"), muted("  Train a small transformer, and question it as it learns")
)


class StartScreen(Screen[None]):
    AUTO_FOCUS = "LessonList"
    BINDINGS = [
        Binding("tab", "app.focus_next", "next", tooltip="Go to the next panel or field"),
        Binding("b", "browse", "runs", tooltip="Browse the runs"),
        Binding("slash", "filter", "filter", show=False, tooltip="Filter the runs"),
        Binding("p", "preview", "preview", tooltip="Preview the data"),
        Binding("f,ctrl+o", "pick_file", "file", tooltip="Pick your own data"),
        Binding("a", "all_settings", "all settings", tooltip="List all settings"),
        Binding("s", "sweep", "sweep", tooltip="Sweep: train with several settings and seeds"),
        Binding("h", "pretrained", "pretrained", tooltip="Open a pretrained model"),
    ]
    app = getters.app(BaseApp)
    lessons = getters.query_one(LessonList)
    form = getters.query_one(SettingsForm)
    all_settings = getters.query_one(AllSettings)
    browser = getters.query_one(RunBrowser)

    def compose(self) -> ComposeResult:
        yield Static(_TITLE, id="title")
        with Horizontal():
            with Vertical(id="choices"):
                yield LessonList()
                yield SettingsForm()
                yield RunBrowser()
            yield AllSettings()
        yield KeyHints()

    def on_screen_resume(self) -> None:
        self.lessons.update_rows()
        self.browser.reload()

    @on(LessonList.OptionHighlighted, "LessonList")
    def _switch_lesson(self) -> None:
        self.form.switch_to(self.lessons.lesson, self.lessons.preset)

    def on_settings_form_checked(self, event: SettingsForm.Checked) -> None:
        self.all_settings.describe(event.config)

    def on_all_settings_picked(self, event: AllSettings.Picked) -> None:
        self.action_focus_lessons()
        typed = self.form.draft.typed
        if event.key in typed:
            self.form.set_field(event.key, event.value)
            return
        with suppress(ValueError):  # the form says what is wrong with the field
            kept = [one for one in shlex.split(typed[MORE]) if not one.startswith(f"{event.key}=")]
            self.form.set_field(MORE, shlex.join([*kept, f"{event.key}={event.value}"]))

    def on_run_browser_repeated(self, event: RunBrowser.Repeated) -> None:
        with self.app.reporting():
            draft = draft_like(event.config, lesson_of(event.config))
            self.action_focus_lessons()
            self._switch_lesson()
            with self.prevent(LessonList.OptionHighlighted):
                self.lessons.choose(draft.lesson.title)
            self.lessons.preset = draft.preset
            self.form.fill(draft)
            self.form.set_field(MORE, f"{draft.typed[MORE]} ".lstrip())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.browser.has_runs if action in ("browse", "filter") else True

    def action_next_preset(self, direction: int) -> None:
        names = self.form.presets
        self.lessons.preset = names[(names.index(self.lessons.preset) + direction) % len(names)]
        self._switch_lesson()

    def action_focus_lessons(self) -> None:
        self.maximized = None
        self.lessons.focus()

    def action_browse(self) -> None:
        self.maximize(self.browser)
        self.browser.focus_list()

    def action_filter(self) -> None:
        self.maximize(self.browser)
        self.browser.start_filter()

    def action_all_settings(self) -> None:
        if not self.all_settings.display:
            self.maximize(self.all_settings)
        self.all_settings.focus()

    def action_pretrained(self) -> None:
        ask_for_model(
            self.app,
            "Which model do you want to question? Give hf:NAME, or a model's folder.",
            task_info(self.lessons.lesson.task).kind,
            lambda name: self.app.push_screen(PretrainedScreen(name)),
        )

    def action_pick_file(self) -> None:
        task = self.lessons.lesson.task
        kind = task_info(task).kind

        def use(source: str) -> None:
            fitting = [one for one in LESSONS if one.brings and task_info(one.task).kind == kind]
            own = next((one for one in fitting if one.task == task), fitting[0])
            self.maximized = None
            with self.prevent(LessonList.OptionHighlighted):
                self.lessons.choose(own.title)
            self._switch_lesson()
            self.form.set_field(SOURCE, source)
            self.action_preview()

        self.app.push_screen(FilePicker(kind, use))

    def action_start(self) -> None:
        self._check_and_go(preview=False)

    def action_sweep(self) -> None:
        from tx_tui.tui.widgets.start.new_sweep import offer_sweep

        if self.form.draft.lacks_data:
            self.action_pick_file()
        else:
            offer_sweep(self.app, self.form.draft, self._free_name)

    def _free_name(self) -> None:
        self.form.set_field(NAME, "")
        self.lessons.focus()

    def action_preview(self) -> None:
        self._check_and_go(preview=True)

    @work(exclusive=True)
    async def _check_and_go(self, preview: bool) -> None:
        draft = self.form.draft
        if draft.lacks_data:
            self.action_pick_file()
            return
        try:
            config = await in_background(draft.config)
        except UserError as error:
            self.form.say(problem(error))
            return
        if not self.is_active:  # Enter was pressed twice
            return
        if preview or config.data.source not in CATALOG:
            self.app.push_screen(Preview(config, lambda: self._train(config, draft.name)))
        else:
            self._train(config, draft.name)

    def _train(self, config: RunConfig, name: str | None) -> None:
        from tx_tui.engine.hosting.launch import claim

        with self.app.reporting():
            run = create_run(config, name)
            self.app.host.start(run, claim(run))
            self.app.open_runs([run])
            for text in unused_settings(config, differences(config)):
                self.notify(text, severity="warning", timeout=15)
            self._free_name()

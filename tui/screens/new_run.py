"""From a lesson or the user's data to a run: the settings, the preview, and the start."""

import shlex
from collections.abc import Sequence
from contextlib import suppress

from textual import getters, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.record_types import record_type
from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.settings import differences, unused_settings
from tx_tui.engine.config.specs import Lesson
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.store.collection import create_run
from tx_tui.tui.screens.file_picker import FilePicker
from tx_tui.tui.screens.preview import Preview
from tx_tui.tui.shell.background import in_background
from tx_tui.tui.shell.base_app import BaseApp
from tx_tui.tui.shell.keys import Keyless
from tx_tui.tui.widgets.key_hints import KeyHints
from tx_tui.tui.widgets.start.all_settings import AllSettings
from tx_tui.tui.widgets.start.draft import MORE, SOURCE, RunDraft
from tx_tui.tui.widgets.start.settings_form import SettingsForm, problem
from tx_tui.tui.widgets.start.task_choice import TaskChoice

_ANY_DATA = "A file, a folder, a URL or hub:NAME. Two parallel files: Tab, then Enter."


def start_run(app: BaseApp, config: RunConfig, name: str | None = None) -> RunFolder:
    from tx_tui.engine.hosting.launch import claim

    run = create_run(config, name)
    app.host.start(run, claim(run))
    return run


def data_picker_advice(lessons: Sequence[Lesson]) -> str:
    kinds = {task_info(lesson.task).kind for lesson in lessons}
    return record_type(kinds.pop()).advice if len(kinds) == 1 else _ANY_DATA


def ask_for_data(app: BaseApp, lessons: Sequence[Lesson], view: str = "") -> None:
    """Lets the user pick data and one of the `lessons` for it, and then shows the preview."""

    def choose_task(paths: list[str]) -> None:
        source = ",".join(paths)

        def preview(lesson: Lesson) -> None:
            app.push_screen(NewRun(RunDraft(lesson, typed={SOURCE: source}), view, previews=True))

        if len(lessons) == 1:
            preview(lessons[0])
        else:
            app.push_screen(TaskChoice(source, lessons, preview))

    app.push_screen(FilePicker("Your data", data_picker_advice(lessons), choose_task))


class _PreviewOverSettings(Preview):
    BINDINGS = [Binding("escape", "close", "settings")]


class NewRun(Screen[RunDraft]):
    """The settings of a new run. Left without training, it returns what was typed."""

    AUTO_FOCUS = "PresetPicker"
    BINDINGS = [
        Binding("escape", "leave", "back", tooltip="Leave the settings"),
        Binding("tab", "app.focus_next", "next", tooltip="Go to the next field or panel"),
        Binding("d", "preview", "data", tooltip="Preview the data"),
        Binding("ctrl+o", "pick_file", "file", tooltip="Pick other data"),
    ]
    KEYLESS = [Keyless("sweep", "Sweep: train with several settings and seeds")]
    app = getters.app(BaseApp)

    def __init__(self, draft: RunDraft, view: str = "", previews: bool = False) -> None:
        super().__init__()
        self.form, self.all_settings = SettingsForm(draft), AllSettings()
        self._view, self._previews = view, previews

    def compose(self) -> ComposeResult:
        yield from (self.form, self.all_settings, KeyHints())

    def on_mount(self) -> None:
        if self._previews:
            self.call_after_refresh(self.action_preview)

    def on_settings_form_checked(self, event: SettingsForm.Checked) -> None:
        self.all_settings.describe(event.config)

    def on_all_settings_picked(self, event: AllSettings.Picked) -> None:
        self.maximized = None
        typed = self.form.draft.typed
        if event.key in typed:
            self.form.set_field(event.key, event.value)
            return
        with suppress(ValueError):  # the form says what is wrong with the field
            kept = [one for one in shlex.split(typed[MORE]) if not one.startswith(f"{event.key}=")]
            self.form.set_field(MORE, shlex.join([*kept, f"{event.key}={event.value}"]))

    def action_leave(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.is_active:
            self.dismiss(self.form.draft)

    def action_pick_file(self) -> None:
        def use(paths: list[str]) -> None:
            self.form.set_field(SOURCE, ",".join(paths))
            self.action_preview()

        advice = data_picker_advice([self.form.draft.lesson])
        self.app.push_screen(FilePicker("Your data", advice, use))

    def action_sweep(self) -> None:
        from tx_tui.tui.widgets.start.new_sweep import offer_sweep

        if self.form.draft.lacks_data:
            self.action_pick_file()
        else:
            offer_sweep(self.app, self.form.draft, self.app.pop_screen)

    def action_start(self) -> None:
        self._check_and_go(preview=False)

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
            self.app.push_screen(_PreviewOverSettings(config, lambda: self._train(config)))
        else:
            self._train(config)

    def _train(self, config: RunConfig) -> None:
        app, name = self.app, self.form.draft.name
        with app.reporting():
            run = start_run(app, config, name)
            app.pop_screen()
            app.open_runs([run], self._view)
            for text in unused_settings(config, differences(config)):
                app.notify(text, severity="warning", timeout=15)

"""Starts the run that builds on a finished one."""

from contextlib import suppress

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.specs import Lesson
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.tui.shell.base_app import BaseApp


def follow_up_of(run: RunFolder) -> Lesson | None:
    with suppress(UserError):  # a script's run has no task
        config = run.config()
        if follow_up := task_info(config.task).follow_up:
            return follow_up(config)
    return None


def start_follow_up(app: BaseApp, run: RunFolder, lesson: Lesson) -> None:
    """Starts a lesson from `run`.

    If it needs the user's data, those are picked and previewed first.
    """
    from tx_tui.engine.hosting.origins import new_config
    from tx_tui.tui.screens.file_picker import FilePicker
    from tx_tui.tui.screens.new_run import data_picker_advice, start_run
    from tx_tui.tui.screens.preview import Preview

    def settings(**changes: str) -> RunConfig:
        return new_config(lesson.task, None, {"init_from": str(run.path), **changes})

    def train(config: RunConfig) -> None:
        with app.reporting():
            app.open_runs([start_run(app, config)])

    def preview(paths: list[str]) -> None:
        with app.reporting():
            config = settings(data=",".join(paths))
            app.push_screen(Preview(config, lambda: train(config)))

    with app.reporting():
        if lesson.brings:
            app.push_screen(FilePicker("Your data", data_picker_advice([lesson]), preview))
        else:
            train(settings())

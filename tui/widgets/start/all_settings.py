"""Every setting of the run that is about to start, with its value and meaning."""

from dataclasses import dataclass

from textual.binding import Binding
from textual.message import Message

from tx_tui.engine.config.fine_tuning import inherited, preset_of
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.settings import flat_settings, task_settings
from tx_tui.tui.shell.phrases import muted, plain
from tx_tui.tui.widgets.rows import Row, Rows
from tx_tui.tui.widgets.start.draft import setting_text

_VALUE_WIDTH = 10


class AllSettings(Rows):
    HELP = """
    Every setting of the run that Enter would start. A star marks those that differ from the
    preset. The command line takes the same keys after --set.
    """
    ALLOW_MAXIMIZE = True
    BINDINGS = [Binding("enter", "select", "change", tooltip="Change this setting")]

    @dataclass
    class Picked(Message):
        key: str
        value: str

    def __init__(self) -> None:
        super().__init__(stretch=2)
        self.border_title = "All settings"
        self._values: dict[str, str] = {}

    def describe(self, config: RunConfig) -> None:
        values = flat_settings(config)
        defaults = flat_settings(preset_of(config))
        fixed = inherited(config)
        settings = {key: it for key, it in task_settings(config.task).items() if key not in fixed}
        self._values = {key: setting_text(values[key]) for key in settings}
        rows = {}
        for key, setting in settings.items():
            text = f"{values[key]:g}" if isinstance(values[key], float) else self._values[key]
            value = (
                plain(text) if values[key] == defaults[key] else plain(f"{text}*", "bold $accent")
            )
            value = value.truncate(_VALUE_WIDTH, ellipsis=True)
            rows[key] = Row([plain(key), value, muted(setting.description)])
        self.show(rows)

    def on_option_list_option_selected(self, event: Rows.OptionSelected) -> None:
        event.stop()
        if self.chosen:
            self.post_message(self.Picked(self.chosen, self._values[self.chosen]))

"""The preset and the main settings, checked as they are typed."""

import asyncio
from dataclasses import dataclass

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Grid, Vertical
from textual.content import Content
from textual.message import Message
from textual.reactive import reactive
from textual.widget import Widget
from textual.widgets import Input, Label, Static

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.fine_tuning import default_origin, preset_of
from tx_tui.engine.config.presets import PRESETS, task_info
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.settings import flat_settings
from tx_tui.tui.shell.background import in_background
from tx_tui.tui.shell.phrases import muted, plain
from tx_tui.tui.widgets.start.costs import time_needed, uses_gpu
from tx_tui.tui.widgets.start.draft import FIELDS, MORE, NAME, ORIGIN, SOURCE, RunDraft

_TYPING_PAUSE = 0.2


class PresetPicker(Widget, can_focus=True):
    BINDINGS = [
        Binding("left", "next(-1)", show=False),
        Binding("right", "next(1)", "preset", key_display="←→", tooltip="Next preset"),
    ]

    class Changed(Message):
        pass

    preset = reactive("quick")
    has_focus = reactive(False)
    has_gpu = reactive(False)

    @property
    def offered(self) -> list[str]:
        """The presets to offer. `large` needs a GPU, unless a repeated run has brought it."""
        return [name for name in PRESETS if name != "large" or self.has_gpu or name == self.preset]

    @work
    async def on_mount(self) -> None:
        self.has_gpu = await in_background(uses_gpu)

    def render(self) -> Content:
        chosen = "bold reverse $primary" if self.has_focus else "bold $primary"
        names = (
            plain(f"‹{name}›", chosen) if name == self.preset else muted(f" {name} ")
            for name in self.offered
        )
        return Content.assemble(*names, "  ", muted(PRESETS[self.preset]))

    def action_next(self, direction: int) -> None:
        names = self.offered
        self.preset = names[(names.index(self.preset) + direction) % len(names)]
        self.post_message(self.Changed())

    def on_click(self) -> None:
        self.action_next(1)


class SettingsForm(Vertical):
    HELP = """
    An empty field keeps the preset's value, which is shown in grey. Steps or minutes stretch the
    whole schedule of the learning rate.

    Data is a corpus's name, a file, two parallel files with a comma between them, a folder, a
    glob, a URL or hub:NAME. Ctrl+O opens a file picker.

    Start from takes a run, or a pretrained model as hf:NAME, and trains that on with this data.

    More takes any other setting as KEY=VALUE, with spaces between them. See the list below.
    """
    BINDINGS = [
        Binding("enter", "screen.start", "start", priority=True, tooltip="Start training"),
        Binding("down", "move(1)", "field", key_display="↑↓", tooltip="Next row of settings"),
        Binding("up", "move(-1)", show=False),
    ]

    @dataclass
    class Checked(Message):
        config: RunConfig

    def __init__(self, draft: RunDraft) -> None:
        super().__init__()
        self._first = draft
        self._picker = PresetPicker()
        self._inputs = {key: Input(compact=True, name=key) for key in FIELDS}
        self._labels = {key: Label(label) for key, label in FIELDS.items()}
        self._verdict = Static(id="verdict")

    def compose(self) -> ComposeResult:
        with Grid():
            yield Label("Preset")
            yield self._picker
            for key in FIELDS:
                yield self._labels[key]
                yield self._inputs[key].add_class(key.rpartition(".")[2])
        yield self._verdict

    @property
    def draft(self) -> RunDraft:
        typed = {key: field.value.strip() for key, field in self._inputs.items() if field.display}
        return RunDraft(self._first.lesson, self._picker.preset, typed)

    def on_preset_picker_changed(self) -> None:
        self.check()

    def on_mount(self) -> None:
        draft = self._first
        self._picker.preset = draft.preset
        self.border_title = f"Settings: {draft.lesson.title}"
        shown = {"data.pair": "data.pair" in task_info(draft.lesson.task).own_settings}
        self.set_class(shown["data.pair"], "-with-languages")
        for key, field in self._inputs.items():
            field.display = self._labels[key].display = shown.get(key, True)
            with self.prevent(Input.Changed):
                field.value = draft.typed.get(key, "")
        self.check()

    def set_field(self, key: str, value: str) -> None:
        field = self._inputs[key]
        field.value = value
        field.select_on_focus = False  # until it is left, so that typing adds to the value
        field.action_end()
        self.screen.set_focus(field)
        self.check()

    def say(self, text: Content) -> None:
        self.workers.cancel_node(self)
        self._verdict.update(text)

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input.name != SOURCE:  # half a path can name half the disk
            self.check(_TYPING_PAUSE)

    def on_input_blurred(self, event: Input.Blurred) -> None:
        event.input.select_on_focus = True
        if event.input.name == SOURCE and self.screen.is_active:
            self.check()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        for key, label in self._labels.items():
            label.set_class(self._inputs[key] is event.widget, "-current")

    def on_descendant_blur(self) -> None:
        self.query(Label).remove_class("-current")

    def action_move(self, direction: int) -> None:
        """Moves the focus to the nearest field in the row above or below."""
        if here := self.screen.focused:
            fields: list[Widget] = [self._picker, *self._inputs.values()]
            beyond = [
                f for f in fields if f.display and direction * (f.region.y - here.region.y) > 0
            ]
            if beyond:
                min(
                    beyond,
                    key=lambda f: (
                        abs(f.region.y - here.region.y),
                        abs(f.region.x - here.region.x),
                    ),
                ).focus()
            elif direction > 0:
                self.screen.focus_next()
            else:
                self.screen.focus_previous()

    @work(exclusive=True)
    async def check(self, delay: float = 0) -> None:
        await asyncio.sleep(delay)
        draft = self.draft
        self._show_defaults(draft)
        if draft.lacks_data:
            self._verdict.update(muted("Enter opens a file picker. Or type into Data."))
            self.post_message(self.Checked(draft.defaults()))
            return
        try:
            config = await in_background(draft.config)
        except UserError as error:
            self._verdict.update(problem(error))
            return
        if config.init_from:  # which has a rate and a length of its own
            self._show_defaults(draft, preset_of(config))
        self.post_message(self.Checked(config))
        if (earlier := draft.lesson.builds_on) and not config.init_from:
            advice = f"Train {earlier} first, and start from that. Enter starts from nothing."
            self._verdict.update(plain(advice, "$warning"))
        else:
            self._verdict.update(await in_background(lambda: _outline(config)))

    def _show_defaults(self, draft: RunDraft, preset: RunConfig | None = None) -> None:
        defaults = flat_settings(preset or draft.defaults()) | {
            ORIGIN: default_origin(draft.lesson.task) or "run or hf:NAME",
            "train.minutes": "",
            "data.columns": "found by name",
            NAME: "automatic",
            MORE: "KEY=VALUE, such as layers=2 dropout=0.1",
        }
        if draft.lesson.brings:
            defaults[SOURCE] = "ctrl+o picks a file"
        for key, field in self._inputs.items():
            value = defaults[key]
            field.placeholder = f"{value:.3g}" if isinstance(value, float) else str(value)


def problem(error: UserError) -> Content:
    return plain(f"✗ {error}", "$error")


def _outline(config: RunConfig) -> Content:
    model, train, time = config.model, config.train, time_needed(config)
    if time and uses_gpu(config.device):
        time += " on the GPU"
    elif time and (uses_gpu() or config.device == "mps"):
        time += " on the CPU"
    length = f"{train.minutes:g} min" if train.minutes else f"{train.steps:,} steps"
    layers = f"{model.layers} layer{'s' * (model.layers > 1)} of width {model.width}"
    if config.init_from:
        layers = f"from {config.init_from}"
    facts = [layers, length, "" if train.minutes else time]
    return Content.assemble(("✓ ", "$success"), muted(" · ".join(filter(None, facts))))

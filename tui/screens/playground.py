"""What every screen with a playground has: its tabs, its field, and a model to compare with."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import Screen

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.spec import Kind
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.tui.shell.keys import MINOR, REPORT, Keyless

if TYPE_CHECKING:
    from tx_tui.tui.widgets.playground.playground import Playground
    from tx_tui.tui.widgets.playground.views.base import View

_EXAMPLES: dict[Kind, str] = {
    "texts": "hf:google-bert/bert-base-multilingual-cased",
    "pairs": "hf:google-t5/t5-small",
    "labelled texts": "hf:dslim/bert-base-NER",
    "conversations": "hf:HuggingFaceTB/SmolLM2-135M-Instruct",
}


def ask_for_model(app: App[None], text: str, kind: Kind, use: Callable[[str], object]) -> None:
    from tx_tui.tui.widgets.dialogs import Prompt

    def accept(name: str) -> None:
        if not name:
            raise UserError(f"Name a model, such as {_EXAMPLES[kind]}.")
        app.call_later(use, name)

    app.push_screen(Prompt("Another model", text, _EXAMPLES[kind], accept))


class PlaygroundScreen(Screen[None]):
    """A screen with a playground, which is mounted in the `questions` that a subclass lays out."""

    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("tab", "app.focus_next", "focus", tooltip="Go to the next panel"),
        Binding("i,enter", "type", "type", tooltip="Type another question"),
        Binding(
            "1",
            "show(0)",
            "tabs",
            group=MINOR,
            key_display="1-9",
            tooltip="Show a tab of the playground",
        ),
        *(Binding(str(number), f"show({number - 1})", show=False) for number in range(2, 10)),
    ]
    KEYLESS = [
        Keyless("compare", "Compare with a pretrained model or a run"),
        Keyless("stop_comparing", "End the comparison"),
        Keyless("keep", "Save this answer for the report"),
        REPORT,
        Keyless("pack", "Pack the run as one file, to hand on"),
    ]

    def __init__(self, target: RunFolder | str, kind: Kind, beside: str | None = None) -> None:
        super().__init__()
        self.questions = Vertical(id="questions")
        self.playground: Playground | None = None
        self.opening_view = ""
        """The title of the view to show first, if not the usual one."""
        self._target = target
        self._kind = kind
        self._beside = beside

    def on_mount(self) -> None:
        self.call_after_refresh(self.set_timer, 0.05, self._add_playground)

    async def _add_playground(self) -> None:
        """Mounts the playground late, so that its imports don't delay the first paint."""
        from tx_tui.tui.widgets.playground.playground import Playground

        playground = Playground(self._target, beside=self._beside)
        playground.opening_view = self.opening_view
        self.prepare_playground(playground)
        await self.questions.mount(playground)
        self.playground = playground
        self.refresh_bindings()
        if self.focused is None:
            self.set_focus(playground.view)

    def on_playground_ready(self) -> None:
        if self.view_titled(self.opening_view) and self.has_class("-narrow"):
            self.maximize(self._reach_playground(), container=False)

    def view_titled(self, title: str) -> "View[Any] | None":
        tabs = self.playground.tabs if self.playground else []
        return next((view for tab in tabs for view in tab.views if title == view.TITLE), None)

    def prepare_playground(self, playground: "Playground") -> None:
        """Called before the playground asks its first question."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_run = isinstance(self._target, RunFolder)
        if action in ("report", "pack"):
            return is_run
        applies = {
            "keep": is_run,
            "type": True,
            "show": True,
            "compare": self._beside is None,
            "stop_comparing": self._beside is not None,
        }
        return action not in applies or (applies[action] and self.playground is not None)

    def palette_commands(self) -> Iterator[SystemCommand]:
        for index, tab in enumerate(self.playground.tabs if self.playground else []):
            yield SystemCommand(
                f"Show {tab.title}", f"{index + 1}", partial(self.action_show, index)
            )
            for view in tab.views if len(tab.views) > 1 else []:
                show = partial(self.show_view, view)
                yield SystemCommand(f"Show {tab.title}: {view.TITLE}", "", show)

    def show_view(self, view: "View[Any]") -> None:
        playground = self._reach_playground()
        for number, tab in enumerate(playground.tabs):
            if view in tab.views:
                playground.show_view(number, tab.views.index(view))

    def _reach_playground(self) -> "Playground":
        assert self.playground
        if self.maximized and self.playground not in self.maximized.ancestors_with_self:
            self.minimize()
        return self.playground

    def action_type(self) -> None:
        self._reach_playground().focus_input()

    def action_show(self, index: int) -> None:
        self._reach_playground().action_show(index)

    def action_compare(self) -> None:
        text = "Which model do you want to compare with? Give hf:NAME, a model's folder or a run."
        ask_for_model(self.app, text, self._kind, self._compare_with)

    def action_stop_comparing(self) -> None:
        self._compare_with(None)

    def action_keep(self) -> None:
        from tx_tui.tui.widgets.playground.saving import keep_answer

        assert self.playground and isinstance(self._target, RunFolder)
        try:
            self.notify(keep_answer(self._target, self.playground.view), timeout=3)
        except UserError as error:
            self.notify(str(error), severity="warning")

    def action_report(self) -> None:
        from tx_tui.engine.logs.history import History
        from tx_tui.tui.widgets.sharing import offer_report

        assert isinstance(self._target, RunFolder)
        offer_report(self.app, [History.of_run(self._target)], self._target.name)

    def action_pack(self) -> None:
        from tx_tui.tui.widgets.sharing import offer_pack

        assert isinstance(self._target, RunFolder)
        offer_pack(self.app, self._target)

    def _compare_with(self, model: str | None) -> None:
        self._beside = model
        self._reach_playground().compare_with(model)
        self.refresh_bindings()

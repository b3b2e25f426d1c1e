"""A pretrained model in the playground, with no run beside it."""

from collections.abc import Callable

from textual.app import App, ComposeResult
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from tx_tui.corpora.errors import UserError
from tx_tui.tui.phrases import muted, plain
from tx_tui.tui.screens.dialogs import Prompt
from tx_tui.tui.widgets.key_hints import KeyHints

EXAMPLES = {
    "texts": "hf:google-bert/bert-base-multilingual-cased",
    "pairs": "hf:google-t5/t5-small",
}


def ask_for_model(app: App[None], use: Callable[[str], object], kind: str = "texts") -> None:
    names = []

    def accept(name: str) -> None:
        if not name:
            raise UserError(f"Name a model, such as {EXAMPLES[kind]}.")
        names.append(name)

    text = "hf:NAME from the Hugging Face Hub, which is downloaded once, or a model's folder:"
    app.push_screen(Prompt("Pretrained model", text, EXAMPLES[kind], accept, lambda: use(names[0])))


class PretrainedScreen(Screen[None]):
    ALLOW_IN_MAXIMIZED_VIEW = "#title, KeyHints"

    def __init__(self, model: str) -> None:
        super().__init__()
        self._model = model

    def compose(self) -> ComposeResult:
        from tx_tui.tui.widgets.playground.playground import Playground

        yield Static(
            Content.assemble(plain(self._model, "bold"), muted(" · pretrained")), id="title"
        )
        yield Playground(self._model)
        yield KeyHints()

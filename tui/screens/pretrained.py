"""A pretrained model in the playground, with no run beside it."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from tx_tui.tui.screens.playground import PlaygroundScreen
from tx_tui.tui.shell.phrases import muted, plain
from tx_tui.tui.widgets.key_hints import KeyHints


class PretrainedScreen(PlaygroundScreen):
    def __init__(self, model: str) -> None:
        super().__init__(model, "texts")
        self._heading = Content.assemble(plain(model, "bold"), muted(" · pretrained"))

    def compose(self) -> ComposeResult:
        yield Static(self._heading, id="title")
        yield self.questions
        yield KeyHints()

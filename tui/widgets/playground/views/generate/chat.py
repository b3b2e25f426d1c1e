"""What does the model answer, and what did it answer before it was trained?"""

from collections.abc import Hashable

from msgspec.structs import asdict, replace
from rich.text import Text

from tx_tui.corpora.common.signs import LINE_BREAK, unshow_spaces
from tx_tui.engine.runs.queries import Chat, ChatWithBase, Generate, Generated, Query
from tx_tui.tui.shell.keys import Keyless
from tx_tui.tui.widgets.dialogs import Prompt
from tx_tui.tui.widgets.playground.field import Pin
from tx_tui.tui.widgets.playground.render.cells import prose
from tx_tui.tui.widgets.playground.render.palette import BOLD, Palette
from tx_tui.tui.widgets.playground.views.base import Side, key
from tx_tui.tui.widgets.playground.views.generate import drawing
from tx_tui.tui.widgets.playground.views.generate.view import CHOICES, GenerateView
from tx_tui.tui.widgets.playground.views.shared import MAIN, SENTENCE, Shared, TabSpec

_BASE = "base"
# A chat model's step is long, so each part after the first must bring more than a token or two.
_LATER_PART_SECONDS = 0.3
_SHARES_OF_TRAINING = 3  # and it takes few steps, so its answers are allowed more of the time
_KEYS = (("n", "new chat"), ("←→", "token"), ("↑↓", "temperature"))


class ChatView(GenerateView):
    NEEDS = Chat
    TAB = TabSpec(MAIN, "Chat", "Chat")
    ORDER = -10
    INPUT = SENTENCE._replace(prompt="a message; \\n is a line break", has_lines=True)
    TITLE = "Chat"
    CAPTIONS = (
        "The model answers; the stronger the colour, the less likely the token",
        "The model answers; unlikely is coloured",
        "The model answers",
    )
    CLEARS_FIELD = True
    HELP = """\
Chat. Your message passes through the model's chat template, and the answer is written anew as the
model learns. If it has an adapter, "base" is its answer to the same conversation with that off.

Each message that you type goes on with the conversation. Backspace takes the last back, and n
starts anew. An answer that breaks off with … goes on with g.

Left and Right choose a token, and list what else could have come; Enter goes on from the one that
you choose. Otherwise Up and Down set the temperature. Ctrl+P has the system prompt and top-k.
"""
    BINDINGS = [key("n", "new_chat", "New", "Start a new conversation")]
    KEYLESS = [
        Keyless("system", "System prompt: give the model instructions for the conversation"),
        Keyless("new", "Write another answer, with another seed"),
    ]

    temperature = 0

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self.system = shared.model.system_prompt
        self.history: tuple[tuple[str, str], ...] = ()
        self._has_base = shared.model.answers(ChatWithBase)
        self._is_typed = False
        """Whether the user wrote the message on show. An example begins no conversation."""

    def second_side(self) -> str:
        return _BASE if self._has_base else ""

    def start_over(self) -> None:
        super().start_over()
        self.history, self._is_typed = (), False

    def submit(self, text: str) -> None:
        if not text.strip():
            return
        history = self.history
        if self._is_typed and self.tokens and self._is_current(self.own):
            answer = "".join(token.drawn.text for token in self.tokens).strip()
            history += ((unshow_spaces(self.pin.text), answer),)
        self._say(text, history)
        self.redraw()  # the answer may take a whole step to begin

    def _say(self, text: str, history: tuple[tuple[str, str], ...]) -> None:
        super().submit(text)
        self.sync()
        super().start_over()
        self.history, self._is_typed = history, True

    def history_key(self) -> Hashable:
        return self._conversation, super().history_key()

    @property
    def _conversation(self) -> tuple[str, tuple[tuple[str, str], ...], Pin]:
        return self.system, self.history, self.pin

    def _is_current(self, side: Side[Generated]) -> bool:
        return isinstance(side.history_key, tuple) and side.history_key[0] == self._conversation

    def question(self, side: Side[Generated]) -> Generate:
        """Makes a side's question.

        Only the model's own goes on from the tokens that the user has kept.
        """
        first = replace(super().question(self.own), text=unshow_spaces(self.pin.text))
        kind = ChatWithBase if side is not self.own and side.name == _BASE else Chat
        query = kind(**asdict(first), history=self.history, system=self.system)
        return query if side is self.own else replace(query, written=())

    def continuation(self, side: Side[Generated]) -> Query | None:
        rest = super().continuation(side)
        return rest and replace(rest, seconds=_LATER_PART_SECONDS)

    def cost(self) -> float | None:
        seconds = super().cost()
        return seconds and seconds / _SHARES_OF_TRAINING

    def keys(self) -> tuple[tuple[str, str], ...]:
        if self.held:
            return super().keys()
        answer = self.own.answer
        is_cut = answer is not None and not answer.ended and not self.continuation(self.own)
        can_undo = bool(self.branches or self.history)
        return ("i", "say"), *[("g", "go on")] * is_cut, *[("bksp", "back")] * can_undo, *_KEYS

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return (action == "back" and bool(self.history)) or super().check_action(action, parameters)

    def action_back(self) -> None:
        if not self.branches:
            self._say(self.history[-1][0].replace("\n", LINE_BREAK), self.history[:-1])
        super().action_back()

    def action_new_chat(self) -> None:
        self._say("", ())
        self._write()

    def action_system(self) -> None:
        def accept(text: str) -> None:
            self.system, self.branches = unshow_spaces(text).replace("\\n", "\n"), ()

        about = "What should the model be told before the conversation? Empty leaves its default."
        shown = self.system.replace("\n", LINE_BREAK)
        self.app.push_screen(Prompt("System prompt", about, shown, accept, self._write))

    def draw_body(self, width: int, height: int, palette: Palette) -> list[Text]:
        """Draws the conversation above both answers, dropping its oldest lines to make room."""
        said = [("system", self.system)] * bool(self.system)
        for message, answer in self.history:
            said += [("you", message), ("model", answer)]
        lines = [
            line
            for name, text in said
            for line in prose(text, width, palette.muted, Text(f"{name}: ", BOLD))
        ]
        if not self.pin.text:
            return lines + prose("Press i, and type a message.", width, palette.muted)
        message = " ".join(unshow_spaces(self.pin.text).split())
        lines += prose(message, width, palette.accent + BOLD, Text("you: ", BOLD))
        if len(lines) > (room := max(2, height // 3)):
            lines[: 1 - room] = [Text("…", palette.muted)]
        if self.held:  # the choices need the room
            return lines + self._draw_side(self.own, width, height - len(lines), palette)
        truth = []
        if self.pin.truth and not self.history:
            truth = drawing.true_lines(self.pin.truth, width, palette, "The true answer")
        lines += super().draw_body(width, height - len(lines) - len(truth), palette) + truth
        past = self.own.past if self._is_current(self.own) else {}
        room = height - len(lines)
        return lines + drawing.version_lines(past, self.own.step, width, room, palette)

    def draw(
        self, side: Side[Generated], answer: Generated, width: int, height: int, palette: Palette
    ) -> list[Text]:
        if not self._is_current(side):
            return [Text("…", palette.muted)]
        own = side is self.own
        tokens, cursor = (self.tokens, self.cursor) if own else (answer.tokens, None)
        lines = drawing.text_lines("", tokens, cursor, own, width, palette)
        if cursor is not None:
            choices = drawing.choice_lines(
                tokens[cursor], self.chosen, -CHOICES - 1, width, palette
            )
            return drawing.above_choices(lines, choices, self.chosen, width, height, palette)
        if not answer.ended:
            lines[-1].append("…", palette.muted)
        lines += palette.unknown_words(answer.unknown, width, limit=1)
        if own or len(lines) <= height:
            return lines
        return [*lines[: max(1, height - 1)], Text("…", palette.muted)]

"""What does the model write, what else might it have written, and what did it write before?"""

from collections.abc import Hashable
from typing import ClassVar

from msgspec.structs import replace
from rich.text import Text

from tx_tui.corpora.common.signs import unshow_spaces
from tx_tui.engine.api.defaults import TEMPERATURE
from tx_tui.engine.runs.queries import Generate, Generated, Query, Reply, WrittenToken
from tx_tui.tui.shell.keys import Keyless
from tx_tui.tui.widgets.playground.render.cells import prose
from tx_tui.tui.widgets.playground.render.palette import Palette
from tx_tui.tui.widgets.playground.views.base import Side, View, key
from tx_tui.tui.widgets.playground.views.generate import drawing
from tx_tui.tui.widgets.playground.views.shared import MAIN, SENTENCE, TabSpec

TEMPERATURES = (0, 0.3, 0.5, TEMPERATURE, 1, 1.3, 2)
TOP_KS = (0, 40, 10, 3, 1)
WRITTEN_TOKENS = 80  # few enough to leave room for the versions
CHOICES = 6
# Training waits for each part, and the first is what the user waits for.
PART_SECONDS = 0.03

_SAMPLING_KEYS = (("←→", "token"), ("↑↓", "temperature"))
_KEYS = (("n", "new"), ("g", "go on"))
_CHOOSING_KEYS = (("↑↓", "choose"), ("enter", "go on"), ("esc", "leave"), ("←→", "token"))


class GenerateView(View[Generated]):
    NEEDS: ClassVar[type[Query]] = Generate
    TAB = TabSpec(MAIN, "Generate", "Gen")
    INPUT = SENTENCE._replace(prompt="a beginning; \\n is a line break", has_lines=True)
    TITLE = "Generate"
    CAPTIONS = (
        "The model writes on, token by token; the stronger the colour, the less likely",
        "The model writes on; unlikely is coloured",
        "The model writes on",
    )
    HAS_HISTORY = True
    HELP = """\
Generate. The model gives every token a probability of coming next. One is drawn, joins the text,
and the model is asked again. The text is written anew with the same seed as the model learns, so
what changes is the model. Type \\n for a line break.

Left and Right choose a token, and hold the text. The list says what else could have come: "model"
is its probability, and "draw" its chance after temperature and top-k. Up and Down choose one, Enter
goes on from it, and Backspace takes that back.

Otherwise Up and Down set the temperature: 0 always takes the likeliest token, and above 1 the
unlikely gain. Top-k, in Ctrl+P, allows only the k likeliest. Page Down shows earlier versions.
"""
    BINDINGS = [
        key("left", "move(-1)", "Previous token", "See what else could have come, a token back"),
        key("right", "move(1)", "Next token", "See what else could have come, a token on"),
        key("up", "turn(1)", "Warmer", "Raise the temperature, or choose the token above"),
        key("down", "turn(-1)", "Cooler", "Lower the temperature, or choose the token below"),
        key("enter", "branch", "Take this token", "Go on writing from the chosen token"),
        key("escape", "leave", "Leave the token", "Let the text follow training again"),
        key("backspace", "back", "Take back", "Undo the last choice, or the last going on"),
        key("n", "new", "New", "Write another text, with another seed"),
        key("g", "go_on", "Go on", "Keep this text, and write more"),
    ]
    KEYLESS = [Keyless("top_k", "Top-k: allow fewer of the likeliest tokens, or all again")]

    temperature: float = TEMPERATURE
    top_k = seed = chosen = 0
    cursor: int | None = None
    branches: tuple[tuple[WrittenToken, ...], ...] = ()
    """What the user has kept of the text, at each choice so far."""
    _kept_on_show: tuple[WrittenToken, ...] = ()

    @property
    def kept(self) -> tuple[WrittenToken, ...]:
        return self.branches[-1] if self.branches else ()

    @property
    def tokens(self) -> list[WrittenToken]:
        return [*self._kept_on_show, *self.own.answer.tokens] if self.own.answer else []

    @property
    def is_opaque(self) -> bool:
        return bool(self.own.answer and self.own.answer.is_opaque)

    @property
    def held(self) -> bool:
        return self.cursor is not None

    def start_over(self) -> None:
        self.branches, self.cursor = (), None

    def turn_to(self, part: str) -> None:
        self.cursor = None  # or the arrows would still choose a token

    def history_key(self) -> Hashable:
        ids = tuple(token.drawn.id for token in self.kept)
        return self.pin, ids, self.temperature, self.top_k, self.seed

    def question(self, side: Side[Generated]) -> Generate:
        text, written = self.pin.text, tuple(token.drawn.id for token in self.kept)
        if side is not self.own:  # another model has other ids
            text, written = text + "".join(token.drawn.text for token in self.kept), ()
        sampling = self.temperature, self.top_k, self.seed
        return Generate(text, WRITTEN_TOKENS, *sampling, written, PART_SECONDS, CHOICES)

    def continuation(self, side: Side[Generated]) -> Query | None:
        answer, first = side.answer, self.question(side)
        if answer is None or answer.ended or len(answer.tokens) >= first.tokens:
            return None
        written = *first.written, *(token.drawn.id for token in answer.tokens)
        return replace(first, written=written, tokens=first.tokens - len(answer.tokens))

    def cost(self) -> float | None:
        return self.own.answer.seconds if self.own.answer else None

    def history_query(self, step: int) -> Query | None:
        whole = replace(self.question(self.own), seconds=0, choices=0)
        return None if step in self.own.past else whole

    def take(self, side: Side[Generated], reply: Reply) -> None:
        query, part, before = reply.question.query, reply.answer, side.answer
        assert isinstance(query, Generate)
        if isinstance(part, Generated) and before and query.tokens < WRITTEN_TOKENS:
            tokens, seconds = before.tokens + part.tokens, before.seconds + part.seconds
            reply = replace(reply, answer=replace(part, tokens=tokens, seconds=seconds))
        elif side is self.own:
            self._kept_on_show, self.cursor = self.kept, None
        super().take(side, reply)

    def answered(self, side: Side[Generated], answer: Generated) -> None:
        if side.step is not None and self.continuation(side):
            side.past.pop(side.step, None)  # half a text is no version

    def keys(self) -> tuple[tuple[str, str], ...]:
        if self.held:
            return _CHOOSING_KEYS
        keys = _KEYS if self.is_opaque else (*_SAMPLING_KEYS, *_KEYS)
        return (*[("bksp", "back")] * bool(self.branches), *keys)

    def captions(self) -> tuple[str, ...]:
        return ("The script's own function writes on",) if self.is_opaque else self.CAPTIONS

    def setting(self) -> str:
        if self.is_opaque:
            return ""
        if not self.temperature:
            return "greedy"
        return f"T {self.temperature:g}" + f", top {self.top_k}" * bool(self.top_k)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "back":
            return bool(self.branches)
        if self.is_opaque and action in ("move", "turn", "top_k"):
            return False
        return self.held or action not in ("branch", "leave")

    def action_move(self, by: int) -> None:
        if count := len(self.tokens):
            self.pick((min(by, 0) if self.cursor is None else self.cursor + by) % count)

    def pick(self, index: int) -> None:
        """Picks a token of the text, or with a negative index one of the choices."""
        if index < 0 and self.held:
            self.chosen = index + CHOICES + 1
            self.action_branch()
        elif 0 <= index < len(self.tokens) and not self.is_opaque:
            token = self.tokens[index]
            self.cursor, self.chosen = index, drawing.choices_of(token).index(token.drawn)
            self._show_choice()

    def action_turn(self, by: int) -> None:
        if self.cursor is None:
            place = TEMPERATURES.index(self.temperature) + by
            self.temperature = TEMPERATURES[max(0, min(len(TEMPERATURES) - 1, place))]
            self._write()
        else:
            self.chosen = (self.chosen - by) % len(drawing.choices_of(self.tokens[self.cursor]))
            self.redraw()

    def action_branch(self) -> None:
        if self.cursor is not None:
            *before, token = self.tokens[: self.cursor + 1]
            taken = replace(token, drawn=drawing.choices_of(token)[self.chosen])
            self.branches += ((*before, taken),)
            self._write()

    def action_leave(self) -> None:
        self.cursor = None
        self._show_choice()

    def action_back(self) -> None:
        self.branches = self.branches[:-1]
        self._write()

    def action_top_k(self) -> None:
        self.top_k = TOP_KS[(TOP_KS.index(self.top_k) + 1) % len(TOP_KS)]
        self._write()

    def action_new(self) -> None:
        self.seed += 1
        self._write()

    def action_go_on(self) -> None:
        self.branches += (tuple(self.tokens),)
        self._write()

    def _write(self) -> None:
        self.cursor = None
        self.post_message(self.Changed())

    def _show_choice(self) -> None:
        self.scroll_home(animate=False)
        self.redraw()
        self.post_message(self.ChoiceMade())

    def draw(
        self, side: Side[Generated], answer: Generated, width: int, height: int, palette: Palette
    ) -> list[Text]:
        own = side is self.own
        pin = side.history_key[0] if isinstance(side.history_key, tuple) else self.pin
        cursor = self.cursor if own else None
        prompt, tokens = unshow_spaces(pin.text), [*self._kept_on_show, *answer.tokens]
        lines = drawing.text_lines(prompt, tokens, cursor, own, width, palette)
        if cursor is not None:
            choices = drawing.choice_lines(
                tokens[cursor], self.chosen, -CHOICES - 1, width, palette
            )
            return drawing.above_choices(lines, choices, self.chosen, width, height, palette)
        notes = palette.unknown_words(answer.unknown, width, limit=1)
        if answer.ended and not answer.is_opaque:
            notes += prose("The model ended its text.", width, palette.muted)
        given = drawing.text_lines(prompt, self._kept_on_show, None, own, width, palette)
        if (hidden := len(given) - max(2, height // 3)) > 1:  # or the new text would be out of view
            lines[:hidden] = [Text("…", palette.muted)]
        if len(self.sides) > 1:
            return lines[: max(1, height - len(notes))] + notes
        lines = notes + lines if answer.unknown else lines + notes
        if height >= 20 and not answer.is_opaque:
            lines += [Text(), drawing.legend(palette), Text()]
            if pin.truth and not self._kept_on_show:
                lines += drawing.true_lines(pin.truth, width, palette)
        room = height - len(lines)
        return lines + drawing.version_lines(side.past, side.step, width, room, palette)

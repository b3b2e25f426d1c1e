"""Where does each token look?"""

from rich.text import Text

from tx_tui.engine.runs.queries import Attend, Attended, AttentionMap, Query
from tx_tui.tui.shell.keys import Keyless
from tx_tui.tui.widgets.playground.render.cells import first_that_fits, flow, percent, shown
from tx_tui.tui.widgets.playground.render.heat import draw_heat
from tx_tui.tui.widgets.playground.render.palette import BOLD, Palette
from tx_tui.tui.widgets.playground.views.base import COLUMN_WIDTH, A, Side, View, key
from tx_tui.tui.widgets.playground.views.heads import HeadChoice, head_of
from tx_tui.tui.widgets.playground.views.shared import ATTENTION, SENTENCE, Shared
from tx_tui.tui.widgets.playground.views.translate import source_and_reference

_SHARP = 0.2
_MEANINGS = {
    "encoder": "the input looks at itself",
    "decoder": "the output looks back at itself",
    "cross": "the output looks at the input",
}


def _heads_per_layer(heads: list[AttentionMap]) -> int:
    return sum(head.layer == heads[0].layer for head in heads)


def draw_title(
    heads: list[AttentionMap], index: int, off: bool, width: int, palette: Palette
) -> Text:
    kind, chosen, dot = heads[index].kind, heads[index], palette.dot
    where = f"{dot}layer {chosen.layer + 1}/{heads[-1].layer + 1}"
    where += f"{dot}head {chosen.head + 1}/{_heads_per_layer(heads)}"
    title = Text.assemble((kind, palette.strong + BOLD), where, (" off" * off, palette.bad + BOLD))
    meaning = Text.assemble(title, (palette.dot + _MEANINGS[kind], palette.muted))
    return first_that_fits([meaning, title], width)


def draw_head(
    head: AttentionMap, cursor: int, pan: int, width: int, height: int, palette: Palette
) -> list[Text]:
    row = head.weights[cursor]
    ranked = sorted(range(len(row)), key=lambda column: -row[column])
    targets = [
        Text.assemble(shown(head.columns[column]), (f" {percent(row[column])}", palette.muted))
        for column in ranked[:6]
        if row[column] >= 0.01
    ]
    lead = Text.assemble((shown(head.rows[cursor]), palette.strong + BOLD), " → ")
    # A weak favourite is chance: a wide map that followed it would jump about.
    centre = ranked[0] if row[ranked[0]] >= _SHARP else cursor * len(row) // len(head.rows)
    lines = draw_heat(
        head.weights, head.rows, head.columns, cursor, centre + pan, width, height - 1, palette
    )
    return [*lines, flow(targets, width, lead, gap=2)[0]]


class MatrixView(View[A]):
    """A view of a matrix. It leaves out the whole model's, as half a small panel can't show one."""

    TAB = ATTENTION
    INPUT = SENTENCE
    COMPARES = False

    def setting(self) -> str:
        return f"{len(self.without)} off" if self.without else ""

    def draw_body(self, width: int, height: int, palette: Palette) -> list[Text]:
        if len(self.sides) == 1 or width >= 2 * COLUMN_WIDTH + 3 or height >= 24:
            return super().draw_body(width, height, palette)
        rule = palette.rule(f"{self.own.name}; m shows both", width)
        return [rule, *self._draw_side(self.own, width, height - 1, palette)]


class AttentionView(MatrixView[Attended]):
    NEEDS = Attend
    BINDINGS = [
        key("left", "head(-1)", "Previous head", "Show the head before, across layers"),
        key("right", "head(1)", "Next head", "Show the next head, across layers"),
        key("a", "kind", "Kind", "Go through cross, encoder and decoder attention"),
    ]
    KEYLESS = [Keyless("layer(1)", "Show the same head of the next layer")]

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self.choice = shared.choice(HeadChoice)

    @property
    def maps(self) -> list[AttentionMap]:
        return self.own.answer.maps if self.own.answer else []

    def question(self, side: Side[Attended]) -> Query:
        return Attend(source_and_reference(self.pin)[0])

    def answered(self, side: Side[Attended], answer: Attended) -> None:
        if side is self.own:
            self.choice.settle(answer.maps)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "kind" or len({head.kind for head in self.maps}) > 1

    def action_head(self, by: int) -> None:
        self.choice.choose(self.choice.index + by, self.maps)
        self.show_choice()

    def turn_to(self, part: str) -> None:
        self.choice.choose_kind(part, self.maps)
        self.show_choice()

    def show_choice(self) -> None:
        self.redraw()
        self.post_message(self.ChoiceMade())

    def action_layer(self, by: int) -> None:
        if heads := self.choice.heads(self.maps):
            self.action_head(by * _heads_per_layer(heads))

    def action_kind(self) -> None:
        self.choice.next_kind(self.maps)
        self.show_choice()

    def keys(self) -> tuple[tuple[str, str], ...]:
        kinds = [("a", "kind")] * bool(self.check_action("kind", ()))
        return (*self.KEYS[:2], *kinds, *self.KEYS[2:])

    def draw_heads(
        self, heads: list[AttentionMap], width: int, height: int, palette: Palette
    ) -> list[Text]:
        raise NotImplementedError

    def draw(
        self, side: Side[Attended], answer: Attended, width: int, height: int, palette: Palette
    ) -> list[Text]:
        heads = self.choice.heads(answer.maps)
        if not heads:
            return []
        off = side is self.own and head_of(heads[self.choice.index]) in self.choice.off
        title = draw_title(heads, self.choice.index, off, width, palette)
        return [title, *self.draw_heads(heads, width, height - 1, palette)]


class HeadView(AttentionView):
    TITLE = "One head"
    CAPTIONS = (
        "Each row is a token: the percent of its attention on each column",
        "Where each row's token looks, in percent",
        "Where each row's token looks, in %",
    )
    KEYS = (("←→", "head"), ("↑↓", "token"), ("shift+←→", "pan"))
    HELP = """\
Attention. A head lets each token (a row) gather from other tokens (the columns), and a row's
weights add up to 100. A small dot is under 10; a blank is forbidden by a mask. In a narrow map, a
large dot stands for a weight beside a larger one. It opens on the head with the clearest pattern.
In cross attention, a row is named for the token being written.

Left and Right go through the heads, and a to the next kind of attention. Up and Down choose a
token. If the line under the map says that there is more, the map follows the chosen token, and
Shift+Left and Shift+Right move it sideways. A head that is off still looks, but hands on nothing.
"""
    BINDINGS = [
        key("up", "token(-1)", "Previous token", "List where the token above looks"),
        key("down", "token(1)", "Next token", "List where the token below looks"),
        key("shift+left", "pan(-4)", "Earlier columns", "Move a wide map sideways"),
        key("shift+right", "pan(4)", "Later columns", "Move a wide map sideways"),
    ]

    cursor = 0
    _pan = 0

    def start_over(self) -> None:
        self.cursor = self._pan = 0

    def action_token(self, by: int) -> None:
        self.pick(self.cursor + by)

    def pick(self, index: int) -> None:
        if heads := self.choice.heads(self.maps):
            self.cursor, self._pan = index % len(heads[0].rows), 0
            self.redraw()

    def action_pan(self, by: int) -> None:
        if heads := self.choice.heads(self.maps):
            limit = len(heads[0].columns)
            self._pan = max(-limit, min(limit, self._pan + by))
            self.redraw()

    def draw_heads(
        self, heads: list[AttentionMap], width: int, height: int, palette: Palette
    ) -> list[Text]:
        head = heads[self.choice.index]
        return draw_head(
            head, min(self.cursor, len(head.rows) - 1), self._pan, width, height, palette
        )

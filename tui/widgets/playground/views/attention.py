"""Where does each token look?"""

from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType

from tx_tui.engine.runs.queries import Attend, Attended, AttentionMap, Query
from tx_tui.tui.widgets.playground.field import Topic
from tx_tui.tui.widgets.playground.render.cells import (
    clip,
    first_that_fits,
    flow,
    percent,
    picks,
    shown,
    side_by_side,
    window,
)
from tx_tui.tui.widgets.playground.render.heat import draw_heat, draw_thumbnail
from tx_tui.tui.widgets.playground.render.palette import BOLD, CURSOR, Palette
from tx_tui.tui.widgets.playground.views.base import Side, View, key
from tx_tui.tui.widgets.playground.views.heads import HeadChoice
from tx_tui.tui.widgets.playground.views.translate import source_and_reference

_SHARP = 0.2
_MEANINGS = {
    "encoder": "the input looks at itself",
    "decoder": "the output looks back at itself",
    "cross": "the output looks at the input",
}


def _heads_per_layer(heads: list[AttentionMap]) -> int:
    return sum(head.layer == heads[0].layer for head in heads)


def draw_title(heads: list[AttentionMap], index: int, width: int, palette: Palette) -> Text:
    across, kind = _heads_per_layer(heads), heads[index].kind
    layer, head = divmod(index, across)
    dot = palette.dot
    where = f"{dot}layer {layer + 1}/{len(heads) // across}{dot}head {head + 1}/{across}"
    title = Text.assemble((kind, palette.strong + BOLD), where)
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
    lead = Text.assemble(
        (shown(head.rows[cursor]), palette.strong + BOLD), palette.glyph(" → ", " > ")
    )
    # A weak favourite is chance: a wide map that followed it would jump about.
    centre = ranked[0] if row[ranked[0]] >= _SHARP else cursor * len(row) // len(head.rows)
    lines = draw_heat(
        head.weights, head.rows, head.columns, cursor, centre + pan, width, height - 1, palette
    )
    return [*lines, flow(targets, width, lead, gap=2)[0]]


def draw_overview(
    heads: list[AttentionMap], index: int, width: int, height: int, palette: Palette
) -> list[Text]:
    """A row of thumbnails for each layer; as many as fit, around the chosen one."""
    across = _heads_per_layer(heads)
    layers = len(heads) // across
    size = max(4, min((width + 1) // across - 1, 2 * (height // layers - 1), 32))
    tall = size // 2
    # A whole number of cells for each token keeps a diagonal straight.
    tokens = max(len(heads[0].rows), len(heads[0].columns))
    if size >= tokens:
        size = size // tokens * tokens
        tall = (size + 1) // 2
    else:  # many layers leave the maps low, and spare columns can still show more tokens
        size = max(size, min(tokens, 2 * size, width // across - 2))
    lines = []
    for layer in window(layers, height // (tall + 1), index // across):
        blocks = []
        for head in window(across, (width + 1) // (size + 1), index % across):
            at = layer * across + head
            name = f"L{layer + 1} H{head + 1}" if size >= 7 else f"{layer + 1}.{head + 1}"
            name = name if len(name) <= size else f"H{head + 1}"
            block = [Text(name, palette.strong + CURSOR if at == index else palette.muted)]
            block += draw_thumbnail(heads[at].weights, size, tall, palette)
            for line in block:
                line.stylize(picks(at))
            blocks.append(block)
        gap = "  " if across * (size + 2) <= width else " "
        lines += side_by_side(blocks, size, Text(gap))
    return [clip(line, width) for line in lines]


class _AttentionView(View[Attended]):
    COMPARES = False
    BINDINGS: ClassVar[list[BindingType]] = [
        key("left", "head(-1)", "Previous head", "Show the head before, across layers"),
        key("right", "head(1)", "Next head", "Show the next head, across layers"),
        key("n", "layer(1)", "Next layer", "Show the same head of the next layer"),
        key("a", "kind", "Kind of attention", "Go through cross, encoder and decoder attention"),
    ]

    def __init__(self, topic: Topic, choice: HeadChoice) -> None:
        super().__init__(topic)
        self.choice = choice

    @property
    def maps(self) -> list[AttentionMap]:
        return self.own.answer.maps if self.own.answer else []

    def question(self, side: Side[Attended]) -> Query:
        return Attend(source_and_reference(self.pin)[0])

    def answered(self, side: Side[Attended], answer: Attended) -> None:
        self.choice.settle(answer.maps)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "kind" or len({head.kind for head in self.maps}) > 1

    def action_head(self, by: int) -> None:
        self.choice.choose(self.choice.index + by, self.maps)
        self.redraw()

    def action_layer(self, by: int) -> None:
        if heads := self.choice.heads(self.maps):
            self.action_head(by * _heads_per_layer(heads))

    def action_kind(self) -> None:
        self.choice.next_kind(self.maps)
        self.redraw()

    def keys(self) -> tuple[tuple[str, str], ...]:
        return (*self.KEYS, ("a", "kind")) if self.check_action("kind", ()) else self.KEYS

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
        title = draw_title(heads, self.choice.index, width, palette)
        return [title, *self.draw_heads(heads, width, height - 1, palette)]


class HeadView(_AttentionView):
    TITLE = "One head"
    CAPTIONS = (
        "Each row is a token: the percent of its attention on each column",
        "Where each row's token looks, in percent",
        "Where each row's token looks, in %",
    )
    KEYS = (("←→", "head"), ("↑↓", "token"))
    HELP = """\
Attention. A head lets each token (a row) gather from other tokens (the columns), and a row's
weights add up to 100. A small dot is under 10; a blank is forbidden by a mask. In a narrow map, a
large dot stands for a weight beside a larger one. It opens on the head with the clearest pattern.
In cross attention, a row is named for the token being written.

Left and Right go through the heads, n to the next layer, a to the next kind. Up and Down choose a
token. If arrows in the corner say that there is more, the map follows the chosen token, and
Shift+Left and Shift+Right move it sideways.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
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


class AllHeadsView(_AttentionView):
    TITLE = "All heads"
    CAPTIONS = (
        "Every head, a row for each layer: heads learn different jobs",
        "Every head, a row for each layer",
    )
    KEYS = (("←→↑↓", "head"),)
    HELP = """\
All heads. Each small map is one head; the first layer is at the top. A diagonal is a head that
looks a fixed distance away, and an upright stripe is one where every token looks at the same
token.

The arrows choose a head, and o opens it. a goes to the next kind of attention.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        key("up", "layer(-1)", "Layer above", "Choose the head above"),
        key("down", "layer(1)", "Layer below", "Choose the head below"),
    ]

    def pick(self, index: int) -> None:
        self.action_head(index - self.choice.index)

    def draw_heads(
        self, heads: list[AttentionMap], width: int, height: int, palette: Palette
    ) -> list[Text]:
        return draw_overview(heads, self.choice.index, width, height, palette)

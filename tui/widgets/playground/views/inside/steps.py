"""One sentence on its way through one head, a stage at a time."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import cast

from rich.text import Text

from tx_tui.engine.runs.queries import Head, Query, Stage, Stages, StepThrough
from tx_tui.engine.runs.queries.inside import Kind
from tx_tui.tui.shell.keys import Keyless
from tx_tui.tui.widgets.playground.render import cells
from tx_tui.tui.widgets.playground.render.labels import beyond, column_labels, lines_for, row_label
from tx_tui.tui.widgets.playground.render.palette import BOLD, CURSOR, Palette
from tx_tui.tui.widgets.playground.views.base import Side, key
from tx_tui.tui.widgets.playground.views.heads import HeadChoice
from tx_tui.tui.widgets.playground.views.inside.head import MatrixView
from tx_tui.tui.widgets.playground.views.shared import Shared
from tx_tui.tui.widgets.playground.views.translate import source_and_reference

MOST_COLUMNS = 128
_CELL = 6
_LIST_WIDTH = 30


def _shape(stage: Stage) -> str:
    return str(list(stage.shape)) if stage.shape else "none"


def _number(value: float | None, largest: float, palette: Palette) -> Text:
    if value is None:
        return Text(palette.glyph("-∞", "-inf").rjust(_CELL - 1) + " ", palette.muted)
    wordings = (f"{value:.{digits}f}" for digits in (2, 1, 0))
    text = next((text for text in wordings if len(text) < _CELL), f"{value:.0e}".replace("+0", ""))
    if largest < 0.1:  # new embeddings are this small
        text = f"{value:.3f}".replace("0.", ".")
    tint = palette.tint(abs(value) / largest * 0.6, palette.orange if value < 0 else None)
    return Text(text.rjust(_CELL - 1) + " ", tint)


def draw_matrix(
    stage: Stage, top: int, left: int, width: int, height: int, palette: Palette
) -> tuple[list[Text], int, int]:
    """Draws as much of a stage as fits. Also returns the row and column that it starts at."""
    margin = cells.widest(stage.rows, max(3, min(16, width // 5))) + 1
    room, count = width - margin, len(stage.values[0])
    across = max(1, room // _CELL)
    left = max(0, min(left, count - across))
    columns = range(left, min(count, left + across))
    names = stage.columns or [str(column + 1) for column in range(count)]
    depth = lines_for(names, _CELL, max(1, min(3, height // 4)))
    cut = len(columns) < stage.shape[1] or len(stage.rows) > height - depth
    down = max(1, height - depth - cut)
    top = max(0, min(top, len(stage.rows) - down))
    rows = range(top, min(len(stage.rows), top + down))

    labels = column_labels(names, columns, _CELL, depth, room, -1, palette)
    lines = [Text.assemble(" " * margin, line, style=palette.muted) for line in labels]
    largest = max((abs(x) for row in stage.values for x in row if x), default=1.0)
    for row in rows:
        name = row_label(stage.rows[row], margin - 1)
        numbers = (_number(stage.values[row][column], largest, palette) for column in columns)
        lines.append(Text.assemble(name, " ", *numbers))
    lines += beyond(rows, len(stage.rows), columns, stage.shape[1], width, palette)
    return [cells.clip(line, width) for line in lines], top, left


def draw_list(stages: Sequence[Stage], current: int, palette: Palette) -> list[Text]:
    lines = []
    for at, stage in enumerate(stages):
        name = cells.label(stage.name, 17, palette.strong + CURSOR if at == current else "")
        lines.append(Text.assemble(name, (f" {_shape(stage)}", palette.muted)))
        lines[-1].stylize(cells.picks(at))
    return lines


def draw_ahead(stages: Sequence[Stage], width: int, height: int, palette: Palette) -> list[Text]:
    """Describes as many of the later stages as fit whole."""
    lines = [Text(), palette.rule("What becomes of them", width)]
    for stage in stages:
        said = cells.prose(stage.does, width, palette.muted, cells.label(stage.name, 18, BOLD))
        if len(lines) + len(said) > height:
            break
        lines += said
    return lines if len(lines) > 2 else []


class StepsView(MatrixView[Stages]):
    NEEDS = StepThrough
    ORDER = 20
    TITLE = "Steps"
    CAPTIONS = (
        "The sentence on its way through one head, in the real forward pass's numbers",
        "The sentence on its way through one head",
        "The sentence's way through one head",
    )
    HELP = """\
Steps. Left and Right follow the sentence from its tokens to one head's result. Each stage has its
shape, which is a row for each token by the numbers in a row; a batch and the other heads would
add two more axes. Positive numbers are blue and negative ones orange.

Up and Down move through the tokens, and Shift+Left and Shift+Right through the columns. h goes to
the next head, and a to the next kind of attention. The other attention views show the same head.
"""
    BINDINGS = [
        key("left", "stage(-1)", "Previous stage", "Go a step back in the forward pass"),
        key("right", "stage(1)", "Next stage", "Go a step on in the forward pass"),
        key("up", "shift(-1, 0)", "Earlier tokens", "Move a tall matrix up"),
        key("down", "shift(1, 0)", "Later tokens", "Move a tall matrix down"),
        key("shift+left", "shift(0, -4)", "Earlier columns", "Move a wide matrix sideways"),
        key("shift+right", "shift(0, 4)", "Later columns", "Move a wide matrix sideways"),
        key("h", "head('head')", "Head", "Follow the sentence through the next head"),
        key("a", "head('kind')", "Kind", "Go through cross, encoder and decoder attention"),
    ]
    KEYLESS = [Keyless("head('layer')", "Show the same head of the next layer")]

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self.choice = shared.choice(HeadChoice)
        self.stage = self._top = self._left = 0
        self._wanted = ""

    def start_over(self) -> None:
        self._top = self._left = 0

    def question(self, side: Side[Stages]) -> Query:
        return StepThrough(source_and_reference(self.pin)[0], self.choice.head, MOST_COLUMNS)

    def turn_to(self, part: str) -> None:
        """Turns to a stage by its name, which may follow a kind of attention: `cross/Queries`."""
        kind, _, self._wanted = part.rpartition("/")
        if kind and (self.choice.head is None or self.choice.head.kind != kind):
            self.choice.choose_kind(kind, [])
            self.choice.head = Head(cast(Kind, kind), 0, 0)
            self.post_message(self.Changed())
        if self.own.answer:
            self.answered(self.own, self.own.answer)

    def answered(self, side: Side[Stages], answer: Stages) -> None:
        if side is self.own:
            names, wanted, self._wanted = [stage.name for stage in answer.stages], self._wanted, ""
            if wanted in names:
                self.pick(names.index(wanted))

    def keys(self) -> tuple[tuple[str, str], ...]:
        kinds = [("a", "kind")] * self._has_kinds()
        return (("←→", "stage"), ("h", "head"), *kinds, ("↑↓ shift+←→", "move"))

    def _has_kinds(self) -> bool:
        return bool(self.own.answer and len({head.kind for head in self.own.answer.heads}) > 1)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return parameters != ("kind",) or self._has_kinds()

    def action_stage(self, by: int) -> None:
        self.pick(self.stage + by)

    def pick(self, index: int) -> None:
        if self.own.answer:
            self.stage, self._left = index % len(self.own.answer.stages), 0
            self.redraw()

    def action_shift(self, down: int, right: int) -> None:
        self._top, self._left = self._top + down, self._left + right
        if down and self.own.answer and self.stage == 0:
            self.scroll_relative(y=down, animate=False)
        self.redraw()

    def action_head(self, part: str) -> None:
        if not (answer := self.own.answer):
            return
        now, heads = self.choice.head or answer.head, answer.heads
        choices = {
            "head": [each for each in heads if each.kind == now.kind],
            "layer": [each for each in heads if (each.kind, each.head) == (now.kind, now.head)],
            "kind": [each for each in heads if each == now or _first_of_another(each, now)],
        }[part]
        self.choice.choose_head(choices[(choices.index(now) + 1) % len(choices)], heads)
        self.post_message(self.Changed())

    def draw(
        self, side: Side[Stages], answer: Stages, width: int, height: int, palette: Palette
    ) -> list[Text]:
        if width < 3 * _LIST_WIDTH or height < len(answer.stages):
            return self._draw_stage(side, answer, width, height, palette)
        listed = draw_list(answer.stages, self.stage, palette)
        lines = self._draw_stage(side, answer, width - _LIST_WIDTH, height, palette)
        return [
            Text.assemble(cells.pad(entry, _LIST_WIDTH), line)
            for entry, line in zip_longest(listed, lines, fillvalue=Text())
        ]

    def _draw_stage(
        self, side: Side[Stages], answer: Stages, width: int, height: int, palette: Palette
    ) -> list[Text]:
        stage, head = answer.stages[self.stage], answer.head
        title = Text.assemble(
            (f"{self.stage + 1}/{len(answer.stages)} ", palette.muted),
            (stage.name, palette.strong + BOLD),
            f" {_shape(stage)}",
        )
        places = (
            f"{head.kind}, layer {head.layer + 1}, head {head.head + 1}",
            f"head {head.name(self._has_kinds())}",
            head.name(self._has_kinds()),
            head.name(False),
        )
        titles = [Text.assemble(title, (palette.dot + place, palette.muted)) for place in places]
        lines = [cells.first_that_fits([*titles, title], width), *cells.prose(stage.does, width)]
        lines += [Text()] * (height > 16)
        if len(stage.shape) == 1:
            pairs = [
                (Text(cells.shown(token)), Text(f"{id:.0f}", palette.accent))
                for token, (id,) in zip(stage.rows, stage.values, strict=True)
            ]
            lines += cells.interlinear(pairs, width)
            return lines + draw_ahead(answer.stages[1:], width, height - len(lines), palette)
        if not stage.shape:
            return lines
        matrix, *corner = draw_matrix(
            stage, self._top, self._left, width, height - len(lines), palette
        )
        if side is self.own:
            self._top, self._left = corner
        return lines + matrix


def _first_of_another(head: Head, now: Head) -> bool:
    return head.kind != now.kind and not (head.layer or head.head)

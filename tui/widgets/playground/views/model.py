"""What is the model made of?"""

from itertools import pairwise

from rich.style import Style
from rich.text import Text

from tx_tui.engine.runs.queries import Describe, Description, Layer, Query
from tx_tui.tui.widgets.playground.render.cells import flow, label, percent, widest
from tx_tui.tui.widgets.playground.render.palette import BOLD, Palette
from tx_tui.tui.widgets.playground.views.base import Side, View, key
from tx_tui.tui.widgets.playground.views.shared import TabSpec


def _name(layer: Layer) -> str:
    """Names a layer. Blocks count from 1, as the attention view's layers do."""
    return f"block {int(layer.name) + 1}" if layer.name.isdecimal() else layer.name


def _count(layer: Layer) -> str:
    if not layer.shared:
        return f"{layer.parameters:,}"
    return f"tied+{layer.parameters:,}" if layer.parameters else "tied"


def _shape(shape: tuple[int, ...] | None) -> str:
    return "×".join(map(str, shape or ()))


def draw_model(model: Description, levels: int, width: int, palette: Palette) -> list[Text]:
    top = min((layer.depth for layer in model.layers), default=0)
    layers = [layer for layer in model.layers if layer.depth - top < levels]
    folded = {id(a) for a, b in pairwise(model.layers) if a.depth - top < levels <= b.depth - top}
    indent = "  " if width >= 60 else " "
    names = [
        indent * (layer.depth - top) + _name(layer) + " +" * (id(layer) in folded)
        for layer in layers
    ]
    counts = list(map(_count, layers))
    shapes = [_shape(layer.shape) for layer in layers]
    count_width, shape_width = max(6, widest(counts, 14)), max(6, widest(shapes, 18))
    room = width - count_width - shape_width - 2
    name_width = max(5, widest(names, room))
    room -= name_width
    kind_width = widest([layer.kind for layer in layers], 26) + 2
    kind_width *= kind_width <= room
    bar_width = min(30, room - kind_width - 8)

    def row(name: str, kind: str, count: str, shape: str, style: Style) -> Text:
        return Text.assemble(
            label(name, name_width, style),
            label(f"  {kind}", kind_width, palette.muted),
            (f" {count:>{count_width}} ", style),
            label(shape, shape_width, palette.muted if style == palette.muted else palette.accent),
        )

    facts = [
        Text(f"{model.parameters:,} parameters", BOLD),
        Text(f"input {_shape(model.input_shape)}", palette.accent),
    ]
    lines = [*flow(facts, width, gap=2), row("layer", "class", "params", "output", palette.muted)]
    for layer, name, count, shape in zip(layers, names, counts, shapes, strict=True):
        line = row(name, layer.kind, count, shape, BOLD if layer.depth == top else Style())
        if bar_width >= 4 and layer.parameters and not layer.shared:
            share = layer.parameters / max(1, model.parameters)
            line.append(f" {percent(share):>5} ", palette.muted).append(
                palette.bar(share, bar_width)
            )
        lines.append(line)
    return lines


class ModelView(View[Description]):
    NEEDS = Describe
    TAB = TabSpec(50, "Model", "Model")
    TITLE = "Model"
    CAPTIONS = (
        "The layers, their parameters, and their shapes in a forward pass",
        "Layers, parameters and output shapes",
    )
    KEYS = (("←→", "detail"), ("↑↓", "scroll"))
    FOLLOWS = False
    HELP = """\
Model. Read from the model itself during one forward pass. A layer's parameters include those of
the layers indented below it. Most shapes are batch × positions × width. Tied means that the layer
uses the weights of another, and they are counted there; it may add a bias of its own.

A + marks a layer with parts. Right opens one more level, and Left folds one.
"""
    BINDINGS = [
        key("left", "unfold(-1)", "Less detail", "Fold the innermost layers"),
        key("right", "unfold(1)", "More detail", "Open one more level of layers"),
    ]

    levels = 3

    def question(self, side: Side[Description]) -> Query:
        return Describe()

    def action_unfold(self, by: int) -> None:
        layers = [layer for side in self.sides if side.answer for layer in side.answer.layers]
        most = len({layer.depth for layer in layers})
        self.levels = max(1, min(most, min(most, self.levels) + by))
        self.redraw()

    def draw(
        self,
        side: Side[Description],
        answer: Description,
        width: int,
        height: int,
        palette: Palette,
    ) -> list[Text]:
        return draw_model(answer, self.levels, width, palette)

"""Which words does the model hold to be alike? And what is a word, to the model?"""

import math

from rich.text import Text

from tx_tui.engine.runs.queries import Neighborhood, Neighbors, Query
from tx_tui.tui.widgets.playground.render.cells import flow, label, picks, prose, shown, widest
from tx_tui.tui.widgets.playground.render.palette import ANCHOR, BOLD, CURSOR, Palette
from tx_tui.tui.widgets.playground.views.base import Side, View, key
from tx_tui.tui.widgets.playground.views.shared import EMBEDDINGS, InputSpec, Shared

_WORD = InputSpec("word", "a word, or a - b + c", lambda model: (model.word, None))
TOP = 30


def _origin(answer: Neighborhood, width: int, palette: Palette) -> list[Text]:
    lines = palette.unknown_words(answer.unknown, width)
    if any(piece.startswith("##") for piece in answer.pieces):
        pieces = [Text(shown(piece)) for piece in answer.pieces]
        lines += flow(pieces, width, Text("made of ", palette.muted))[:2]
    return lines


def draw_neighbors(
    answer: Neighborhood, cursor: int | None, width: int, palette: Palette
) -> list[Text]:
    lines = _origin(answer, width, palette)
    if not answer.neighbors:
        return lines
    name_width = max(4, widest([found.token for found in answer.neighbors], width // 3 + 1))
    counts = ["" if found.count is None else f"{found.count:,}" for found in answer.neighbors]
    count_width = max(5, *map(len, counts)) if any(counts) else 0
    bar_width = max(2, min(60, width - name_width - count_width - 8))
    heading = (
        f"{'word':<{name_width}} {'cosine':<{bar_width + 6}} {'count' * any(counts):>{count_width}}"
    )
    lines.append(Text(heading, palette.muted + ANCHOR if cursor == 0 else palette.muted))
    for index, (found, count) in enumerate(zip(answer.neighbors, counts, strict=True)):
        style = CURSOR + ANCHOR + picks(index) if index == cursor else picks(index)
        lines.append(
            Text.assemble(
                label(found.token, name_width, style),
                f" {found.similarity:5.2f} ",
                palette.bar(found.similarity, bar_width),
                (f" {count:>{count_width}}", palette.muted),
            )
        )
    return lines


class NeighborsView(View[Neighborhood]):
    NEEDS = Neighbors
    TAB = EMBEDDINGS
    INPUT = _WORD
    TITLE = "Neighbours"
    CAPTIONS = (
        "The words with the most similar vectors; try a - b + c too",
        "Words with the most similar vectors",
    )
    KEYS = (("↑↓", "choose"), ("→", "go"), ("←", "back"))
    HELP = """\
Neighbours. Each word has a vector in the model's embedding table. These words' vectors have the
largest cosine with yours: 1 is the same direction, 0 unrelated. Count is how often the training
text has the word; a rare word has had little chance to move from its random start.

Type a - b + c for an analogy. A word in several pieces has their mean vector. Up and Down choose a
neighbour, Right goes to it, and Left comes back.
"""
    BINDINGS = [
        key("up", "move(-1)", "Previous neighbour", "Choose the neighbour above"),
        key("down", "move(1)", "Next neighbour", "Choose the neighbour below"),
        key("right", "visit", "Go to neighbour", "Show the chosen word's own neighbours"),
        key("left", "back", "Go back", "Return to the word you came from"),
    ]

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self._words = shared.inputs(_WORD)
        self._trail: list[str] = []
        self.cursor = 0

    def start_over(self) -> None:
        self.cursor = 0

    def question(self, side: Side[Neighborhood]) -> Query:
        return Neighbors(self.pin.text, TOP)

    def _choices(self) -> list[str]:
        """Returns the words to go on to: neighbours, or an unknown word's first suggestion."""
        if self.own.answer is None:
            return []
        suggested = [word for entry in self.own.answer.unknown for word in entry.suggestions]
        return [found.token for found in self.own.answer.neighbors] or suggested[:1]

    def action_move(self, by: int) -> None:
        self.cursor = max(0, min(len(self._choices()) - 1, self.cursor + by))
        self.redraw(to_cursor=True)

    def action_visit(self) -> None:
        self.pick(self.cursor)

    def pick(self, index: int) -> None:
        if index < len(choices := self._choices()):
            self._trail.append(self.pin.text)
            self._words.enter(choices[index])
            self.post_message(self.Changed())

    def action_back(self) -> None:
        if self._trail:
            self._words.enter(self._trail.pop())
            self.post_message(self.Changed())

    def draw(
        self,
        side: Side[Neighborhood],
        answer: Neighborhood,
        width: int,
        height: int,
        palette: Palette,
    ) -> list[Text]:
        lines = draw_neighbors(answer, self.cursor if side is self.own else None, width, palette)
        # With another model below, a long list would push it out of sight.
        return lines[: max(height, self.cursor + 3)] if len(self.sides) > 1 else lines


class VectorView(View[Neighborhood]):
    NEEDS = Neighbors
    TAB = EMBEDDINGS
    ORDER = 20
    INPUT = _WORD
    TITLE = "Vector"
    CAPTIONS = (
        "The word's row of the embedding table: what the model starts from",
        "The word's row of the embedding table",
    )
    KEYS = (("↑↓", "scroll"),)
    HELP = """\
Vector. The numbers that stand for the word when it enters the model. They start out random, and
training moves them. No single number means anything; their direction does.
"""

    def question(self, side: Side[Neighborhood]) -> Query:
        return Neighbors(self.pin.text, 1)

    def draw(
        self,
        side: Side[Neighborhood],
        answer: Neighborhood,
        width: int,
        height: int,
        palette: Palette,
    ) -> list[Text]:
        lines = _origin(answer, width, palette)
        if not (vector := answer.vector):
            return lines
        summary = f"{len(vector)} numbers{palette.dot}length {math.hypot(*vector):.3g}"
        lines += prose(summary, width, BOLD)
        peak = max(map(abs, vector)) or 1.0
        decimals = 3 if peak < 1 else 2 if peak < 10 else 0
        numbers = [f"{value:+.{decimals}f}" for value in vector]
        size = max(map(len, numbers)) + 1
        across = max(1, min(16, (width - 4) // size))
        for start in range(0, len(numbers), across):
            line = Text.assemble((f"{start:>3} ", palette.muted))
            for at, value in enumerate(vector[start : start + across], start):
                hue = None if value > 0 else palette.orange
                line.append(f"{numbers[at]:^{size}}", palette.tint((value / peak) ** 2 * 0.3, hue))
            lines.append(line)
        return lines

"""How do vectors lie to each other? Words, or one word in several sentences, on a plane."""

import re

from rich.style import Style
from rich.text import Text

from tx_tui.corpora.tokenization.words import loosely
from tx_tui.engine.runs.queries import (
    ContextPca,
    Neighborhood,
    Neighbors,
    Pca,
    Point,
    Projection,
    Query,
)
from tx_tui.tui.widgets.playground.render.cells import (
    first_that_fits,
    flow,
    label,
    percent,
    picks,
    shown,
    widest,
    window,
)
from tx_tui.tui.widgets.playground.render.palette import BOLD, CURSOR, Palette
from tx_tui.tui.widgets.playground.render.scatter import draw_scatter, place
from tx_tui.tui.widgets.playground.views.base import Side, View, key
from tx_tui.tui.widgets.playground.views.shared import EMBEDDINGS, InputSpec

_DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, 1), "down": (0, -1)}


class _ProjectionView(View[Projection]):
    BINDINGS = [
        key(name, f"move{towards}", f"Point {name}", f"Choose the next point {name}")
        for name, towards in _DIRECTIONS.items()
    ]

    chosen: str | None = None

    @property
    def points(self) -> list[Point]:
        return self.own.answer.points if self.own.answer else []

    @property
    def cursor(self) -> int:
        """The chosen point's index. It goes by its word, as the order changes in training."""
        return next((at for at, point in enumerate(self.points) if point.token == self.chosen), 0)

    def start_over(self) -> None:
        self.chosen = None

    def previous(self, side: Side[Projection]) -> tuple[Point, ...]:
        return tuple(side.answer.points) if side.answer else ()

    def action_move(self, dx: int, dy: int) -> None:
        """Moves to the next point along an axis, so that every point can be reached."""
        points = self.points
        along = sorted(range(len(points)), key=lambda at: points[at].x if dx else points[at].y)
        if along:
            self.pick(along[(along.index(self.cursor) + dx + dy) % len(along)])

    def pick(self, index: int) -> None:
        if index < len(self.points):
            self.chosen = self.points[index].token
            self.redraw()
            self.post_message(self.ChoiceMade())

    def labels(self, answer: Projection) -> list[str]:
        return [point.token for point in answer.points]

    def details(self, width: int, height: int, palette: Palette) -> list[Text]:
        raise NotImplementedError

    def draw(
        self, side: Side[Projection], answer: Projection, width: int, height: int, palette: Palette
    ) -> list[Text]:
        below = palette.unknown_words(answer.unknown, width, limit=max(1, height // 12))
        if not answer.points:
            return below
        own = side is self.own
        if own and height >= 9:
            below = self.details(width, height, palette) + below
        rows = max(3, height - len(below) - 1)
        placement = place(answer.points, self.labels(answer), self.cursor, width, rows)
        x, y = (percent(share) for share in answer.explained)
        across, up = palette.glyph("→", "x"), palette.glyph("↑", "y")
        unnamed = len(answer.points) - len(placement.labels)
        crowd = f"{palette.dot}{unnamed} unlabelled" if unnamed else ""
        wordings = [
            f"{across} {x} and {up} {y} of the variance is explained{crowd}",
            f"{across} {x} {up} {y} of the variance{crowd}",
            f"{across} {x} {up} {y}{crowd}",
        ]
        plot = draw_scatter(placement, self.cursor if own else None, width, rows, palette)
        if not own:
            for line in plot:
                line.stylize(picks(len(self.points)))  # its points are not ours to choose
        return [
            *plot,
            first_that_fits([Text(text, palette.muted) for text in wordings], width),
            *below,
        ]


class PcaView(_ProjectionView):
    NEEDS = Pca
    TAB = EMBEDDINGS
    ORDER = 10
    INPUT = InputSpec("words", "several words, or one", lambda model: (" ".join(model.words), None))
    TITLE = "PCA"
    CAPTIONS = (
        "Word vectors along the two directions in which they differ most",
        "Word vectors on their two main axes",
    )
    KEYS = (("←→↑↓", "point"), ("enter", "its neighbours"))
    HELP = """\
PCA. Type several words, or one word to see it among its neighbours. Their vectors are centred and
shown along the two directions in which they differ most. The percentages say how much of the
variance those two hold; the rest is out of sight, so points that look close may not be.

The axes keep their orientation as training goes on. The arrows choose a point and list its true
neighbours; Enter plots them.
"""
    BINDINGS = [
        key("enter", "visit", "Plot neighbours", "Plot the chosen word among its neighbours"),
    ]

    def question(self, side: Side[Projection]) -> Query:
        words = dict.fromkeys(re.findall(r"[^\s,;]+", self.pin.text))
        return Pca(tuple(words), self.previous(side))

    def detail_query(self) -> Query | None:
        return Neighbors(self.points[self.cursor].token) if self.points else None

    def action_visit(self) -> None:
        if self.points and self.inputs:
            self.inputs.enter(self.points[self.cursor].token)
            self.post_message(self.Changed())

    def details(self, width: int, height: int, palette: Palette) -> list[Text]:
        """Draws the neighbours in two lines always, or the plot would jump when they come."""
        words = [
            Text.assemble(shown(found.token), (f" {found.similarity:.2f}", palette.muted))
            for found in (self.detail.neighbors if isinstance(self.detail, Neighborhood) else [])
        ]
        lead = Text.assemble((shown(self.points[self.cursor].token), palette.strong + BOLD), ": ")
        return [*flow(words, width, lead, gap=2), Text()][:2]


class ContextsView(_ProjectionView):
    NEEDS = ContextPca
    TAB = EMBEDDINGS
    ORDER = 30
    INPUT = InputSpec(
        "uses", "word, or word: sentence | sentence", lambda model: (model.word, None)
    )
    TITLE = "Contexts"
    CAPTIONS = (
        "One word in several sentences: it gets another vector in each",
        "One word's vector in several sentences",
    )
    KEYS = (("←→↑↓", "sentence"),)
    COMPARES = False
    HELP = """\
Contexts. The embedding table has one vector a word. After the encoder's layers the word has
another in every sentence, because attention has mixed its neighbours in. Each number is one use of
the word, plotted by PCA; uses that are alike lie together.

Type a word or a phrase to draw sentences from the corpus, or give your own as word: one sentence |
another. The arrows choose a sentence; those of the corpus come with their places.
"""

    def _word_and_sentences(self) -> tuple[str, tuple[str, ...]]:
        word, _, rest = self.pin.text.partition(":")
        return word.strip(), tuple(filter(None, map(str.strip, rest.split("|"))))

    def question(self, side: Side[Projection]) -> Query:
        return ContextPca(*self._word_and_sentences(), self.previous(side))

    def labels(self, answer: Projection) -> list[str]:
        return [str(number + 1) for number in range(len(answer.points))]

    def details(self, width: int, height: int, palette: Palette) -> list[Text]:
        word = re.escape(loosely(shown(self._word_and_sentences()[0])))
        places = self.own.answer.places if self.own.answer else []
        # In a narrow panel only the chosen sentence is cited, on a line of its own.
        column = widest(places, width // 4) + 1 if any(places) and width >= 60 else 0
        lines = []
        if any(places) and not column:
            lines.append(Text(shown(places[self.cursor]), palette.accent))
        for at in window(len(self.points), height // 3 - len(lines), self.cursor):
            context = Text(shown(self.points[at].token), picks(at))
            if found := re.search(rf"(?<!\w){word}(?!\w)", loosely(context.plain)):
                context.stylize(palette.strong + BOLD, *found.span())
                # Keep the word in sight when the line is too short for its whole context.
                excess = min(context.cell_len - (width - column - 4), found.start() - width // 3)
                if excess > 0:
                    context = Text.assemble("…", context[excess:])
            number = (f"{at + 1:>2}", palette.strong + CURSOR if at == self.cursor else Style())
            where = label(places[at], column - 1, palette.accent) if column else Text()
            lines.append(Text.assemble(number, " ", where, " " * bool(column), context))
        return lines

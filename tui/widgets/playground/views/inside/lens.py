"""What would each layer answer, if the model ended there?"""

from collections.abc import Hashable

from rich.style import Style
from rich.text import Text

from tx_tui.corpora.common.signs import show_spaces
from tx_tui.engine.runs.queries import FillMask, Generate, Lens, Lensed, Query
from tx_tui.tui.widgets.playground.render import cells
from tx_tui.tui.widgets.playground.render.line_view import around_anchor
from tx_tui.tui.widgets.playground.render.palette import ANCHOR, BOLD, CURSOR, Palette
from tx_tui.tui.widgets.playground.views.base import Side, View, key
from tx_tui.tui.widgets.playground.views.sentence import Sentence
from tx_tui.tui.widgets.playground.views.shared import ATTENTION, SENTENCE, Shared
from tx_tui.tui.widgets.playground.views.translate import source_and_reference

TOP = 5


def _token(text: str) -> str:
    return cells.shown(show_spaces(text))


def draw_text(answer: Lensed, width: int, lines: int, palette: Palette) -> list[Text]:
    """The lines around the token that is being guessed."""
    tokens = [*answer.tokens, "?"] if answer.at == len(answer.tokens) else answer.tokens
    words = [Text(cells.shown(token)) for token in tokens]
    words[answer.at].stylize(palette.strong + CURSOR + ANCHOR)
    return around_anchor(cells.flow(words, width), lines)


def draw_layers(answer: Lensed, width: int, height: int, palette: Palette) -> list[Text]:
    """Draws a row for each layer: how likely it finds the final answer, and its own guesses."""
    if not answer.layers[-1]:
        return cells.prose("The model offers no word here.", width, palette.muted)
    final = answer.layers[-1][0].token
    margin = len(str(len(answer.layers))) + 2
    bar_width = max(0, min(30, width // 4 - 5))
    left = margin + bar_width + 8
    every = [_token(each.token) for layer in answer.layers for each in layer]
    firsts = [_token(layer[0].token) for layer in answer.layers if layer]
    size = max(cells.widest(firsts, 16), cells.widest(every, 8 if width < 80 else 14))
    size = max(1, min(size, width - left - 6))
    count = max(1, (width - left + 2) // (size + 8))
    heading = Text.assemble(
        " " * margin,
        cells.label(show_spaces(final), left - margin, palette.good + BOLD),
        ("its own guesses", palette.muted),
    )
    lines, spaced = [heading], height > 2 * len(answer.layers) + 2
    for depth, (guesses, p) in enumerate(zip(answer.layers, answer.final, strict=True), 1):
        line = Text.assemble(
            (f"L{depth}".ljust(margin), BOLD if depth == len(answer.layers) else palette.muted),
            f"{cells.percent(p):>5} ",
            palette.bar(p, bar_width, palette.good),
        )
        for rank, guess in enumerate(guesses[:count]):
            style = (palette.good if guess.token == final else Style()) + Style(bold=not rank)
            line.append("  ").append(cells.label(show_spaces(guess.token), size, style))
            line.append(f" {cells.percent(guess.p):>5}", palette.muted)
        lines += [*[Text()] * (spaced and depth > 1), line]
    return [cells.clip(line, width) for line in lines]


class LensView(View[Lensed]):
    NEEDS = Lens
    TAB = ATTENTION
    ORDER = 30
    INPUT = SENTENCE
    TITLE = "Lens"
    CAPTIONS = (
        "What each layer would answer if the model ended there; the last is its real answer",
        "What each layer would answer if the model ended there",
        "The answer if it ended at each layer",
    )
    KEYS = (("←→", "token"),)
    HELP = """\
Lens. The vectors of each layer go straight to the model's output layer, as if no later layer were
there. The bar is the probability that a layer gives to the model's final answer, so it shows where
that answer forms. The last layer's row is the model's own answer. Early layers were never trained
to answer, and often repeat the input.

Left and Right choose what is guessed: another word to hide, an earlier token of the text, or
another token of the translation. A translator's lens is on its decoder's layers.
"""
    BINDINGS = [
        key("left", "move(-1)", "Guess previous token", "Put the lens on the token before"),
        key("right", "move(1)", "Guess next token", "Put the lens on the token after"),
    ]

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self._fills, self._writes = shared.model.answers(FillMask), shared.model.answers(Generate)
        self.start_over()

    def start_over(self) -> None:
        self._sentence, self._moved = Sentence(self.pin), 0

    def history_key(self) -> Hashable:
        return self.question(self.own)

    def question(self, side: Side[Lensed]) -> Query:
        if self._fills:
            sentence = self._sentence
            place = sentence.hidden.index(sentence.cursor) if sentence.words else 0
            return Lens(sentence.text(), TOP, place)
        if self._writes:
            return Lens(self.pin.text, TOP, -self._moved)
        return Lens(source_and_reference(self.pin)[0], TOP, self._moved)

    def action_move(self, by: int) -> None:
        self._sentence.move_to(self._sentence.cursor + by)
        self._moved += by
        self.post_message(self.Changed())

    def draw(
        self, side: Side[Lensed], answer: Lensed, width: int, height: int, palette: Palette
    ) -> list[Text]:
        spare = height - len(answer.layers) - 1
        lines = draw_text(answer, width, max(1, min(4, spare - 1)), palette)
        lines += [Text()] * (spare > len(lines) + 1)
        notes = palette.unknown_words(answer.unknown, width, limit=1)
        return lines + draw_layers(answer, width, height - len(lines) - len(notes), palette) + notes

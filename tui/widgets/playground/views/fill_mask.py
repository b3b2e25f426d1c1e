"""Which words does the model put in a gap?"""

from collections.abc import Hashable

from rich.style import Style
from rich.text import Text

from tx_tui.corpora.tokenization.words import MASK_WORD, loosely
from tx_tui.engine.runs.queries import Filled, FillMask, Query
from tx_tui.tui.widgets.playground.render.cells import (
    break_rows,
    clip,
    picks,
    prose,
    shown,
    side_by_side,
    window,
)
from tx_tui.tui.widgets.playground.render.guesses import draw_guesses, probability
from tx_tui.tui.widgets.playground.render.palette import ANCHOR, BOLD, CURSOR, Palette
from tx_tui.tui.widgets.playground.views.base import Side, View, key
from tx_tui.tui.widgets.playground.views.sentence import Sentence
from tx_tui.tui.widgets.playground.views.shared import MAIN, SENTENCE, Shared, TabSpec

TOP = 36  # enough to fill a tall panel
MAX_TRACKED = 80
BLOCK_WIDTH = 50


class FillMaskView(View[Filled]):
    NEEDS = FillMask
    TAB = TabSpec(MAIN, "Fill-mask", "Fill")
    INPUT = SENTENCE._replace(prompt="a sentence with [MASK]")
    TITLE = "Guesses"
    CAPTIONS = (
        "Guesses for each hidden word; for a run, also over its training",
        "The model's guesses for each hidden word",
        "Guesses for each hidden word",
    )
    KEYS = (("←→", "move mask"), ("x", "keep"))
    HAS_HISTORY = True
    HELP = """\
Fill-mask. Write [MASK] for each word to hide. A bar is the probability of a whole word; the small
chart beside it is that probability over training, scaled to its own peak. A tick marks the true
word, when it is known.

Left and Right move a cursor that hides the word under it. x keeps that word hidden, so that you
can hide several. An underlined word is not in the training text.
"""
    BINDINGS = [
        key("left", "move(-1)", "Mask previous word", "Hide the word before the cursor instead"),
        key("right", "move(1)", "Mask next word", "Hide the word after the cursor instead"),
        key("x", "keep", "Cross out", "Keep this word hidden when the cursor moves on, or not"),
    ]

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self.sentence = Sentence(self.pin)
        self._seen: dict[bool, list[str]] = {}
        self._hidden: dict[bool, list[tuple[int, str | None]]] = {}

    def start_over(self) -> None:
        self.sentence = Sentence(self.pin)

    def history_key(self) -> Hashable:
        return self.sentence.text()

    def _truths(self) -> list[tuple[int, str | None]]:
        return [(index, self.sentence.words[index].text) for index in self.sentence.hidden]

    def question(self, side: Side[Filled]) -> Query:
        truths = [truth for _, truth in self._truths() if truth]
        seen = (
            self._seen.get(side is self.own, []) if side.history_key == self.history_key() else []
        )
        track = tuple(dict.fromkeys([*truths, *seen[:MAX_TRACKED]]))
        return FillMask(self.sentence.text(), TOP, track)

    def history_query(self, step: int) -> Query | None:
        then, now = self.own.past.get(step), self.own.answer
        complete = (
            then is not None
            and now is not None
            and all(
                probability(then, mask, candidate.token) is not None
                for mask, candidates in enumerate(now.masks)
                for candidate in candidates
            )
        )
        return None if complete else self.question(self.own)

    def answered(self, side: Side[Filled], answer: Filled) -> None:
        # Kept with the answer: by the time of the next drawing the cursor may be elsewhere.
        self._hidden[side is self.own] = self._truths()
        earlier = self._seen.get(side is self.own, []) if len(side.past) > 1 else []
        by_rank = [found.token for rank in zip(*answer.masks, strict=False) for found in rank]
        self._seen[side is self.own] = list(dict.fromkeys([*by_rank, *earlier]))[:MAX_TRACKED]

    def action_move(self, by: int) -> None:
        self.pick(self.sentence.cursor + by)

    def action_keep(self) -> None:
        self.sentence.toggle()
        self.redraw()

    def pick(self, index: int) -> None:
        self.sentence.move_to(index)
        self.redraw(to_cursor=True)
        self.post_message(self.Changed())

    def draw_head(self, width: int, height: int, palette: Palette) -> list[Text]:
        sentence, hidden = self.sentence, self.sentence.hidden
        unknown = {loosely(e.word) for e in self.own.answer.unknown} if self.own.answer else set()
        words = []
        for index, word in enumerate(sentence.words):
            text, style = shown(word.text or ""), Style()
            if index in hidden:
                text = f"[MASK {hidden.index(index) + 1}]" if len(hidden) > 1 else MASK_WORD
                style = palette.strong + (CURSOR if index == sentence.cursor else BOLD)
            elif loosely(text) in unknown:
                style = palette.warning + Style(underline=True)
            words.append((" " * word.spaced, text, style))
        sizes = [Text(space + text).cell_len for space, text, _ in words]
        rows = break_rows(sizes, width, gap=0)
        at = next((number for number, row in enumerate(rows) if sentence.cursor in row), 0)
        lines = []
        for number in window(len(rows), max(2, height // 4), at):
            line = Text()
            for index in rows[number]:
                space, text, style = words[index]
                line.append(space if line else "").append(text, style + picks(index))
            lines.append(clip(line, width))
        return [*lines, Text()] if height > 10 and len(self.sides) == 1 else lines

    def draw(
        self, side: Side[Filled], answer: Filled, width: int, height: int, palette: Palette
    ) -> list[Text]:
        if not answer.masks:
            return prose(
                "Type a sentence, with [MASK] for each word to hide.", width, palette.muted
            )
        notes = palette.unknown_words(answer.unknown, width, limit=max(1, height // 8))
        hidden = self._hidden[side is self.own][: len(answer.masks)]
        columns = max(1, min(len(hidden), (width + 3) // (BLOCK_WIDTH + 3)))
        column_width = min(100, (width + 3) // columns - 3)
        tiers = max(1, -(-len(hidden) // columns))
        rows = max(3, (height - len(notes)) // tiers - 1)
        blocks = []
        for mask, (index, truth) in enumerate(hidden):
            name = f"MASK {mask + 1}" if len(hidden) > 1 else "MASK"
            title = Text.assemble((name, palette.strong + BOLD))
            if truth is not None:
                title.append(" was ", palette.muted).append(shown(truth), palette.good)
            if truth is not None and index in self.sentence.kept:
                title.append(" (kept)", palette.muted)
            block = draw_guesses(
                answer, mask, truth, side.past, side.step, title, column_width, rows, palette
            )
            if index == self.sentence.cursor:
                for line in block:
                    line.stylize(ANCHOR)
            blocks.append(block)
        lines = []
        for start in range(0, len(blocks), columns):
            lines += side_by_side(blocks[start : start + columns], column_width, Text("   "))
        return lines + notes

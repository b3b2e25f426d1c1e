"""Which words of a sentence does the model not see coming?"""

from collections.abc import Sequence

from rich.text import Text

from tx_tui.corpora.tokenization.words import MASK_WORD
from tx_tui.engine.runs.queries import Filled, FillMask, Query, Surprise, Surprises, WordSurprise
from tx_tui.tui.widgets.playground.render.cells import (
    flow,
    interlinear,
    label,
    percent,
    picks,
    prose,
    shown,
    widest,
)
from tx_tui.tui.widgets.playground.render.guesses import draw_guesses
from tx_tui.tui.widgets.playground.render.palette import ANCHOR, BOLD, CURSOR, Palette
from tx_tui.tui.widgets.playground.views.base import Side, View, key
from tx_tui.tui.widgets.playground.views.sentence import Sentence
from tx_tui.tui.widgets.playground.views.shared import MAIN, SENTENCE, TabSpec

# One chance in 65,000: less likely than a blind guess from any of our vocabularies.
FULL_BITS = 16
_GUESSES = 30
_LEAST_GUESS_ROWS = 5


def draw_surprises(
    answer: Surprises, cursor: int | None, width: int, height: int, palette: Palette
) -> list[Text]:
    if not answer.words:
        return prose("Type a sentence: the model guesses each word in turn.", width, palette.muted)
    pairs = []
    for index, word in enumerate(answer.words):
        share = word.bits / FULL_BITS
        here = CURSOR + ANCHOR if index == cursor else None
        style = (here or palette.tint(share**3 * 0.6, palette.orange)) + picks(index)
        text = Text(shown(word.word), style)
        bits = Text(
            "" if word.word == MASK_WORD else f"{'~' * bool(word.ending)}{word.bits:.0f}",
            palette.muted + ANCHOR if here else palette.muted,
        )
        bits.append(palette.bar(share, max(0, text.cell_len - len(bits)), palette.warning))
        pairs.append((text, bits))
    lines = interlinear(pairs, width)
    scored = [word.bits for word in answer.words if word.word != MASK_WORD]
    mean = sum(scored) / max(1, len(scored))
    lines.append(Text(f"{mean:.1f} bits a word on average", palette.muted))
    lines += palette.unknown_words(answer.unknown, width, limit=max(1, height // 8))
    room = height - len(lines) - 2
    if room >= 2:
        lines += [Text(), palette.rule("Most surprising, and what it expected", width)]
        lines += _ranking(answer.words, width, room, palette)
    return lines


def _ranking(words: Sequence[WordSurprise], width: int, rows: int, palette: Palette) -> list[Text]:
    scored = (entry for entry in enumerate(words) if entry[1].word != MASK_WORD)
    ranked = sorted(scored, key=lambda entry: -entry[1].bits)[:rows]
    name_width = widest([word.word for _, word in ranked], width // 3)
    guess_width = widest([word.expected for _, word in ranked], width // 4)
    bits_width = max([4, *(len(f"{word.bits:.1f}") for _, word in ranked)])
    bar_width = max(0, min(40, width - name_width - bits_width - guess_width - 3))
    return [
        Text.assemble(
            label(word.word, name_width, picks(index)),
            f" {word.bits:{bits_width}.1f} ",
            palette.bar(word.bits / FULL_BITS, bar_width, palette.warning),
            " ",
            label(word.expected, guess_width, palette.muted),
        )
        for index, word in ranked
    ]


class SurpriseView(View[Surprises]):
    NEEDS = Surprise
    TAB = TabSpec(MAIN, "Surprise", "Bits")
    ORDER = 10
    INPUT = SENTENCE
    TITLE = "Surprise"
    CAPTIONS = (
        "Each word guessed in turn: how surprised the model is, in bits",
        "How unexpected each word is, in bits",
    )
    KEYS = (("←→", "word"),)
    HELP = """\
Surprise. A BERT guesses each word from both sides, a GPT from the left. The number under a word is
-log2 of the probability it got: 1 bit is an even chance, 10 bits one in a thousand. A word in
pieces has the sum of theirs.

A run with word_ends=false guesses only the ending of such a word; its number has a ~.

Left and Right choose a word, to see what the model expected in its place.
"""
    BINDINGS = [
        key("left", "move(-1)", "Previous word", "See what was expected for the word before"),
        key("right", "move(1)", "Next word", "See what was expected for the word after"),
    ]

    cursor = 0

    def start_over(self) -> None:
        self.cursor = 0

    def question(self, side: Side[Surprises]) -> Query:
        return Surprise(Sentence(self.pin).text(masked=False))

    def detail_query(self) -> Query | None:
        """The guesses for the chosen word, if the model fills masks."""
        words = [word.word for word in self.own.answer.words] if self.own.answer else []
        if self.cursor >= len(words):
            return None
        truth, words[self.cursor] = words[self.cursor], MASK_WORD
        return FillMask(" ".join(words), _GUESSES, (truth,))

    def action_move(self, by: int) -> None:
        self.pick(self.cursor + by)

    def pick(self, index: int) -> None:
        if self.own.answer and self.own.answer.words:
            self.cursor = index % len(self.own.answer.words)
            self.redraw(to_cursor=True)
            self.post_message(self.ChoiceMade())

    def draw_head(self, width: int, height: int, palette: Palette) -> list[Text]:
        if not self.own.answer or self.cursor >= len(self.own.answer.words):
            return []
        word = self.own.answer.words[self.cursor]
        parts = [
            Text(shown(word.word), BOLD),
            *([Text(f"(its ending {shown(word.ending)})", palette.muted)] if word.ending else []),
            *[Text(f"got {percent(2**-word.bits)};", palette.muted)] * (word.word != MASK_WORD),
            Text.assemble(("expected ", palette.muted), (shown(word.expected), BOLD)),
        ]
        return [*flow(parts, width), Text()][:2]

    def draw(
        self, side: Side[Surprises], answer: Surprises, width: int, height: int, palette: Palette
    ) -> list[Text]:
        own, filled = side is self.own, self.detail
        lines = draw_surprises(answer, self.cursor if own else None, width, height, palette)
        rows = height - len(lines) - 2
        if not (own and rows >= _LEAST_GUESS_ROWS and isinstance(filled, Filled) and filled.masks):
            return lines
        words = [word.word for word in answer.words]
        mask, word = words[: self.cursor].count(MASK_WORD), words[self.cursor]
        title = palette.rule(f"In place of {word}", width)
        truth = None if word == MASK_WORD else word
        guesses = draw_guesses(filled, mask, truth, {}, None, title, width, rows, palette)
        return [*lines, Text(), *guesses]

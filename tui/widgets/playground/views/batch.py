"""What is the model given in one step of training, and what must it answer?"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text

from tx_tui.engine.runs.queries import AnyBatch as Batch
from tx_tui.engine.runs.queries import (
    ChatBatch,
    MaskedBatch,
    PairBatch,
    Query,
    ShowBatch,
    WindowBatch,
)
from tx_tui.tui.widgets.playground.render import batch_rows
from tx_tui.tui.widgets.playground.render.palette import Palette
from tx_tui.tui.widgets.playground.views.base import Side, View, key
from tx_tui.tui.widgets.playground.views.shared import Shared, TabSpec

ROWS = 12


@dataclass
class RowChoice:
    """How far the user has moved from the row that a batch opens on."""

    offset: int = 0


def _opening_row(batch: Batch) -> int:
    """Picks the longest row with padding, since that shows every part of the lesson."""
    if isinstance(batch, WindowBatch | ChatBatch):
        return 0
    if isinstance(batch, MaskedBatch):
        padding = [sum(token.action == "padding" for token in row) for row in batch.rows]
    else:
        padding = [(row.source + row.target).count(batch_rows.PAD) for row in batch.rows]
    return padding.index(min(filter(None, padding), default=0))


class _BatchView(View[Batch]):
    NEEDS = ShowBatch
    TAB = TabSpec(40, "Batch", "Batch")
    DRAW_ROW: ClassVar[dict[type, Callable[..., list[Text]]]]
    """The function that draws a row, for each kind of batch."""
    COMPARES = False
    KEYS = (("←→", "row"), ("f", "freeze"))
    BINDINGS = [
        key("left", "row(-1)", "Previous row", "Start at the batch's previous row"),
        key("right", "row(1)", "Next row", "Start at the batch's next row"),
    ]

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self.choice = shared.choice(RowChoice)

    def question(self, side: Side[Batch]) -> Query:
        return ShowBatch(ROWS)

    def action_row(self, by: int) -> None:
        self.choice.offset += by
        self.scroll_home(animate=False)
        self.redraw()

    def draw_head(self, width: int, height: int, palette: Palette) -> list[Text]:
        return batch_rows.summary(self.own.answer, width, palette) if self.own.answer else []

    def draw(
        self, side: Side[Batch], answer: Batch, width: int, height: int, palette: Palette
    ) -> list[Text]:
        total = (answer.source_shape if isinstance(answer, PairBatch) else answer.shape)[0]
        lines: list[Text] = []
        count, first = len(answer.rows), _opening_row(answer) + self.choice.offset
        for row in (at % count for at in range(first, first + count)):
            lines.append(palette.rule(f"row {answer.places[row] + 1} of {total}", width))
            lines += self.DRAW_ROW[type(answer)](answer.rows[row], width, palette)
        return lines


class BatchWordsView(_BatchView):
    TITLE = "Words"
    CAPTIONS = (
        "This step's batch: what the model reads, and what it must answer",
        "This step's batch, with its answers",
    )
    HELP = """\
Batch. The very rows that this step trained on.

A masked language model gets windows of text, some cut short by padding. Some positions are chosen,
and only those count in the loss. In the textbook's recipe 80% of them become a mask (M), 10% a
random word (R), and 10% are kept (K). A model that spells gets only masks, some of them after a
word's first pieces. The answer is below.

A translator's decoder reads the target shifted by one, and must write the token below. A GPT does
the same with windows of running text, and every position counts in the loss. A chat
model reads whole conversations, and only the underlined tokens count: its answers and their ends.

Left and Right go through the rows. f freezes the batch while training goes on.
"""
    DRAW_ROW = {
        MaskedBatch: batch_rows.masked_words,
        WindowBatch: batch_rows.window_words,
        PairBatch: batch_rows.pair_words,
        ChatBatch: batch_rows.chat_words,
    }


class BatchMasksView(_BatchView):
    ORDER = 10
    TITLE = "Masks"
    CAPTIONS = (
        "Which positions may be looked at (1), and which count in the loss",
        "What may be seen, and what is scored",
    )
    HELP = """\
Masks. One character a position. In the attention mask, 0 is padding: no token may look at it. The
loss line marks the positions that are scored.

A decoder also has a causal mask: each row may look only at itself and at what came before, or it
could read the answer. Left and Right go through the rows; f freezes the batch.
"""
    DRAW_ROW = {
        MaskedBatch: batch_rows.masked_masks,
        WindowBatch: batch_rows.window_masks,
        PairBatch: batch_rows.pair_masks,
        ChatBatch: batch_rows.chat_masks,
    }

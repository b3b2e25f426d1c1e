"""Every head at once: what each does, what it is worth, and the switch that turns it off."""

from sys import maxsize

from rich.text import Text

from tx_tui.engine.runs import queries
from tx_tui.engine.runs.queries import (
    Attended,
    AttentionMap,
    Head,
    Query,
    RankedHeads,
    Refusal,
    Reply,
)
from tx_tui.tui.shell.keys import Keyless
from tx_tui.tui.widgets.playground.render.palette import Palette
from tx_tui.tui.widgets.playground.views.base import Side, key
from tx_tui.tui.widgets.playground.views.heads import head_of
from tx_tui.tui.widgets.playground.views.inside.grid_drawing import (
    HeadRanking,
    Marks,
    draw_grid,
    draw_ranking,
)
from tx_tui.tui.widgets.playground.views.inside.head import AttentionView
from tx_tui.tui.widgets.playground.views.shared import Shared
from tx_tui.tui.widgets.playground.views.translate import source_and_reference

PART_SECONDS = 0.5  # other questions wait so long at most, and so does a watched script


class AllHeadsView(AttentionView):
    ORDER = 10
    TITLE = "All heads"
    CAPTIONS = (
        "Every head, a row for each layer: heads learn different jobs",
        "Every head, a row for each layer",
    )
    BESIDE_WHOLE = False
    HELP = """\
All heads. Each small map is one head; the first layer is at the top. A head is named if it keeps
to a pattern even in random text: previous token, next token, diagonal (the token itself), or
induction (the token that followed this one the last time it came).

The arrows choose a head, and a goes to the next kind of attention. x switches the head off or on:
every view then answers without it, beside the whole model. Training always has all its heads.

b ranks the heads by how far the validation loss rises without each, and b again shows the maps.
A model without validation data is ranked on its own answer to the sentence.
"""
    BINDINGS = [
        key("up", "vertical(-1)", "Head above", "Choose the head above"),
        key("down", "vertical(1)", "Head below", "Choose the head below"),
        key("x", "switch", "Cross out", "Switch this head off in every view, or on again"),
        key("b", "rank", "Rank", "Rank the heads by the loss without each, or show the maps"),
    ]
    KEYLESS = [Keyless("all_on", "Switch all heads on again")]

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self.scores: dict[Head, queries.HeadScores] = {}
        self.ranking: HeadRanking | None = None
        self._scored: object = "never"

    def start_over(self) -> None:
        if self.ranking and not self.ranking.on_validation:
            self.ranking = HeadRanking()

    def keys(self) -> tuple[tuple[str, str], ...]:
        switch = ("x", "on" if self.choice.head in self.choice.off else "off")
        if self.ranking:
            return (("↑↓", "head"), switch, ("b", "maps"))
        return (switch, ("b", "rank"), *super().keys(), ("←→↑↓", "head"))

    def switches(self) -> tuple[Head, ...]:
        return self.choice.off

    def detail_query(self) -> Query | None:
        return queries.ScoreHeads() if self.own.answer and self._scored != self.own.step else None

    def take_detail(self, reply: Reply) -> None:
        heads = reply.answer.heads if isinstance(reply.answer, queries.ScoredHeads) else []
        self.scores, self._scored = {each.head: each for each in heads}, reply.step
        self.redraw()

    def long_query(self) -> Query | None:
        if self.ranking is None or self.ranking.done:
            return None
        text = source_and_reference(self.pin)[0]
        return queries.RankHeads(text, len(self.ranking.heads), PART_SECONDS)

    def take_long(self, reply: Reply) -> None:
        if self.ranking is None or reply.question.query != self.long_query():
            return
        if isinstance(reply.answer, RankedHeads):
            self.ranking.add(reply.answer, reply.step)
        elif isinstance(reply.answer, Refusal):
            self.ranking.refusal = reply.answer.reason
        if self.ranking.done and self.ranking.heads and self.display:
            self.pick(0)
        self.redraw()

    def action_vertical(self, by: int) -> None:
        if not self.ranking:
            self.action_layer(by)
        elif order := [each.head for each in self.ranking.heads]:
            at = order.index(self.choice.head) + by if self.choice.head in order else 0
            self.pick(at % len(order))

    def pick(self, index: int) -> None:
        if not self.ranking:
            self.action_head(index - self.choice.index)
        elif self.maps and index < len(self.ranking.heads):
            self.choice.choose_head(self.ranking.heads[index].head, list(map(head_of, self.maps)))
            self.show_choice()

    def action_switch(self) -> None:
        if head := self.choice.head:
            self.choice.by_user = True
            self._switch({*self.choice.off} ^ {head})

    def action_all_on(self) -> None:
        self._switch(set())

    def _switch(self, off: set[Head]) -> None:
        self.choice.off = tuple(sorted(off))
        self.redraw()
        self.post_message(self.Changed())

    def turn_to(self, part: str) -> None:
        self.ranking = None
        super().turn_to(part)

    def action_rank(self) -> None:
        self.ranking = None if self.ranking else HeadRanking()
        self.show_choice()

    def draw(
        self, side: Side[Attended], answer: Attended, width: int, height: int, palette: Palette
    ) -> list[Text]:
        if self.ranking:
            return draw_ranking(self.ranking, self._marks(), width, height, palette)
        return super().draw(side, answer, width, height, palette)

    def draw_heads(
        self, heads: list[AttentionMap], width: int, height: int, palette: Palette
    ) -> list[Text]:
        return draw_grid(heads, self._marks(), width, height, palette)

    def saved_lines(self) -> list[Text]:
        if not self.ranking:
            return self.lines
        return draw_ranking(self.ranking, self._marks(), self.size.width, maxsize, Palette.of(self))

    def _marks(self) -> Marks:
        return Marks(self.choice.head, self.choice.off, self.scores)

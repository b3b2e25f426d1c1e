"""The grid of all heads, and their ranking."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from rich.style import Style
from rich.text import Text

from tx_tui.engine.runs.queries import AttentionMap, Head, HeadImportance, HeadScores, RankedHeads
from tx_tui.tui.widgets.playground.render import cells
from tx_tui.tui.widgets.playground.render.heat import draw_thumbnail
from tx_tui.tui.widgets.playground.render.labels import beyond
from tx_tui.tui.widgets.playground.render.palette import BOLD, CURSOR, Palette
from tx_tui.tui.widgets.playground.views.heads import head_of

_SHORT = {"previous token": "prev", "next token": "next", "diagonal": "diag", "induction": "ind"}


class Marks(NamedTuple):
    chosen: Head | None
    off: Collection[Head] = ()
    scores: Mapping[Head, HeadScores] = {}

    def pattern(self, head: Head) -> str:
        return self.scores[head].pattern if head in self.scores else ""

    def style(self, head: Head, palette: Palette) -> Style:
        if head in self.off:
            return palette.bad + (CURSOR if head == self.chosen else BOLD)
        if head == self.chosen:
            return palette.strong + CURSOR
        return palette.good if self.pattern(head) else palette.muted


@dataclass
class HeadRanking:
    """The ranking of the heads so far. It arrives in parts."""

    heads: list[HeadImportance] = field(default_factory=list)
    """The heads ranked so far, the most needed first."""
    total: int | None = None
    loss: float = 0.0
    on_validation: bool = False
    steps: set[int] = field(default_factory=set)
    refusal: str = ""

    @property
    def done(self) -> bool:
        return bool(self.refusal) or len(self.heads) == self.total

    def add(self, part: RankedHeads, step: int | None) -> None:
        self.heads = sorted([*self.heads, *part.heads], key=lambda each: -each.rise)
        self.total, self.loss, self.on_validation = part.total, part.loss, part.on_validation
        self.steps |= set() if step is None else {step}


def _caption(head: Head, marks: Marks, size: int) -> Text:
    """Captions a head's map. If only its place or its name fits, the name says more."""
    layer, number = head.layer + 1, head.head + 1
    places = f"L{layer} H{number}", f"{layer}.{number}"
    if name := "off" if head in marks.off else marks.pattern(head):
        short = _SHORT.get(name, name)
        wordings = [f"{places[0]} {name}", f"{places[0]} {short}", f"{places[1]} {short}", short]
    else:
        wordings = [places[size < 7], f"H{number}"]
    return cells.first_that_fits(list(map(Text, wordings)), size)


def _thumbnail(
    head: AttentionMap, marks: Marks, size: int, tall: int, palette: Palette
) -> list[Text]:
    if head_of(head) in marks.off:
        return [Text("╳" * size, palette.faint) for _ in range(tall)]
    return draw_thumbnail(head.weights, size, tall, palette)


def _about(marks: Marks, width: int, palette: Palette) -> Text:
    """The chosen head's pattern, in full."""
    if marks.chosen is None or marks.chosen not in marks.scores:
        return Text()
    scored = marks.scores[marks.chosen]
    if scored.pattern:
        share = cells.percent(scored.scores[scored.pattern])
        lead = Text.assemble((scored.pattern, palette.good + BOLD), f" head: {share}")
    else:
        lead = Text.assemble(("no known pattern", palette.muted))
    shares = ", ".join(f"{name} {cells.percent(p)}" for name, p in scored.scores.items())
    longer = Text.assemble(lead, (f"{palette.dot}in random text: {shares}", palette.muted))
    return cells.first_that_fits([longer, lead], width)


def draw_grid(
    heads: list[AttentionMap], marks: Marks, width: int, height: int, palette: Palette
) -> list[Text]:
    """A row of thumbnails for each layer; as many as fit, around the chosen one."""
    across = sum(head.layer == heads[0].layer for head in heads)
    layers, height = len(heads) // across, height - 1
    size = max(4, min((width + 1) // across - 1, 2 * (height // layers - 1), 32))
    tall = size // 2
    # A whole number of cells for each token keeps a diagonal straight.
    tokens = max(len(heads[0].rows), len(heads[0].columns))
    if size >= tokens:
        size = max(4, size // tokens * tokens)
        tall = (size + 1) // 2
    else:  # many layers leave the maps low, and spare columns can still show more tokens
        size = max(size, min(tokens, 2 * size, width // across - 2))
    chosen = marks.chosen or head_of(heads[0])
    chosen_row = sum(head.layer < chosen.layer for head in heads) // across
    columns = cells.window(across, (width + 1) // (size + 1), chosen.head)
    cut = len(columns) < across or layers * (tall + 1) > height
    rows = cells.window(layers, (height - cut) // (tall + 1), chosen_row)
    gap = Text("  " if across * (size + 2) <= width else " ")
    lines = []
    for layer in rows:
        blocks = []
        for at in (layer * across + column for column in columns):
            caption = _caption(head_of(heads[at]), marks, size)
            caption.stylize(marks.style(head_of(heads[at]), palette))
            blocks.append([caption, *_thumbnail(heads[at], marks, size, tall, palette)])
            for line in blocks[-1]:
                line.stylize(cells.picks(at))
        lines += cells.side_by_side(blocks, size, gap)
    lines += beyond(rows, layers, columns, across, width, palette)
    return [*lines, _about(marks, width, palette)]


def _ranking_title(ranking: HeadRanking, width: int, palette: Palette) -> list[Text]:
    if ranking.total is None:
        return cells.prose("Measuring the loss without each head", width, palette.muted)
    what = "Validation loss" if ranking.on_validation else "Loss of its own answer"
    title = f"{what} {ranking.loss:.3f}"
    if steps := sorted(ranking.steps):
        title += f" at step {steps[0]:,}" + f"-{steps[-1]:,}" * (len(steps) > 1)
    progress = "" if ranking.done else f" ({len(ranking.heads)} of {ranking.total})"
    return cells.prose(f"{title}, and its rise without each head{progress}", width, palette.muted)


def draw_ranking(
    ranking: HeadRanking, marks: Marks, width: int, height: int, palette: Palette
) -> list[Text]:
    if ranking.refusal:
        return cells.prose(ranking.refusal, width, palette.warning, Text("! ", palette.warning))
    lines, order = _ranking_title(ranking, width, palette), [each.head for each in ranking.heads]
    if not order:
        return lines
    with_kind = len({head.kind for head in (*order, *marks.scores)}) > 1
    names = [head.name(with_kind) for head in order]
    name_width, room = cells.widest(names, 16), height - len(lines)
    at = order.index(marks.chosen) if marks.chosen in order else 0
    seen = cells.window(len(order), room - (len(order) > room), at)
    narrow = width < name_width + 38
    bar_width = max(0, min(60, width - name_width - (18 if narrow else 28)))
    for rank in seen:
        head, rise = order[rank], ranking.heads[rank].rise
        pattern = marks.pattern(head)
        line = Text.assemble(
            cells.label(names[rank], name_width, marks.style(head, palette)),
            f" {rise:+7.3f} ",
            palette.bar(rise / max(ranking.heads[0].rise, 1e-9), bar_width),
            (" off" * (head in marks.off), palette.bad),
            (" " + (_SHORT.get(pattern, "") if narrow else pattern), palette.good),
        )
        line.stylize(cells.picks(rank))
        lines.append(line)
    return lines + beyond(seen, len(order), range(0), 0, width, palette)

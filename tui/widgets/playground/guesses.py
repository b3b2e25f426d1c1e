"""The candidates for one mask: a bar for each, and how its probability went over training."""

from collections.abc import Mapping, Sequence

from rich.text import Text

from tx_tui.engine.queries import Candidate, Filled
from tx_tui.tui.widgets.playground.cells import clip, label, percent, shown, widest
from tx_tui.tui.widgets.playground.ink import BOLD, Ink


def probability(answer: Filled, mask: int, word: str) -> float | None:
    """A model that lower-cases its input answers for `word` in lower case."""
    lists = [*answer.masks[mask : mask + 1], *answer.tracked[mask : mask + 1]]
    known = {candidate.token: candidate.p for found in lists for candidate in found}
    return known.get(word, known.get(word.lower()))


def sample_steps(steps: Sequence[int], width: int) -> list[int]:
    """One step a cell, evenly from first to last. Few steps get up to three cells each."""
    cells = min(width, len(steps) * min(3, max(1, width // max(1, len(steps)))))
    if cells >= len(steps):
        return [steps[cell * len(steps) // cells] for cell in range(cells)]
    return [steps[round(cell * (len(steps) - 1) / max(1, cells - 1))] for cell in range(cells)]


def history(values: Sequence[float | None], now: range, ink: Ink) -> Text:
    """Scaled to its own peak. The cells of `now` stand out; a gap was not asked for."""
    peak = max((value for value in values if value), default=1.0)
    return Text.assemble(
        *(
            (
                " " if value is None else ink.level(value / peak),
                ink.strong if cell in now else ink.accent if cell < now.start else ink.faint,
            )
            for cell, value in enumerate(values)
        )
    )


def draw_guesses(
    answer: Filled,
    mask: int,
    truth: str | None,
    past: Mapping[int, Filled],
    step: int | None,
    title: Text,
    width: int,
    rows: int,
    ink: Ink,
) -> list[Text]:
    """A heading and at most `rows` candidates; the true word is among them wherever it ranks."""
    candidates = answer.masks[mask][:rows]
    tokens = [candidate.token for candidate in candidates]
    true_token = truth if truth is None or truth in tokens else truth.lower()
    last_lines = []
    if truth is not None and true_token not in tokens:
        true_token, candidates = truth, candidates[: max(1, rows - 1)]
        if (p := probability(answer, mask, truth)) is not None:
            candidates = [*candidates, Candidate(truth, p)]
        else:
            last_lines = [Text(f"  {shown(truth)} is too rare to be guessed", ink.muted)]

    name_width = widest([candidate.token for candidate in candidates], width // 3)
    name_width = max(name_width, min(9, width // 4))
    room = max(0, width - name_width - 10)
    steps = sample_steps(sorted(past), min(36, room // 2)) if len(past) > 1 else []
    bar_width = room - (min(36, room // 2) if steps else 0)
    nearest = min(steps, key=lambda kept: abs(kept - (step or 0)), default=0)
    start = steps.index(nearest) if steps else 0
    now = range(start, start + steps.count(nearest))[-1:]

    span = f"steps {steps[0]}-{steps[-1]}" if steps else ""
    indent = min(name_width + bar_width + 10, width - len(span))
    if indent <= title.cell_len:
        span = ""
    lines = [Text.assemble(title, " " * (indent - title.cell_len) * bool(span), (span, ink.muted))]
    for rank, candidate in enumerate(candidates):
        is_true = candidate.token == true_token
        style = ink.good + BOLD if is_true else BOLD if rank == 0 else ""
        line = Text.assemble(
            (ink.glyph("✓ ", "* ") if is_true else "  ", ink.good),
            label(candidate.token, name_width, style),
            f" {percent(candidate.p):>5} ",
            ink.bar(candidate.p, bar_width, ink.good if is_true else None),
            " ",
            history([probability(past[kept], mask, candidate.token) for kept in steps], now, ink),
        )
        line.rstrip()
        lines.append(line)
    return [clip(line, width) for line in lines + last_lines]

"""The candidates for one mask: a bar for each, and how its probability went over training."""

from collections.abc import Mapping

import numpy as np
from rich.text import Text

from tx_tui.corpora.tokenization.words import loosely
from tx_tui.engine.runs.queries import Candidate, Filled
from tx_tui.tui.widgets.playground.render.cells import clip, label, percent, widest
from tx_tui.tui.widgets.playground.render.palette import BOLD, Palette


def _known(answer: Filled, mask: int) -> dict[str, float]:
    lists = [*answer.masks[mask : mask + 1], *answer.tracked[mask : mask + 1]]
    return {candidate.token: candidate.p for found in lists for candidate in found}


def _look_up(known: Mapping[str, float], word: str) -> float | None:
    """Looks up a word, or its lower case, in which a model that lower-cases its input answers."""
    return known.get(word, known.get(word.lower()))


def probability(answer: Filled, mask: int, word: str) -> float | None:
    return _look_up(_known(answer, mask), word)


def history(values: Mapping[int, float | None], now: int, width: int, palette: Palette) -> Text:
    """Draws `values` as a sparkline on an even scale of steps, scaled to their own peak.

    Answers come at uneven steps, and a word is not asked about until it has been a candidate. So
    cells between two values lie on the line that joins them, and cells outside them are blank.
    """
    steps = sorted(step for step, value in values.items() if value is not None)
    if not (steps and width):
        return Text()
    grid = np.linspace(min(values), max(values), width)
    first, last, here = (int(np.abs(grid - at).argmin()) for at in (steps[0], steps[-1], now))
    levels = np.interp(grid, steps, [values[step] or 0.0 for step in steps])[: last + 1]
    line = Text(" " * first)
    for cell, level in enumerate(levels[first:] / (levels.max() or 1), first):
        style = palette.strong if cell == here else palette.accent if cell < here else palette.faint
        line.append(palette.level(level), style)
    return line


def draw_guesses(
    answer: Filled,
    mask: int,
    truth: str | None,
    past: Mapping[int, Filled],
    step: int | None,
    title: Text,
    width: int,
    rows: int,
    palette: Palette,
) -> list[Text]:
    """A heading and at most `rows` candidates; the true word is among them wherever it ranks."""
    candidates = answer.masks[mask][:rows]
    tokens = [candidate.token for candidate in candidates]
    alike = (token for token in tokens if truth and loosely(token) == loosely(truth))
    true_token = truth if truth in tokens else next(alike, truth)
    last_lines = []
    if truth is not None and true_token not in tokens:
        true_token, candidates = truth, candidates[: max(1, rows - 1)]
        if (p := probability(answer, mask, truth)) is not None:
            candidates = [*candidates, Candidate(truth, p)]
        else:
            last_lines = [Text("  That word is too rare to be guessed", palette.muted)]

    name_width = widest([candidate.token for candidate in candidates], width // 3)
    name_width = max(name_width, min(9, width // 4))
    room = max(0, width - name_width - 10)
    history_width = min(36, room // 2) if len(past) > 1 else 0
    bar_width = room - history_width
    known = {kept: _known(then, mask) for kept, then in past.items()}

    span = f"steps {min(past)}-{max(past)}" if history_width else ""
    indent = min(name_width + bar_width + 10, width - len(span))
    if indent <= title.cell_len:
        span = ""
    lines = [
        Text.assemble(title, " " * (indent - title.cell_len) * bool(span), (span, palette.muted))
    ]
    for rank, candidate in enumerate(candidates):
        is_true = candidate.token == true_token
        style = palette.good + BOLD if is_true else BOLD if rank == 0 else ""
        values = {kept: _look_up(then, candidate.token) for kept, then in known.items()}
        line = Text.assemble(
            ("✓ " if is_true else "  ", palette.good),
            label(candidate.token, name_width, style),
            f" {percent(candidate.p):>5} ",
            palette.bar(candidate.p, bar_width, palette.good if is_true else None),
            " ",
            history(values, step or 0, history_width, palette),
        )
        line.rstrip()
        lines.append(line)
    return [clip(line, width) for line in lines + last_lines]

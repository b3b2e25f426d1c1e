"""The shapes of a printed log's lines, and what was read from each."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tx_tui.corpora.common.printable import printable

_RECURRING = 3  # lines
_LONGEST_SHOWN, _LONGEST_NAMED = 300, 100
_MOST_LISTED = 200


@dataclass(eq=False)
class Shape:
    """Lines that differ only in their numbers, and stand under the same heading."""

    template: str
    example: str
    source: Literal["line", "bar", "pattern"] = "line"
    label: tuple[str, ...] = ()
    """The words that tell it from another shape with the same names."""
    fold: str = ""
    is_telling: bool = True
    """Whether its lines have a name that only a metric has."""
    is_summary: bool = False
    rounds_steps: bool = False
    """Whether it counts in thousands, so that a step that comes again starts no new count."""
    count: int = 0
    numbers: object = None
    """The numbers of its first line, besides the step and the epoch."""
    varies: bool = False
    is_trusted: bool = False
    """Whether its values are metrics.

    Lines that may be settings wait until their numbers change.
    """
    use: str = ""
    """What it is good for, if it gives no curve."""
    curves: dict[str, str] = field(default_factory=dict)
    """The name of each value's curve, by the name that is printed."""
    placed_by: str = ""

    def see(self, numbers: object) -> None:
        if not self.count:
            self.numbers = numbers
        self.count += 1
        self.varies = self.varies or numbers != self.numbers


class ShapeReport(NamedTuple):
    shape: str
    """The line with # for each number, or the pattern that the user gave."""
    lines: int
    example: str
    metrics: list[str]
    step: str
    """Where its points were put on the x axis."""
    use: str
    """What it was good for, if it gave no metric."""
    missed: bool
    """Whether it recurs with changing numbers, and nothing was read from it."""

    @property
    def reading(self) -> str:
        if self.metrics:
            return f"{', '.join(self.metrics)}; at {self.step}"
        return self.use or ("not read, though its numbers change" if self.missed else "not read")


def _shown(text: str) -> str:
    return printable(text[:_LONGEST_SHOWN].replace("\t", " ")) + "…" * (len(text) > _LONGEST_SHOWN)


def reports(shapes: Iterable[Shape]) -> list[ShapeReport]:
    """Lists the shapes that were read, then those that were missed, then the commonest others."""

    def is_missed(shape: Shape) -> bool:
        return not (shape.curves or shape.use) and shape.varies and shape.count >= _RECURRING

    def rank(shape: Shape) -> tuple[bool, bool, bool, int]:
        is_read = bool(shape.curves) or shape.source == "pattern"
        only_counts = not is_read and "." not in str(shape.numbers)  # hardly a metric
        return not is_read, not is_missed(shape), only_counts, -shape.count

    return [
        ShapeReport(
            _shown(shape.template),
            shape.count,
            _shown(shape.example.strip()),
            [printable(name) for name in shape.curves.values()],
            shape.placed_by if shape.curves else "",
            "" if shape.curves else shape.use,
            is_missed(shape),
        )
        for shape in heapq.nsmallest(_MOST_LISTED, shapes, key=rank)
    ]


def unread_notes(found: Iterable[ShapeReport], way_out: str) -> list[str]:
    """Names the commonest lines that were missed. `way_out` says how to see all of them."""
    found = list(found)
    notes = [f"No line matches the pattern {one.shape}" for one in found if not one.lines]
    if missed := [one for one in found if one.missed]:
        shape = missed[0].shape[:_LONGEST_NAMED] + "…" * (len(missed[0].shape) > _LONGEST_NAMED)
        others = f", and {len(missed) - 1} more" if len(missed) > 1 else ""
        notes.append(f"Not read ({way_out}): “{shape}”{others}")
    return notes

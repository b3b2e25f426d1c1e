"""Which attention head is on show."""

from collections.abc import Sequence
from dataclasses import dataclass

from tx_tui.engine.runs.queries import AttentionMap

KINDS = ("cross", "encoder", "decoder")


def clarity(head: AttentionMap) -> float:
    """High when each token looks sharply at a token of its own, other than itself."""
    peaks: dict[int, float] = {}
    for at, row in enumerate(head.weights):
        column = row.index(max(row))
        worth = row[column] / (3 if head.kind != "cross" and column == at else 1)
        peaks[column] = max(peaks.get(column, 0.0), worth)
    return sum(peaks.values()) / len(head.weights)


@dataclass
class HeadChoice:
    """Follows the clearest head until the user takes over."""

    kind: str = KINDS[0]
    index: int = 0
    """Among the heads of this kind, layer after layer."""
    by_user: bool = False

    def heads(self, maps: Sequence[AttentionMap]) -> list[AttentionMap]:
        found = (head for head in maps if head.kind == self.kind and head.rows and head.columns)
        return sorted(found, key=lambda head: (head.layer, head.head))

    def settle(self, maps: Sequence[AttentionMap]) -> None:
        if not self.heads(maps):
            self.next_kind(maps)
        elif not self.by_user:
            scores = [clarity(head) for head in self.heads(maps)]
            # Only for a clear gain: a map that hops between heads can't be read.
            if max(scores) > 1.15 * scores[self.index % len(scores)]:
                self.index = scores.index(max(scores))
        self.index %= max(1, len(self.heads(maps)))

    def next_kind(self, maps: Sequence[AttentionMap]) -> None:
        at = KINDS.index(self.kind)
        for self.kind in (*KINDS[at + 1 :], *KINDS[: at + 1]):
            if scores := [clarity(head) for head in self.heads(maps)]:
                self.index, self.by_user = scores.index(max(scores)), False
                return

    def choose(self, index: int, maps: Sequence[AttentionMap]) -> None:
        self.index, self.by_user = index % max(1, len(self.heads(maps))), True

"""Which attention head is on show, and which are off."""

from collections.abc import Sequence
from dataclasses import dataclass

from tx_tui.engine.runs.queries import AttentionMap, Head

KINDS = ("cross", "encoder", "decoder")


def head_of(attention: AttentionMap) -> Head:
    return Head(attention.kind, attention.layer, attention.head)


def clarity(head: AttentionMap) -> float:
    """Scores a head.

    It is high if each token looks sharply at a token of its own, other than itself.
    """
    peaks: dict[int, float] = {}
    for at, row in enumerate(head.weights):
        column = row.index(max(row))
        worth = row[column] / (3 if head.kind != "cross" and column == at else 1)
        peaks[column] = max(peaks.get(column, 0.0), worth)
    return sum(peaks.values()) / len(head.weights)


@dataclass
class HeadChoice:
    """The head on show. It follows the clearest head until the user takes over."""

    kind: str = KINDS[0]
    index: int = 0
    """The head's number among those of its kind, layer after layer."""
    by_user: bool = False
    head: Head | None = None
    """The chosen head itself, once the model's heads are known."""
    off: tuple[Head, ...] = ()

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
        self._move_to(self.index, maps)

    def next_kind(self, maps: Sequence[AttentionMap]) -> None:
        at = KINDS.index(self.kind)
        for self.kind in (*KINDS[at + 1 :], *KINDS[: at + 1]):
            if scores := [clarity(head) for head in self.heads(maps)]:
                self._move_to(scores.index(max(scores)), maps)
                self.by_user = False
                return

    def choose_kind(self, kind: str, maps: Sequence[AttentionMap]) -> None:
        """Switches to a kind of attention, and to its clearest head as soon as there are maps."""
        if kind in KINDS and kind != self.kind:
            self.kind, self.index, self.by_user, self.head = kind, 0, False, None
            if maps:
                self.settle(maps)

    def choose(self, index: int, maps: Sequence[AttentionMap]) -> None:
        self._move_to(index, maps)
        self.by_user = True

    def choose_head(self, head: Head, known: Sequence[Head]) -> None:
        self.kind, self.head, self.by_user = head.kind, head, True
        self.index = sorted(each for each in known if each.kind == head.kind).index(head)

    def _move_to(self, index: int, maps: Sequence[AttentionMap]) -> None:
        heads = self.heads(maps)
        self.index = index % max(1, len(heads))
        self.head = head_of(heads[self.index]) if heads else None

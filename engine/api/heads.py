"""A model's heads as plain records, named as `without` takes them."""

from collections.abc import Sequence
from typing import Any

from tx_tui.engine.runs.queries.inside import Head, HeadScores, RankedHeads


def head_records(scored: Sequence[HeadScores], ranked: RankedHeads | None) -> list[dict[str, Any]]:
    """If they were ranked, the most needed comes first."""
    with_kind = len({each.head.kind for each in scored}) > 1
    records: dict[Head, dict[str, Any]] = {
        it.head: {"head": it.head.name(with_kind), "pattern": it.pattern, "scores": it.scores}
        for it in scored
    }
    if ranked is None:
        return list(records.values())
    order = sorted(ranked.heads, key=lambda each: -each.rise)
    return [records[each.head] | {"rise": each.rise} for each in order]

"""What a metric is, told from the names that training tools commonly give."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Literal

Role = Literal["train loss", "val loss", "lr", "speed", "score", "other", "bookkeeping"]

_HELD_OUT = {"val", "valid", "validation", "eval", "evaluation", "dev", "test"}
_SCORES = {"acc", "accuracy", "bleu", "chrf", "exact", "top1", "top5", "f1", "auc", "wer", "cer"}
_BOOKKEEPING = {"runtime", "time", "flos", "hp"}


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


@cache
def role(name: str) -> Role:
    parts = words(name)
    said, held_out = set(parts), not _HELD_OUT.isdisjoint(parts)
    if "loss" in said and "scale" not in said:
        return "val loss" if held_out else "train loss"
    if "lr" in said or {"learning", "rate"} <= said:
        return "lr"
    if "throughput" in said or ("per" in said and not said.isdisjoint({"sec", "second", "s"})):
        return "bookkeeping" if held_out else "speed"
    if not _SCORES.isdisjoint(said) or any(part.startswith("rouge") for part in parts):
        return "score"
    if not _BOOKKEEPING.isdisjoint(said) or said <= {"train", "epoch", "step", "global"}:
        return "bookkeeping"
    return "other"


def with_role(names: Iterable[str], wanted: Role) -> list[str]:
    return [name for name in names if role(name) == wanted]

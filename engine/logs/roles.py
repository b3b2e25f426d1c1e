"""What a metric is, told from the names that training tools commonly give."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from tx_tui.engine.config.metric_words import words as words
from tx_tui.engine.config.scores import direction_of

Role = Literal["train loss", "val loss", "lr", "speed", "score", "other", "bookkeeping"]

_HELD_OUT = {"val", "valid", "validation", "validate", "validating", "dev", "test", "testing"}
_HELD_OUT |= {"eval", "evaluate", "evaluation", "evaluating"}
_BOOKKEEPING = {"runtime", "time", "flos", "hp", "eta", "percentage"}
_STEP_TIMES = [{"time"}, {"dt"}, {"step", "time"}, {"iter", "time"}, {"batch", "time"}]
_NOT_A_LOSS = {"scale", "scaler", "weight", "coef", "best", "ppl"}
_OTHER_WORDS_FOR_LOSS = [{"cost"}, {"xent"}, {"cross", "entropy"}]
# Beside `loss`, these say when or how it was taken, and not which part of it.
_WHOLE_LOSS = _HELD_OUT | {"loss", "train", "training", "tr", "total", "overall", "sum", "metrics"}
_WHOLE_LOSS |= {"step", "iter", "batch", "epoch", "avg", "average", "mean", "running", "smooth"}
_WHOLE_NORM = {"grad", "grads", "norm", "train", "training", "total", "global", "l2", "2", "0"}
_WHOLE_NORM |= {"step", "optim", "optimizer", "metrics"}


def is_held_out(name: str) -> bool:
    return not _HELD_OUT.isdisjoint(words(name))


@lru_cache(maxsize=1 << 16)
def role(name: str) -> Role:
    parts = words(name)
    said, held_out = set(parts), is_held_out(name)
    is_alias = said - _HELD_OUT - {"train"} in _OTHER_WORDS_FOR_LOSS
    if is_alias or ("loss" in said and said.isdisjoint(_NOT_A_LOSS)):
        return "val loss" if held_out else "train loss"
    if "lr" in said or {"learning", "rate"} <= said:
        return "lr"
    is_rate = re.search(r"(\bper |/)(s|sec|second)\b", re.sub(r"[^a-z/]", " ", name.casefold()))
    if is_rate or parts[-2:] == ("per", "sec") or not said.isdisjoint({"throughput", "fps", "wps"}):
        return "bookkeeping" if held_out else "speed"
    if direction_of(name):
        return "score"
    if is_step_time(name):
        return "other"
    if not _BOOKKEEPING.isdisjoint(said) or said <= {"train", "epoch", "step", "global"}:
        return "bookkeeping"
    return "bookkeeping" if said == {"total", "steps"} else "other"


def is_step_time(name: str) -> bool:
    return set(words(name)) - {"train", "ms"} in _STEP_TIMES


def is_loss(name: str) -> bool:
    return role(name) in ("train loss", "val loss")


def is_whole_loss(name: str) -> bool:
    """Whether a name is the whole loss, like `total_loss`, and not a part, like `val/box_loss`."""
    return is_loss(name) and set(words(name)) <= _WHOLE_LOSS


def is_grad_norm(name: str) -> bool:
    """Whether a name is the gradient norm of the whole model, and not of one layer."""
    said = set(words(name))
    return {"grad", "norm"} <= said <= _WHOLE_NORM or said == {"norm"}


def with_role(names: Iterable[str], wanted: Role) -> list[str]:
    return [name for name in names if role(name) == wanted]

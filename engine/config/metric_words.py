"""Splits a metric's name into plain lower-case words, however its tool has joined them."""

import re
from functools import lru_cache

_SPELLED_OUT = {"losses": "loss", "gnorm": "grad norm", "gradient": "grad"}
_SPELLED_OUT |= {"gradnorm": "grad norm", "vloss": "val loss"}
_SPELLED_OUT |= {"trl": "train loss", "tel": "val loss"}  # llm.c
_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[a-z]{3})(?=loss)")  # valLoss, valloss


@lru_cache(maxsize=1 << 16)
def words(name: str) -> tuple[str, ...]:
    parts = re.findall(r"[^\W_]+", _JOINT.sub(" ", name).casefold())
    return tuple(word for part in parts for word in _SPELLED_OUT.get(part, part).split())

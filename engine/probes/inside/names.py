"""Heads as people write them: `2.1`, or `encoder.2.1`, counted from 1. No torch is needed."""

import re
from collections.abc import Iterable
from typing import cast

from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs.queries.inside import Head, Kind

_NAME = re.compile(r"(?:(encoder|decoder|cross)[.:])?(\d{1,6})\.(\d{1,6})")


def parse_heads(names: str | Iterable[str], kind: Kind) -> tuple[Head, ...]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):  # as numbers, 1.1 and 1.10 are one
        raise UserError('Heads are named in text. Write them as "1.2,2.1".')
    heads = []
    for name in " ".join(listed).replace(",", " ").split():
        if not (found := _NAME.fullmatch(name.lower())):
            raise UserError(f"{name[:40]!r} is not a head. Write LAYER.HEAD, as in 1.2,2.1.")
        layer, head = int(found[2]), int(found[3])
        if not (layer and head):
            raise UserError(f"There is no head {name}. Count layers and heads from 1.")
        heads.append(Head(cast(Kind, found[1] or kind), layer - 1, head - 1))
    return tuple(dict.fromkeys(heads))

"""Chooses a chart's highest value, so that one runaway curve doesn't flatten the others."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tx_tui.engine.logs.series import Series

_RISE = 0.5  # of its first value, for a loss to count as having run away
_FAR = 10  # times the typical run's highest value


class Span(NamedTuple):
    """The first, lowest and highest value of one curve in a chart."""

    first: float
    low: float
    high: float

    @classmethod
    def of(cls, series: Series, low: float, high: float) -> "Span":
        first = float(series.values[0])
        return cls(min(max(first, low), high) if math.isfinite(first) else high, low, high)


def axis_top(spans: Sequence[Span], is_loss: bool) -> float:
    """The highest value to show. A run that ran away from the others leaves the chart above it."""
    highest = max(span.high for span in spans)
    ran_away = [is_loss and span.high > span.first + _RISE * abs(span.first) for span in spans]
    calm = [span for span, away in zip(spans, ran_away, strict=True) if not away]
    if len(spans) < 2:
        return highest
    highs = sorted(span.high for span in calm or spans)
    typical = highs[(len(highs) - 1) // 2]
    # Of two runs, a loss that falls is never the odd one.
    can_be_far = typical > 0 and (len(spans) > 2 or not (is_loss and calm))
    limit = (_FAR if calm else 1) * typical if can_be_far else highest
    ends = highs + [span.first for span in spans]
    top = max(end for end in ends if end <= limit)
    near = top + (top - min(span.low for span in spans)) / 2
    if near <= top:  # nothing but flat lines would be left
        near = top + abs(top)
    return max([top, *(span.high for span in spans if span.high <= near)])

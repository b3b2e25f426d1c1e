"""Numbers as a chart writes them, and the round values at which it labels an axis."""

import math

import numpy as np

Tick = tuple[float, str]

_PREFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))
_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400)


def short(value: float, digits: int = 3) -> str:
    """Writes a number in few characters: `5.09`, `14.2k`, `1.1e-3`."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    value = float(f"{value:.{digits}g}")
    if value and not 0.01 <= abs(value) < 1e15:
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        return f"{float(mantissa):.{digits}g}e{int(exponent)}"
    size, prefix = next((pair for pair in _PREFIXES if abs(value) >= pair[0]), (1, ""))
    return f"{value / size + 0.0:.{max(digits, 3)}g}{prefix}"


def exact(value: float) -> str:
    """The fewest digits that give the value back, as a float32 if it was one."""
    if not math.isfinite(value):
        return short(value)
    narrow = abs(value) < 1e38 and float(np.float32(value)) == value
    return str(np.float32(value) if narrow else value).removesuffix(".0")


def duration(seconds: float) -> str:
    """Writes a duration in few characters: `45s`, `2m30`, `1h15`, `3d`."""
    for size, unit, part in ((86400, "d", 3600), (3600, "h", 60), (60, "m", 1)):
        if seconds >= size:
            whole, rest = divmod(round(seconds / part), size // part)
            return f"{short(whole, 5)}{unit}{rest:02}" if rest else f"{short(whole, 5)}{unit}"
    return f"{short(seconds)}s"


def _multiples(low: float, high: float, spacing: float) -> list[float]:
    first, last = math.ceil(low / spacing - 1e-9), math.floor(high / spacing + 1e-9)
    return [count * spacing for count in range(first, last + 1)]


def _round_values(low: float, high: float, most: int, least_spacing: float = 0) -> list[float]:
    """Picks as many round values as fit, up to `most`, but at least the two that a scale needs."""
    power = 10.0 ** math.floor(math.log10((high - low) / max(most, 2)))
    spacings = [max(power * factor, least_spacing) for factor in (0.5, 1, 2, 5, 10, 20)]
    choices = [_multiples(low, high, spacing) for spacing in spacings]
    usable = [values for values in choices if len(values) >= 2] or choices[:1]
    values = next((values for values in usable if len(values) <= most), usable[-1])
    return values if len(values) <= most else [values[0], values[-1]]


def _labelled(values: list[float]) -> list[Tick]:
    """Labels values with the fewest digits that are exact."""
    for digits in range(3, 16):
        if all(math.isclose(float(f"{v:.{digits}g}"), v, rel_tol=1e-14) for v in values):
            break
    return [(value, short(value, digits)) for value in values]


def linear_ticks(low: float, high: float, most: int, whole: bool = False) -> list[Tick]:
    return _labelled(_round_values(low, high, most, 1 if whole else 0))


def row_scale(low: float, high: float, rows: int, overhang: float) -> tuple[float, float, float]:
    """Widens a range so that round values fall on the middles of evenly spaced rows.

    Gives the new ends and the spacing of those values. The ends lie `overhang` rows beyond the
    middles of the first and the last row.
    """
    power = 10.0 ** math.floor(math.log10((high - low) / rows))
    gaps = (1, 2, 3) if rows < 5 else (2, 3, 4) if rows < 12 else (3, 4, 5, 6)
    spacings = [power * tens * factor for tens in (1, 10, 100) for factor in (1, 2, 4, 5)]
    for unit, spacing in sorted((size / gap, -size) for size in spacings for gap in gaps):
        bottom = math.floor(low / unit + overhang + 1e-9)
        start, end = (bottom - overhang) * unit, (bottom + rows - 1 + overhang) * unit
        if end >= high - unit * 1e-9 and len(_multiples(start, end, -spacing)) >= 2:
            return start, end, -spacing
    return low, high, high - low


def spaced_ticks(low: float, high: float, spacing: float) -> list[Tick]:
    return _labelled(_multiples(low, high, spacing))


def log_ticks(low: float, high: float, most: int) -> list[Tick]:
    """Returns the ticks of a log scale. `low`, `high` and the positions are logarithms."""
    powers = range(math.floor(low), math.ceil(high) + 1)
    for factors in ((1, 2, 5), (1, 3), (1,)):
        values = [factor * 10.0**power for power in powers for factor in factors]
        values = [value for value in values if low - 1e-9 <= math.log10(value) <= high + 1e-9]
        if len(values) <= most:
            break
    if len(values) < 3 and high - low < 1.5:
        values = [value for value in _round_values(10**low, 10**high, most) if value > 0]
    kept = values[:: max(math.ceil(len(values) / max(most, 2)), 1)]
    return [(math.log10(value), label) for value, label in _labelled(kept)]


def time_ticks(low: float, high: float, most: int) -> list[Tick]:
    spacing = next((size for size in _SECONDS if (high - low) / size <= most), None)
    if spacing is None:
        days = linear_ticks(low / 86400, high / 86400, most, whole=True)
        return [(count * 86400, f"{text}d") for count, text in days]
    return [(value, duration(value)) for value in _multiples(low, high, spacing)]

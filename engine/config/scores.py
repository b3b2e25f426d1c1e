"""What scores are called, and how they are written on the screen and the command line alike."""

TITLES = {
    "val/exact": "Exact",
    "val/bleu": "BLEU",
    "val/chrf": "chrF",
    "val/top1": "Top-1",
    "val/top5": "Top-5",
}
SHARES = ("val/exact", "val/top1", "val/top5")
"""The other titled scores are out of 100."""


def score_phrase(metric: str, value: float) -> str:
    """`top-1 31.4%`, for `val/top1` or `top1`."""
    name = metric.removeprefix("val/")
    if (metric := f"val/{name}") in SHARES:
        return f"{TITLES[metric].lower()} {value:.1%}"
    return f"{TITLES[metric]} {value:.1f}" if metric in TITLES else f"{name} {value:.3f}"


def odds_phrase(odds: float) -> str:
    if odds >= 1e4:
        return f"{odds:.0e}:1".replace("e+0", "e").replace("e+", "e")
    return f"{odds:,.0f}:1" if odds >= 10 else f"{odds:.1f}:1"

"""Which metrics share a chart, what it is called, and in what order the charts come."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from string import ascii_lowercase

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.scores import SHARES, TITLES
from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.roles import Role, role, with_role
from tx_tui.engine.logs.series import Series
from tx_tui.engine.runs.folder import RunFolder

COLOURS = 8
_MARKERS = "●◆■▲▼○□◇"
# A title, and a shorter one for a narrow chart.
_OUR_TITLES = {
    "train/lr": ("Learning rate", "LR"),
    "train/tokens_per_sec": ("Tokens/s", "Tok/s"),
    "train/steps_per_sec": ("Steps/s",),
    "train/grad_norm": ("Gradient norm", "Grad"),
    **{name: (title,) for name, title in TITLES.items()},
    "heads/previous_token": ("Best previous-token head", "Previous token"),
    "heads/next_token": ("Best next-token head", "Next token"),
    "heads/diagonal": ("Best diagonal head", "Diagonal"),
    "heads/induction": ("Best induction head", "Induction"),
    "heads/cross_diagonal": ("Best diagonal cross head", "Cross diagonal"),
}
_ORDER: tuple[Role, ...] = ("lr", "speed", "score", "val loss", "train loss", "other")

Runs = dict[int, History]
"""The histories on show, by their place among all of them, which gives a letter and a colour."""


@dataclass(frozen=True)
class ChartCurve:
    history: History
    name: str
    label: str
    colour: int
    marker: str = ""
    """A letter stamped along the curve, so that it can be told from the others without colour."""

    @property
    def series(self) -> Series:
        return self.history.series[self.name]

    @property
    def is_noisy(self) -> bool:
        return role(self.name) not in ("lr", "bookkeeping")

    @property
    def is_validation_loss(self) -> bool:
        return role(self.name) == "val loss"

    @property
    def is_share(self) -> bool:
        return self.name in SHARES and is_our_task(self.history)


@dataclass(frozen=True)
class Panel:
    titles: tuple[str, ...]
    curves: list[ChartCurve]
    from_zero: bool = False
    scalable: bool = True
    """Whether the chart follows the log scale."""
    minor: bool = False
    """Whether it shows counters or timings, which the first page leaves out."""
    is_heat_map: bool = False


def run_letter(place: int) -> str:
    return ascii_lowercase[place % len(ascii_lowercase)]


@cache
def task_score(run: RunFolder | None) -> str | None:
    """The metric that picks a run's best checkpoint."""
    with suppress(UserError):
        return task_info(run.config().task).score if run else None
    return None


def is_our_task(history: History) -> bool:
    """Whether a history is a run of one of our tasks, and not a log or a script's run."""
    return task_score(history.run) is not None


def title_of(name: str) -> str:
    return _OUR_TITLES.get(name, (name,))[0]


def metric_names(runs: Runs) -> list[str]:
    return list(dict.fromkeys(name for history in runs.values() for name in history.series))


def metric_panel(runs: Runs, name: str, overlaid: bool, in_overview: bool = False) -> Panel:
    kind = role(name)
    curves = [
        ChartCurve(
            history, name, "" if in_overview else history.name, place % COLOURS, run_letter(place)
        )
        if overlaid
        else ChartCurve(history, name, "", _colour_alone(name))
        for place, history in runs.items()
        if name in history.series
    ]
    of_heads = name.startswith("heads/") and name in _OUR_TITLES
    friendly = in_overview and all(history.run for history in runs.values())
    return Panel(
        _OUR_TITLES.get(name, (name,)) if friendly else (name,),
        curves,
        from_zero=in_overview
        and (kind in ("lr", "speed") or of_heads or name == "train/grad_norm"),
        scalable=not in_overview or kind not in ("lr", "speed", "score"),
        minor=kind == "bookkeeping" or of_heads,
    )


def _colour_alone(name: str) -> int:
    colours = {"train loss": 0, "val loss": 1, "lr": 3, "speed": 2, "score": 1}
    return colours.get(role(name), 4)


def overview(runs: Runs, overlaid: bool) -> list[Panel]:
    """The losses together, then every other metric, the most telling first."""
    ours = any(map(is_our_task, runs.values()))
    losses = [
        curve
        for place, history in runs.items()
        for curve in (_overlaid_losses(place, history) if overlaid else _losses(history))
    ]
    charted = {(curve.history, curve.name) for curve in losses}
    names = ["train/lr", "train/tokens_per_sec"] if ours else []
    names += [
        name
        for history in runs.values()
        for name in history.series
        if (history, name) not in charted
    ]
    scores = {task_score(history.run) for history in runs.values()}

    def rank(name: str) -> tuple[int, bool]:
        return (*_ORDER, role(name)).index(role(name)), name not in scores

    panels = [
        metric_panel(runs, name, overlaid, True) for name in sorted(dict.fromkeys(names), key=rank)
    ]
    return [Panel(("Loss",), losses), *panels] if losses or ours or not panels else panels


def _by_detail(history: History, kind: Role) -> Sequence[str]:
    names = with_role(history.series, kind)
    return sorted(names, key=lambda name: (-len(history.series[name]), len(name)))


def _label(history: History, name: str) -> str:
    return name.removesuffix("/loss") if history.run else name


def _losses(history: History) -> list[ChartCurve]:
    train, val = _by_detail(history, "train loss"), _by_detail(history, "val loss")
    # The plain line is a training loss and ● a validation loss, even where a log lacks either.
    names = [*(train[:1] or [""]), *(val or [""]), *train[1:]]
    return [
        ChartCurve(history, name, _label(history, name), colour, marker)
        for name, colour, marker in zip(names, range(COLOURS), ("", *_MARKERS), strict=False)
        if name
    ]


def _overlaid_losses(place: int, history: History) -> list[ChartCurve]:
    letter = run_letter(place)
    kinds: dict[Role, str] = {"train loss": letter, "val loss": letter.upper()}
    return [
        ChartCurve(
            history, name, f"{history.name} {_label(history, name)}", place % COLOURS, marker
        )
        for kind, marker in kinds.items()
        for name in _by_detail(history, kind)[:1]
    ]

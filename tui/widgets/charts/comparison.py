"""The charts of several runs: a curve for each variant, with its seeds as a mean and a range."""

from collections.abc import Sequence
from dataclasses import replace

from textual.message import Message

from tx_tui.engine.config.scores import Score
from tx_tui.engine.experiments.comparison import Comparison, Variant
from tx_tui.engine.experiments.curves import Means
from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.roles import role
from tx_tui.tui.shell.keys import Keyless
from tx_tui.tui.widgets.charts.board import ChartBoard
from tx_tui.tui.widgets.charts.render.panels import COLOURS, ChartCurve, Panel, Runs
from tx_tui.tui.widgets.charts.render.view import FEW_RUNS, ChartView

_GREY = COLOURS - 1
_TITLES = {True: ("Validation loss", "Val loss"), False: ("Training loss", "Train loss")}


class ComparisonBoard(ChartBoard):
    """The charts of several runs. With one log, it is a plain board."""

    BINDING_GROUP_TITLE = "Charts"
    KEYLESS = [Keyless("seeds", "Seeds in the charts: draw each, or their mean and range")]

    class Regrouped(Message):
        """The runs have been grouped into curves anew."""

    def __init__(self, histories: Sequence[History]) -> None:
        super().__init__(histories)
        self.asked: list[Score] = []
        """The scores that the user has ranked by, the present one last."""
        self.ranked: list[History] = []
        """The runs, best first. It is empty if no score ranks them."""
        self.hidden: set[History] = set()
        self.order: list[History] = []
        """The runs in the table's order. Where colours are too few, the first get them."""
        self.chosen: History | None = None
        """The run whose curves stand out."""
        self._by_seed = False
        self.compare(histories)

    def compare(self, histories: Sequence[History]) -> None:
        self.histories = list(histories)
        self.comparison = Comparison(histories if len(histories) > 1 else [])
        self.variants = self.comparison.variants(self._by_seed)
        self.has_seeds = len(self.comparison.variants()) < len(self.comparison.histories)
        self._means = Means(self.comparison)

    def places(self) -> dict[Variant, int]:
        """Returns the number of the letter and colour of each variant that has them."""
        lit = self.variants
        if len(lit) > COLOURS:
            rank = {one: at for at, one in enumerate(dict.fromkeys([*self.order, *self.histories]))}
            ranked = sorted(
                (one for one in lit if not self.hidden.issuperset(one.histories)),
                key=lambda one: min(map(rank.__getitem__, one.histories)),
            )
            lit = ranked[:COLOURS]
            for variant in ranked[COLOURS:]:
                if self.chosen in variant.histories:
                    lit[-1] = variant
        return {variant: place for place, variant in enumerate(lit)}

    def _drawn(self) -> dict[int, tuple[Variant, History]]:
        places = self.places()
        shown = {
            places.get(variant, COLOURS + at): Variant(variant.name, members)
            for at, variant in enumerate(self.variants)
            if (members := tuple(one for one in variant.histories if one not in self.hidden))
        }
        means = self._means.of(list(shown.values()))
        return dict(sorted(zip(shown, zip(shown.values(), means, strict=True), strict=True)))

    @property
    def _runs(self) -> Runs:
        if not self.variants:
            return super()._runs
        return {place: mean for place, (_, mean) in self._drawn().items()}

    def _view(self) -> ChartView:
        drawn = self._drawn()
        is_chosen = any(self.chosen in variant.histories for variant, _ in drawn.values())
        faint = (
            mean
            for place, (variant, mean) in drawn.items()
            if place >= COLOURS or (is_chosen and self.chosen not in variant.histories)
        )
        means = {one: mean for variant, mean in drawn.values() for one in variant.histories}
        best_first = dict.fromkeys(means[one] for one in self.ranked if one in means)
        return replace(super()._view(), faint=frozenset(faint), best_first=tuple(best_first))

    def _panels(self) -> list[Panel]:
        panels, runs = super()._panels(), self._runs
        unlit = {history for place, history in runs.items() if place >= COLOURS}

        def plain(curve: ChartCurve) -> ChartCurve:
            return (
                replace(curve, label="", colour=_GREY, marker="")
                if curve.history in unlit
                else curve
            )

        if len(runs) > FEW_RUNS and panels[0].titles == ("Loss",):
            (main, *training), others = _apart(panels[0]), panels[1:]
            rest = (replace(panel, minor=True) for panel in others if not _is_score(panel))
            panels = [main, *filter(_is_score, others), *training, *rest]
        return [replace(panel, curves=list(map(plain, panel.curves))) for panel in panels]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.has_seeds if action == "seeds" else super().check_action(action, parameters)

    def action_seeds(self) -> None:
        self._by_seed = not self._by_seed
        self.variants = self.comparison.variants(self._by_seed)
        self.post_message(self.Regrouped())
        self.redraw()


def _is_score(panel: Panel) -> bool:
    return bool(panel.curves) and role(panel.curves[0].name) == "score"


def _apart(losses: Panel) -> list[Panel]:
    """Splits validation and training losses into two charts, as many runs would tangle in one."""
    panels: list[Panel] = []
    for is_validation, titles in _TITLES.items():
        curves = [
            replace(curve, label=curve.history.name * (not panels), marker=curve.marker.lower())
            for curve in losses.curves
            if curve.is_validation_loss == is_validation
        ]
        panels += [Panel(titles, curves)] if curves else []
    return panels or [losses]

"""Choosing the metrics to chart, or the one that ranks runs."""

from collections.abc import Callable, Sequence

from tx_tui.engine.config.scores import Score, direction_of
from tx_tui.tui.shell.phrases import muted, plain
from tx_tui.tui.widgets.dialogs import Picker
from tx_tui.tui.widgets.rows import Row

_MOST_LISTED = 300


class MetricPicker(Picker):
    """Picks metrics, whose names go to `chart`. An empty list stands for the overview."""

    def __init__(self, names: Sequence[str], chart: Callable[[list[str]], object]) -> None:
        super().__init__("Chart a metric")
        self._names, self._chart = names, chart
        self._choices: list[tuple[str, list[str]]] = []

    def _list(self) -> None:
        found = _matching(self._names, self._field.value)
        self._choices = choices = [(name, [name]) for name in found[:_MOST_LISTED]]
        if not self._field.value.strip():
            choices.insert(0, ("(overview)", []))
        elif len(found) > 1:
            choices.insert(0, (f"(all {len(found)} that match)", found))
        self._note.update(muted("Type to filter." if choices else "No metric has that name."))
        self._rows.show({str(at): Row([plain(text)]) for at, (text, _) in enumerate(choices)})

    def _take(self, key: str) -> None:
        self.close_and(lambda: self._chart(self._choices[int(key)][1]))


class RankPicker(Picker):
    """Lists each metric both ways, the way that its name suggests first."""

    def __init__(self, names: Sequence[str], rank: Callable[[Score], object]) -> None:
        super().__init__("Rank the runs by")
        self._rank = rank
        self._choices = [
            f"{direction}:{name}"
            for name in dict.fromkeys(names)
            for direction in (("min", "max") if direction_of(name) == "min" else ("max", "min"))
        ]

    def _list(self) -> None:
        found = _matching(self._choices, self._field.value)[:_MOST_LISTED]
        hint = "min: the lowest is the best. max: the highest. Type to filter."
        self._note.update(muted(hint if found else "No metric has that name."))
        self._rows.show({text: Row([plain(text)]) for text in found})

    def _take(self, key: str) -> None:
        self.close_and(lambda: self._rank(Score.parse(key)))


def _matching(names: Sequence[str], typed: str) -> list[str]:
    """Returns the names that hold every typed word, in any letter case."""
    words = typed.casefold().split()
    return [name for name in names if all(word in name.casefold() for word in words)]

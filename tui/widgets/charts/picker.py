"""Choosing the metrics to chart."""

from collections.abc import Callable, Sequence

from tx_tui.tui.shell.phrases import muted, plain
from tx_tui.tui.widgets.dialogs import Picker
from tx_tui.tui.widgets.rows import Row

_MOST_LISTED = 300


class MetricPicker(Picker):
    """`chart` gets the chosen names; none stand for the overview."""

    def __init__(self, names: Sequence[str], chart: Callable[[list[str]], object]) -> None:
        super().__init__("Chart a metric")
        self._names, self._chart = names, chart
        self._choices: list[tuple[str, list[str]]] = []

    def _list(self) -> None:
        """Those that hold every typed word, in any letter case."""
        words = self._field.value.casefold().split()
        found = [name for name in self._names if all(word in name.casefold() for word in words)]
        self._choices = choices = [(name, [name]) for name in found[:_MOST_LISTED]]
        if not words:
            choices.insert(0, ("(overview)", []))
        elif len(found) > 1:
            choices.insert(0, (f"(all {len(found)} that match)", found))
        self._note.update(muted("Type to filter." if choices else "No metric has that name."))
        self._rows.show({str(at): Row([plain(text)]) for at, (text, _) in enumerate(choices)})

    def _take(self, key: str) -> None:
        self.close_and(lambda: self._chart(self._choices[int(key)][1]))

"""The playground's tabs and their views, by what the model can answer."""

from dataclasses import dataclass
from typing import Any

from tx_tui.corpora.common.discovery import descendants, import_all
from tx_tui.engine.runs.queries import Introduce, ModelInfo, Query
from tx_tui.tui.widgets.playground.views.base import Side, View
from tx_tui.tui.widgets.playground.views.shared import InputSpec, Shared

import_all("tx_tui.tui.widgets.playground.views")


@dataclass
class Tab:
    title: str
    short_title: str
    views: list[View[Any]]
    current: int = 0

    @property
    def view(self) -> View[Any]:
        return self.views[self.current]


class PlaceholderView(View[ModelInfo]):
    """Stands in until the model has said what it can answer."""

    TITLE = "Playground"
    INPUT = InputSpec("early", "a question, to ask once the model is ready")
    CAPTIONS = ("Question the model here",)
    COMPARES = False

    def __init__(self) -> None:
        super().__init__(Shared(ModelInfo((), "", None, "", ())))

    def question(self, side: Side[ModelInfo]) -> Query:
        return Introduce()


def view_classes() -> list[type[View[Any]]]:
    return [view for view in descendants(View) if "TITLE" in vars(view) and hasattr(view, "TAB")]


def make_tabs(model: ModelInfo) -> list[Tab]:
    """Makes the tabs, with each view whose query the model answers."""
    shared, tabs = Shared(model), dict[int, Tab]()
    for view in sorted(view_classes(), key=lambda view: (view.TAB.place, view.ORDER)):
        if model.answers(view.NEEDS):
            place, title, short_title = view.TAB
            tabs.setdefault(place, Tab(title, short_title, [])).views.append(view(shared))
    return list(tabs.values())

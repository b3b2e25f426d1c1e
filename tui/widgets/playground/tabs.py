"""The playground's tabs and their views, by what the model can answer."""

from dataclasses import dataclass
from typing import Any

from tx_tui.engine.runs import queries
from tx_tui.engine.runs.queries import Introduce, ModelInfo, Query
from tx_tui.tui.widgets.playground.field import Inputs
from tx_tui.tui.widgets.playground.views.base import Side, View
from tx_tui.tui.widgets.playground.views.batch import BatchMasksView, BatchWordsView, RowChoice
from tx_tui.tui.widgets.playground.views.fill_mask import FillMaskView
from tx_tui.tui.widgets.playground.views.generate.view import GenerateView
from tx_tui.tui.widgets.playground.views.heads import HeadChoice
from tx_tui.tui.widgets.playground.views.inside.grid import AllHeadsView
from tx_tui.tui.widgets.playground.views.inside.head import HeadView
from tx_tui.tui.widgets.playground.views.inside.lens import LensView
from tx_tui.tui.widgets.playground.views.inside.steps import StepsView
from tx_tui.tui.widgets.playground.views.masks.restore import RestoreView
from tx_tui.tui.widgets.playground.views.masks.scan import ScanView
from tx_tui.tui.widgets.playground.views.model import ModelView
from tx_tui.tui.widgets.playground.views.neighbors import NeighborsView, VectorView
from tx_tui.tui.widgets.playground.views.projections import ContextsView, PcaView
from tx_tui.tui.widgets.playground.views.surprise import SurpriseView
from tx_tui.tui.widgets.playground.views.translate import TranslateView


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
    CAPTIONS = ("Question the model here",)
    COMPARES = False

    def question(self, side: Side[ModelInfo]) -> Query:
        return Introduce()


def _inputs(prompt: str, text: str, truth: str | None = None) -> Inputs:
    inputs = Inputs(prompt)
    inputs.enter(text, truth)
    return inputs


def make_tabs(model: ModelInfo) -> list[Tab]:
    """A view is there if the model answers its query, and a tab if it has a view."""
    fills = "FillMask" in model.capabilities
    sentence = _inputs("a sentence with [MASK]" if fills else "a sentence", model.text, model.truth)
    if writes := "Generate" in model.capabilities:
        sentence.prompt, sentence.has_lines = "a beginning; \\n is a line break", True
    word = _inputs("a word, or a - b + c", model.word)
    words = _inputs("several words, or one", " ".join(model.words))
    uses = _inputs("word, or word: sentence | sentence", model.word)
    head, row = HeadChoice(), RowChoice()
    every_view: dict[tuple[str, str], list[tuple[type[Query], View[Any]]]] = {
        ("Generate", "Gen") if writes else ("Fill-mask", "Fill"): [
            (queries.Generate, GenerateView(sentence)),
            (queries.FillMask, FillMaskView(sentence)),
            (queries.Surprise, SurpriseView(sentence)),
            (queries.Restore, RestoreView(sentence)),
            (queries.Scan, ScanView(_inputs("a file, folder or corpus", ""))),
        ],
        ("Translate", "Trans"): [(queries.Translate, TranslateView(sentence))],
        ("Embeddings", "Embed"): [
            (queries.Neighbors, NeighborsView(word)),
            (queries.Pca, PcaView(words)),
            (queries.Neighbors, VectorView(word)),
            (queries.ContextPca, ContextsView(uses)),
        ],
        ("Attention", "Attn"): [
            (queries.Attend, HeadView(sentence, head)),
            (queries.Attend, AllHeadsView(sentence, head)),
            (queries.StepThrough, StepsView(sentence, head)),
            (queries.Lens, LensView(sentence, fills, writes)),
        ],
        ("Batch", "Batch"): [
            (queries.ShowBatch, BatchWordsView(row)),
            (queries.ShowBatch, BatchMasksView(row)),
        ],
        ("Model", "Model"): [(queries.Describe, ModelView())],
    }
    return [
        Tab(*titles, answered)
        for titles, views in every_view.items()
        if (answered := [view for query, view in views if query.__name__ in model.capabilities])
    ]

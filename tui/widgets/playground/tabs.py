"""The playground's tabs for each kind of model, and the views in each."""

from dataclasses import dataclass
from typing import Any

from rich.text import Text

from tx_tui.engine.runs.queries import Introduce, ModelInfo, Query
from tx_tui.tui.widgets.playground.field import Topic
from tx_tui.tui.widgets.playground.render.palette import Palette
from tx_tui.tui.widgets.playground.views.attention import AllHeadsView, HeadView
from tx_tui.tui.widgets.playground.views.base import Side, View
from tx_tui.tui.widgets.playground.views.batch import BatchMasksView, BatchWordsView, RowChoice
from tx_tui.tui.widgets.playground.views.fill_mask import FillMaskView
from tx_tui.tui.widgets.playground.views.heads import HeadChoice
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


class OpeningView(View[ModelInfo]):
    """Stands in until the model has said what kind it is."""

    TITLE = "Playground"
    CAPTIONS = ("Question the model here",)
    COMPARES = False

    def question(self, side: Side[ModelInfo]) -> Query:
        return Introduce()

    def draw(
        self, side: Side[ModelInfo], answer: ModelInfo, width: int, height: int, palette: Palette
    ) -> list[Text]:
        return []


def _topic(prompt: str, text: str, truth: str | None = None) -> Topic:
    topic = Topic(prompt)
    topic.enter(text, truth)
    return topic


def make_tabs(model: ModelInfo, trained_here: bool) -> list[Tab]:
    masked = model.kind == "masked"
    prompt = "a sentence with [MASK]" if masked else "a sentence to translate"
    sentence = _topic(prompt, model.text, model.truth)
    word = _topic("a word, or a - b + c", model.word)
    words = _topic("several words, or one", " ".join(model.words))
    head, row = HeadChoice(), RowChoice()

    embeddings: list[View[Any]] = [NeighborsView(word), PcaView(words), VectorView(word)]
    if masked:
        embeddings.append(ContextsView(_topic("word, or word: sentence | sentence", model.word)))
    tabs = [
        Tab("Fill-mask", "Fill", [FillMaskView(sentence), SurpriseView(sentence)])
        if masked
        else Tab("Translate", "Trans", [TranslateView(sentence)]),
        Tab("Embeddings", "Embed", embeddings),
        Tab("Attention", "Attn", [HeadView(sentence, head), AllHeadsView(sentence, head)]),
    ]
    if trained_here:
        tabs.append(Tab("Batch", "Batch", [BatchWordsView(row), BatchMasksView(row)]))
    return [*tabs, Tab("Model", "Model", [ModelView()])]

"""The texts that a classifier or a tagger is shown with."""

from functools import cached_property

from tx_tui.corpora.labelled import Labelled
from tx_tui.corpora.tokenization.labelled import LabelledSplit, Spelled
from tx_tui.engine.probes.adapters import samples
from tx_tui.engine.probes.adapters.examples import DefaultInputs
from tx_tui.engine.probes.adapters.labeller import LabelledExamples, Labeller
from tx_tui.engine.runs.queries import DrawExample, Example
from tx_tui.engine.runs.queries.labels import ShowConfusion

_OPENING_TOKENS, _EXAMPLE_TOKENS = 14, 60
_SEARCHED_TEXTS = 2000


class HeldOutTexts(LabelledExamples):
    capabilities = (DrawExample, ShowConfusion)

    def __init__(self, model: Labeller, split: LabelledSplit, chosen: list[int]) -> None:
        self._model, self._split, self._chosen = model, split, chosen

    def held_out(self) -> tuple[list[Labelled], list[Spelled]]:
        split = self._split
        return [split.records[at] for at in self._chosen], list(map(split.spelled, self._chosen))

    def default_inputs(self) -> DefaultInputs:
        misfit = abs(self._split.tokens.lengths - _OPENING_TOKENS)
        example = self._shown(int(misfit.argmin()))
        return DefaultInputs(example.text, example.truth, self._words[0], self._words)

    def example(self, index: int) -> Example:
        return self._shown(self._chosen[index % len(self._chosen)])

    def sentences(self) -> list[tuple[str, str]]:
        return [(each.text, each.where) for each in self._split.records[:_SEARCHED_TEXTS]]

    @cached_property
    def _words(self) -> tuple[str, ...]:
        return samples.words_to_plot(self._model.lexicon)

    def _shown(self, index: int) -> Example:
        """Returns as much of a text as the attention views take. Tabs separate its true labels."""
        record, model = self._split.records[index], self._model
        places, most = model.located(record.text)[1], min(model.context, _EXAMPLE_TOKENS)
        text = record.text
        if len(places) > most:
            text = text[: places[most][0]]
            text = text.rpartition(" ")[0] or text
        typed = model.unlabelled(text).spans
        by_start = {start: it for (start, _), it in zip(record.spans, record.labels, strict=False)}
        labels = [by_start.get(start, "") for start, _ in typed] or record.labels
        return Example(text, "\t".join(labels))

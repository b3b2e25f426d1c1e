"""Texts to show a model with that comes without data: those that its vocabulary suits."""

from tx_tui.corpora.tokenization.words import MASK_WORD
from tx_tui.engine.backbones.hf.adapters.seq2seq import PretrainedSeq2Seq
from tx_tui.engine.probes.adapters import samples
from tx_tui.engine.probes.adapters.base import MaskedLM
from tx_tui.engine.probes.adapters.examples import DefaultInputs, Examples


class SampleTexts(Examples):
    def __init__(self, model: MaskedLM) -> None:
        self._model = model

    def default_inputs(self) -> DefaultInputs:
        for sample in samples.ENGLISH, samples.LATIN:
            if samples.has_whole(self._model.lexicon, [sample.truth or "", sample.word]):
                return sample
        words = samples.words_to_plot(self._model.lexicon)
        return DefaultInputs(" ".join([*words[:3], MASK_WORD]), None, words[0], words)

    def sentences(self) -> list[tuple[str, str]]:
        return [(text, "") for text in samples.ENGLISH_USES]


class SampleSources(Examples):
    def __init__(self, model: PretrainedSeq2Seq) -> None:
        self._model = model

    def default_inputs(self) -> DefaultInputs:
        model, words = self._model, samples.words_to_plot(self._model.lexicon)
        suited = (
            text
            for text, most_tokens in samples.SOURCES
            if all(map(model.lexicon.knows, model.words(text)))
            and len(model.encode(text)) <= most_tokens
        )
        text = next(suited, " ".join(words[:4]))
        if model.instructions:
            text = model.instructions[0] + samples.ENGLISH_SOURCE
        return DefaultInputs(text, None, words[0], words)

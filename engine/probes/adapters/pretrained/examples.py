"""Texts to show a model with that comes without data: those that its vocabulary suits."""

from collections.abc import Sequence
from functools import partial

from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.corpora.tokenization.words import MASK_WORD
from tx_tui.engine.probes.adapters import samples
from tx_tui.engine.probes.adapters.base import MaskedLM
from tx_tui.engine.probes.adapters.examples import DefaultInputs, Examples, Passage
from tx_tui.engine.probes.adapters.lexicon import Lexicon
from tx_tui.engine.probes.adapters.pretrained.seq2seq import PretrainedSeq2Seq


def _has_whole(lexicon: Lexicon, words: Sequence[str]) -> bool:
    spelled = lexicon.spell(" ".join(words))
    return all(len(word.ids) == 1 and lexicon.knows(word) for word in spelled)


def words_to_plot(lexicon: Lexicon) -> tuple[str, ...]:
    chosen = filter(partial(_has_whole, lexicon), (samples.CAPTION_WORDS, samples.NUMBER_WORDS))
    return next(chosen, None) or samples.content_words(lexicon.entries.words)


class SampleTexts(Examples):
    def __init__(self, model: MaskedLM) -> None:
        self._model = model

    def default_inputs(self) -> DefaultInputs:
        for sample in samples.ENGLISH, samples.LATIN:
            if _has_whole(self._model.lexicon, [sample.truth or "", sample.word]):
                return sample
        words = words_to_plot(self._model.lexicon)
        return DefaultInputs(" ".join([*words[:3], MASK_WORD]), None, words[0], words)

    def passages(self, word: Word, count: int) -> list[Passage]:
        return [
            Passage(words, at)
            for words in map(self._model.words, samples.ENGLISH_USES)
            for at, each in enumerate(words)
            if each.text == word.text
        ][:count]


class SampleSources(Examples):
    def __init__(self, model: PretrainedSeq2Seq) -> None:
        self._model = model

    def default_inputs(self) -> DefaultInputs:
        model, words = self._model, words_to_plot(self._model.lexicon)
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

"""One word in several sentences: the encoder gives it another vector in each."""

import torch

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.corpora.tokenization.words import join_words
from tx_tui.engine.probes.adapters.base import Context, Encoder, ids_of
from tx_tui.engine.probes.adapters.examples import Passage
from tx_tui.engine.probes.limits import MAX_MASKS, check_size, check_text
from tx_tui.engine.probes.masks.slots import window_start
from tx_tui.engine.probes.projection import project
from tx_tui.engine.runs.queries import ContextPca, Projection

_DRAWN = 12
_SHOWN_WORDS = 6  # on either side
_WINDOW = 128


@Encoder.answers(ContextPca)
def context_map(model: Encoder, query: ContextPca, context: Context) -> Projection:
    check_text(*query.sentences)
    sentences = list(map(model.clean, query.sentences))
    check_size(len(sentences), "sentences", MAX_MASKS)
    spelled = model.lexicon.spell(model.typed(query.word))
    if len(spelled) != 1:
        raise UserError("Contexts are those of one word. Type just one.")
    (word,) = spelled
    unknown = model.lexicon.unknown(spelled)
    if sentences:
        passages = [_find(model, word, each, number) for number, each in enumerate(sentences, 1)]
    elif unknown:
        return Projection([], (0.0, 0.0), unknown)
    else:
        passages = context.examples.passages(word, _DRAWN)
    by_label = {_label(passage): passage for passage in passages}
    if len(by_label) < 2:
        raise UserError(
            f"There are not two uses of “{word.text}” to compare. Give sentences that have it."
        )

    size = min(model.context, _WINDOW)
    rows, spans = [], []
    for words, at, _ in by_label.values():
        ids, first = ids_of(words), len(ids_of(words[:at]))
        start = window_start(len(ids), first, size)
        rows.append(ids[start : start + size])
        spans.append(slice(first - start, first - start + len(words[at].ids)))
    uses = [row[span].mean(dim=0) for row, span in zip(model.vectors(rows), spans, strict=True)]
    places = [passage.where for passage in by_label.values()]
    return Projection(*project(list(by_label), torch.stack(uses), query.previous), unknown, places)


def _find(model: Encoder, word: Word, sentence: str, number: int) -> Passage:
    words = model.words(sentence)
    for at, each in enumerate(words):
        if each.text.casefold() == word.text.casefold():
            return Passage(words, at)
    raise UserError(f"Sentence {number} lacks “{word.text}”. Each sentence must have the word.")


def _label(passage: Passage) -> str:
    near = passage.words[max(0, passage.at - _SHOWN_WORDS) : passage.at + _SHOWN_WORDS + 1]
    return join_words([word.text for word in near])

"""A word or a phrase in several sentences: the encoder gives it another vector in each."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import torch

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.corpora.tokenization.words import join_words
from tx_tui.engine.probes.adapters.base import Context, Encoder, ids_of
from tx_tui.engine.probes.library.search import Match, exact_matches, quote
from tx_tui.engine.probes.limits import MAX_MASKS, check_size, check_text
from tx_tui.engine.probes.masks.evidence import open_library
from tx_tui.engine.probes.masks.slots import window_start
from tx_tui.engine.probes.vectors.projection import project
from tx_tui.engine.runs.queries import ContextPca, Projection

_DRAWN = 12
_SHOWN_WORDS, _READ_WORDS = 6, 24  # on either side
_WINDOW = 128


class _Use(NamedTuple):
    words: list[Word]
    start: int
    stop: int
    where: str


@Encoder.answers(ContextPca)
def context_map(model: Encoder, query: ContextPca, context: Context) -> Projection:
    check_text(*query.sentences)
    check_size(len(query.sentences), "sentences", MAX_MASKS)
    typed = model.typed(query.word)
    phrase, unknown = model.words(typed), model.lexicon.unknown(model.lexicon.spell(typed))
    if not phrase:
        raise UserError("Type a word or a phrase.")
    uses = []
    for number, sentence in enumerate(query.sentences, 1):
        if not (use := _use(model, phrase, model.clean(sentence))):
            raise UserError(f"Sentence {number} lacks “{typed}”. Each sentence must have it.")
        uses.append(use)
    if not uses and unknown:
        return Projection([], (0.0, 0.0), unknown)
    uses = uses or list(islice(filter(None, _drawn(model, typed, phrase, context)), _DRAWN))
    by_label = {_label(use): use for use in uses}
    if len(by_label) < 2:
        raise UserError(
            f"There are not two uses of “{typed}” to compare. Give sentences that have it."
        )

    size = min(model.context, _WINDOW)
    rows, spans = [], []
    for words, start, stop, _ in by_label.values():
        ids, first = ids_of(words), len(ids_of(words[:start]))
        offset = window_start(len(ids), first, size)
        rows.append(ids[offset : offset + size])
        spans.append(slice(first - offset, min(size, len(ids_of(words[:stop])) - offset)))
    vectors = [row[span].mean(dim=0) for row, span in zip(model.vectors(rows), spans, strict=True)]
    places = [use.where for use in by_label.values()]
    return Projection(
        *project(list(by_label), torch.stack(vectors), query.previous), unknown, places
    )


def _drawn(
    model: Encoder, typed: str, phrase: Sequence[Word], context: Context
) -> Iterator[_Use | None]:
    """Yields a phrase's uses from all over the training text, or else the sample sentences."""
    if context.examples.corpus is None:
        normal = model.lexicon.normalize
        for text, where in context.examples.sentences():
            if normal(phrase[0].text).casefold() in normal(text).casefold():
                yield _use(model, phrase, text, where)
        return
    library = open_library(model.lexicon, "", context)
    if keys := library.keys(typed):
        starts = exact_matches(library, keys)
        for start in starts[:: max(1, len(starts) // _DRAWN)].tolist():
            passage, ((offset, _),) = quote(library.index, Match([start], True), _READ_WORDS)
            before = len(model.words(passage.text[:offset]))
            yield _use(model, phrase, passage.text, passage.where, before)


def _use(
    model: Encoder, phrase: Sequence[Word], text: str, where: str = "", first: int = 0
) -> _Use | None:
    """The phrase's first occurrence from word number `first` on."""
    words = model.words(text)
    wanted, read = ([word.text.casefold() for word in each] for each in (phrase, words))
    starts = (at for at in range(first, len(read)) if read[at : at + len(wanted)] == wanted)
    return next((_Use(words, at, at + len(wanted), where) for at in starts), None)


def _label(use: _Use) -> str:
    near = use.words[max(0, use.start - _SHOWN_WORDS) : use.stop + _SHOWN_WORDS]
    return join_words([word.text for word in near])

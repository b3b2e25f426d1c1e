"""The last layer's vector for a text, or for a word in it."""

from itertools import accumulate

import torch

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.labelled import Spelled
from tx_tui.engine.probes.adapters.base import Context, Encoder, finite, ids_of
from tx_tui.engine.probes.adapters.labeller import windows
from tx_tui.engine.runs.queries.labels import Embed, Embedded


@Encoder.answers(Embed)
def embed(model: Encoder, query: Embed, _: Context) -> Embedded:
    """Returns the mean of the tokens' vectors. A long text is read in windows."""
    words = model.words(model.typed(query.text))
    if not (ids := ids_of(words)):
        raise UserError("There is no text to give a vector for. Give a sentence.")
    wanted = range(len(ids))
    if query.word:
        sought = [word.text.casefold() for word in model.words(model.typed(query.word))]
        texts = [word.text.casefold() for word in words]
        places = (at for at in range(len(texts)) if texts[at : at + len(sought)] == sought)
        if (at := next(places, None)) is None or not sought:
            raise UserError(f"The text lacks “{query.word}”. Give a word that it has.")
        starts = list(accumulate((len(word.ids) for word in words), initial=0))
        wanted = range(starts[at], starts[at + len(sought)])
    parts = []
    for start, first, last, stop in windows(Spelled(ids), model.context, model.context // 8):
        if (first := max(first, wanted.start)) < (last := min(last, wanted.stop)):
            parts.append(model.vectors([ids[start:stop]])[0, first - start : last - start])
    return Embedded(finite(torch.cat(parts).float().mean(dim=0)).tolist())

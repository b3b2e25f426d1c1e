"""A text that a run was not trained on, in that run's tokens, to score it on."""

from collections import Counter
from dataclasses import replace
from itertools import chain

import numpy as np

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec, Progress
from tx_tui.corpora.tokenization.corpus import Corpus, Sequences, TextSplit
from tx_tui.corpora.tokenization.pairs import encode_pairs
from tx_tui.corpora.tokenization.places import placed_texts
from tx_tui.corpora.tokenization.running_text import whole_text
from tx_tui.corpora.tokenization.texts import text_rules, text_split
from tx_tui.corpora.tokenization.verbatim import joined

SPLIT = "data"


def with_other_text(corpus: Corpus, spec: DataSpec, progress: Progress) -> Corpus:
    """`corpus` with all of the source as its split `SPLIT`. Nothing is stored."""
    records, tokenizer = read(spec, corpus.kind, progress, verbatim=spec.verbatim), corpus.tokenizer
    if corpus.kind == "pairs":
        pairs = chain.from_iterable(records.pairs.values())
        split = encode_pairs(pairs, (tokenizer.encode, tokenizer.encode_target), Counter())
        if not split.texts:
            raise UserError(f"Every pair of {spec.source} is too long: bring one sentence a pair")
        return corpus.with_split(SPLIT, split)

    spellings, stream = whole_text(records, text_rules(spec), progress)
    words = np.frombuffer(stream.words, np.int32)
    if len(words) < 2:
        raise UserError(f"{spec.source} has too few words to score: bring a longer text")
    written = [spellings[word] for word in words.tolist()]
    if spec.verbatim:
        ids = tokenizer.encode(joined((text for text, _ in placed_texts(records)), spec.lowercase))
        text = TextSplit(Sequences.from_lengths(ids, [len(ids)]), np.zeros(1, np.int64))
    else:
        pieces = list(map(tokenizer.pieces, spellings))
        spelled = Sequences.from_lengths(list(chain(*pieces)), list(map(len, pieces)))
        text = text_split(spelled.take(words), stream)
    return corpus.with_split(SPLIT, replace(text, written=written))

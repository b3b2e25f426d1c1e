"""From a data spec to a tokenized corpus in the cache."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np

from tx_tui.corpora.common.atomic import drafting
from tx_tui.corpora.common.home import cache_errors, cache_path
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.record_types import record_type
from tx_tui.corpora.record_types.base import Source
from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.corpora.sources.reading import check_source, fingerprint, read
from tx_tui.corpora.spec import DataSpec, Kind, Progress, no_progress
from tx_tui.corpora.tokenization.corpus import Corpus, TokenizedCorpus
from tx_tui.corpora.tokenization.tokenizer import Tokenizer

OTHER_SPLIT = "data"
_MOST_UNKNOWN = 0.5


def prepare(spec: DataSpec, kind: Kind, progress: Progress = no_progress) -> Corpus:
    """Reads, splits and tokenizes, unless the cache has the result for this spec and content."""
    spec = check_source(spec, kind)
    content = fingerprint(spec, kind, progress)
    folder = cache_path("prepared", kind, content, spec)
    if folder.is_dir():
        try:
            return _load_whole(folder)
        except UserError:
            shutil.rmtree(folder, ignore_errors=True)
    tokenized = _tokenize(spec, kind, content, progress)
    progress("Saving", 0, 0)
    _store(tokenized, folder)
    return Corpus.load(folder)


def tokenize_with(
    given: Tokenizer, spec: DataSpec, kind: Kind, notes: dict[str, str], progress: Progress
) -> TokenizedCorpus:
    """Like `prepare`, but with the tokenizer of a model that exists.

    `notes` go into the summary.
    """
    spec = check_source(spec, kind)
    tokenized = _tokenize(spec, kind, fingerprint(spec, kind, progress), progress, given)
    sides = tokenized.splits["train"].token_ids
    unknown = max(float(np.mean(ids == given.special.unk)) for ids in sides)
    if unknown > _MOST_UNKNOWN:
        raise UserError(
            f"The model's vocabulary lacks {unknown:.0%} of this text: start from a model of "
            "its language, or from nothing"
        )
    if unknown:
        notes = notes | {"Unspelt": f"{unknown:.2%} of tokens are not in the model's vocabulary"}
    return tokenized.summarized(notes=tokenized.summary.notes | notes)


def with_other_text(corpus: Corpus, spec: DataSpec, progress: Progress) -> Corpus:
    """`corpus` with all of another source as its `OTHER_SPLIT`, to score on. Nothing is stored."""
    records = read(spec, corpus.kind, progress, verbatim=spec.verbatim)
    split = record_type(corpus.kind).encode(records, spec, corpus.tokenizer, progress)
    return corpus.with_split(OTHER_SPLIT, split)


def _tokenize(
    spec: DataSpec, kind: Kind, content: str, progress: Progress, given: Tokenizer | None = None
) -> TokenizedCorpus:
    source = Source(spec, content, partial(read, spec, kind, progress, verbatim=spec.verbatim))
    tokenized = record_type(kind).prepare(source, given, progress)
    if entry := CATALOG.get(spec.source):
        return tokenized.summarized(licence=entry.licence, credit=entry.credit)
    return tokenized


def _load_whole(folder: Path) -> Corpus:
    """Loads every split, so that damage is found while the corpus can still be made again."""
    corpus = Corpus.load(folder)
    for split in corpus.summary.splits:
        corpus.split(split, record_type(corpus.kind).split_class())
    return corpus


def _store(tokenized: TokenizedCorpus, folder: Path) -> None:
    with cache_errors(), drafting(folder) as draft:
        try:
            draft.mkdir(parents=True)
            tokenized.save(draft)
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # otherwise another process was first, with the same result
                raise

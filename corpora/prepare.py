"""From a data spec to a tokenized corpus in the cache."""

import hashlib
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from tx_tui.corpora.atomic import drafting, write_atomically
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.home import cache_dir
from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.corpora.sources.download import cache_errors
from tx_tui.corpora.sources.reading import check_source, fingerprint, read
from tx_tui.corpora.spec import DataSpec, Kind, Progress, no_progress
from tx_tui.corpora.tokenization.corpus import Corpus, TextSplit, Tokenized
from tx_tui.corpora.tokenization.pairs import tokenize_pairs
from tx_tui.corpora.tokenization.running_text import RunningText, running_text
from tx_tui.corpora.tokenization.texts import text_rules, tokenize_texts
from tx_tui.corpora.tokenization.tokenizer import Tokenizer
from tx_tui.corpora.tokenization.verbatim import tokenize_verbatim

# Raise this whenever the same source and spec would come out differently.
_RECIPE = 4
_MOST_UNKNOWN = 0.5


def prepare(spec: DataSpec, kind: Kind, progress: Progress = no_progress) -> Corpus:
    """Reads, splits and tokenizes, unless the cache has the result for this spec and content."""
    spec = check_source(spec, kind)
    content = fingerprint(spec, kind, progress)
    folder = cache_dir() / "prepared" / _key(kind, content, spec)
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
) -> Tokenized:
    """Split as by `prepare`, in the tokens of a model that exists. `notes` go into the summary."""
    spec = check_source(spec, kind)
    tokenized = _tokenize(spec, kind, fingerprint(spec, kind, progress), progress, given)
    train = tokenized.splits["train"]
    sides = [train.words] if isinstance(train, TextSplit) else [train.source, train.target]
    unknown = max(float(np.mean(side.ids == given.special.unk)) for side in sides)
    if unknown > _MOST_UNKNOWN:
        raise UserError(
            f"The model's vocabulary lacks {unknown:.0%} of this text: start from a model of "
            "its language, or from nothing"
        )
    if unknown:
        notes = notes | {"Unspelt": f"{unknown:.2%} of tokens are not in the model's vocabulary"}
    summary = msgspec.structs.replace(tokenized.summary, notes=tokenized.summary.notes | notes)
    return replace(tokenized, summary=summary)


def _tokenize(
    spec: DataSpec, kind: Kind, content: str, progress: Progress, given: Tokenizer | None = None
) -> Tokenized:
    if kind == "pairs":
        tokenized = tokenize_pairs(read(spec, kind, progress), spec, progress, given)
    elif spec.verbatim:
        tokenized = tokenize_verbatim(
            read(spec, kind, progress, verbatim=True), spec, progress, given
        )
    else:
        tokenized = tokenize_texts(_running_text(spec, content, progress), spec, progress, given)
    if entry := CATALOG.get(spec.source):
        terms = {"licence": entry.licence, "credit": entry.credit}
        tokenized = replace(tokenized, summary=msgspec.structs.replace(tokenized.summary, **terms))
    return tokenized


def _key(*parts: object) -> str:
    return hashlib.sha256(repr((_RECIPE, parts)).encode()).hexdigest()[:24]


def _load_whole(folder: Path) -> Corpus:
    """Damage is found now, while the corpus can be made again, and not in a run's copy."""
    corpus = Corpus.load(folder)
    for split in corpus.summary.splits:
        (corpus.texts if corpus.kind == "texts" else corpus.pairs)(split)
    return corpus


def _running_text(spec: DataSpec, content: str, progress: Progress) -> RunningText:
    """Cached by itself, as it is the slow part and every vocabulary can start from it."""
    rules = text_rules(spec)
    key = _key(content, spec.source, spec.columns, spec.encoding, rules)
    path = cache_dir() / "words" / f"{key}.msgpack"
    with suppress(OSError, ValueError):
        return msgspec.msgpack.decode(path.read_bytes(), type=RunningText)
    text = running_text(read(spec, "texts", progress), rules, progress)
    with cache_errors():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, msgspec.msgpack.encode(text))
    return text


def _store(tokenized: Tokenized, folder: Path) -> None:
    with cache_errors(), drafting(folder) as draft:
        try:
            draft.mkdir(parents=True)
            tokenized.save(draft)
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # otherwise another process was first, with the same result
                raise

"""From a source, or a run's training text, to its library."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from tx_tui.corpora.common.home import cache_path
from tx_tui.corpora.readers.files import reading
from tx_tui.corpora.records import GAP, Text
from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.corpora.sources.locations import HUB_PREFIX, local_files
from tx_tui.corpora.sources.reading import check_source, fingerprint, read
from tx_tui.corpora.spec import DataSpec, Progress
from tx_tui.corpora.supplements import BROKEN, joined
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.probes.library.index import FORMAT, Index, cached_index
from tx_tui.engine.probes.library.library import Library
from tx_tui.engine.probes.library.words import Fold, key_of

TRAINING_TEXT = "the training text"

_KEPT_OPEN = 3
_LETTERS = "".join(filter(str.isalpha, map(chr, [*range(0x500), *range(0x1E00, 0x2000)])))
_CLOSING = frozenset(".,;:?!)]·")
_OPENING = (" (", " [", ' "')
_QUOTES = {"``": ' "', "''": '"'}  # as nltk writes them

_open: dict[Path, Index] = {}
_checked: dict[str, tuple[object, str]] = {}  # a source's stamps, and its fingerprint


def source_library(source: str, fold: Fold, progress: Progress) -> Library:
    """Opens all of a source as a library, with the works that training would hold out."""
    spec = check_source(DataSpec(source=source), "texts")
    content = spec.source, _fingerprint(spec, progress)
    return _library(source, content, lambda: [*read(spec, "texts", progress).all()], fold, progress)


def training_library(corpus: Corpus, fold: Fold, progress: Progress) -> Library:
    """Opens a run's training text as a library.

    It uses the run's own copy, since the source may be gone and holds the validation text too.
    """
    return _library(TRAINING_TEXT, _digest(corpus), lambda: _training_texts(corpus), fold, progress)


def _library(
    name: str, content: object, texts: Callable[[], Sequence[Text]], fold: Fold, progress: Progress
) -> Library:
    # Models that spell every letter alike share an index.
    folder = cache_path("libraries", FORMAT, content, key_of(_LETTERS, fold))
    index = _open.pop(folder) if folder in _open else cached_index(folder, texts, fold, progress)
    _open[folder] = index
    if len(_open) > _KEPT_OPEN:
        del _open[next(iter(_open))]
    return Library(name, _open[folder], fold)


def _fingerprint(spec: DataSpec, progress: Progress) -> str:
    """Returns a source's fingerprint, without reading again the files that are untouched."""
    if spec.source in CATALOG or spec.source.startswith(HUB_PREFIX):
        return fingerprint(spec, "texts", progress)
    stamps = []
    for path in local_files(spec, "texts", progress):
        with reading(path):
            status = path.stat()
        stamps.append((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    if spec.source not in _checked or _checked[spec.source][0] != stamps:
        _checked[spec.source] = stamps, fingerprint(spec, "texts", progress)
    return _checked[spec.source][1]


@lru_cache(2)
def _digest(corpus: Corpus) -> str:
    split = corpus.texts("train")
    words = sorted(corpus.tokenizer.counts), corpus.tokenizer.spellings
    return cache_path("", split.words.ids.tobytes(), split.citations.names, split.signs, words).name


def _training_texts(corpus: Corpus) -> list[Text]:
    split = corpus.texts("train")
    tokenizer = corpus.tokenizer
    spelled = lru_cache(None)(lambda ids: tokenizer.spelled(tokenizer.word(ids)))
    ids, unknown = split.words.ids.tolist(), tokenizer.special.unk
    pieces = (tuple(ids[start:stop]) for start, stop in pairwise(split.words.offsets.tolist()))
    words = [GAP if unknown in each else spelled(each) for each in pieces]
    spaced = (_QUOTES.get(word) or " " * (word not in _CLOSING) + word for word in words)
    words = [b.lstrip() if a in _OPENING else b for a, b in pairwise(["", *spaced])]
    for gap in split.gaps.tolist():
        ends_in_it, begins_in_it = (BROKEN in split.signs.get(at, "") for at in (gap - 1, gap))
        shown = " " * (not ends_in_it) + GAP
        if begins_in_it:
            words[gap] = shown + words[gap].lstrip()
        else:
            words[gap - 1] += shown
    starts = np.union1d(split.citations.starts, [0, len(words)]).tolist()
    return [
        Text(
            "".join(words[start:stop]).strip(),
            [(0, split.citations.of(start))],
            joined((words[at], split.signs.get(at, "")) for at in range(start, stop)),
        )
        for start, stop in pairwise(starts)
    ]

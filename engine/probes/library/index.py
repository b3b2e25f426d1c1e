"""A library's index: made once from its texts, kept in the cache, and memory-mapped."""

import shutil
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count, pairwise
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import regex
from numpy.typing import NDArray

from tx_tui.corpora.common.atomic import drafting
from tx_tui.corpora.common.home import cache_errors
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.records import GAP, Text
from tx_tui.corpora.spec import Progress
from tx_tui.corpora.tokenization.words import UNSPACED
from tx_tui.engine.probes.library.kneser_ney import Counts, Grams, KneserNey
from tx_tui.engine.probes.library.letters import ORDER, LetterModel, symbol_count
from tx_tui.engine.probes.library.words import Fold, bare, key_of, words_of

FORMAT = 1  # raise it whenever the same texts would be indexed differently
BREAK = 0  # the id that stands for a gap, and between two works
MOST_FORMS = 2_000_000  # three ids must fit in one integer

_PASSAGE_CHARACTERS = 1000
_BETWEEN_WORDS = regex.compile(rf"(?<=\s)|(?={UNSPACED})|\Z")
_PLACE_IN_WORK = regex.compile(r"(?::\d+|(?:, paragraph)? \S+(?<!:\d+))$")

Ids = NDArray[np.int32]


class _Names(msgspec.Struct):
    """The strings of an index: its words by id, their spellings, its works and its alphabet."""

    words: list[str]
    """The words, sorted by bare form, so that those which begin alike have neighbouring ids."""
    spellings: dict[int, str]
    """The commonest written form of a word, where it differs."""
    works: list[str]
    alphabet: str


class Index:
    """A library's words, trigrams and passages, memory-mapped.

    A passage is a place's text, or a part of a long one. Passage 0 is empty, as is the last.
    """

    def __init__(self, folder: Path) -> None:
        def mapped(name: str) -> NDArray[Any]:
            return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

        def tables(name: str, order: int) -> list[Counts]:
            return [Counts(mapped(f"{name}{n}"), mapped(f"{name}{n}-sums")) for n in range(order)]

        names = msgspec.json.decode((folder / "names.json").read_bytes(), type=_Names)
        self.words, self.spellings, self.works = names.words, names.spellings, names.works
        self.ids = dict(zip(self.words, count()))
        self.unknown = len(self.words)
        """The id of every word that the library lacks."""
        self.text: Ids = mapped("text")
        """The id of each word in turn. A position is an index into this."""
        self.positions: Ids = mapped("positions")
        """The positions of the text, sorted by the trigram that begins at each."""
        self.counts: Ids = mapped("counts")
        self.trigrams = KneserNey(self.unknown + 1, tables("words", 3))
        letters = KneserNey(symbol_count(names.alphabet), tables("letters", ORDER))
        self.letters = LetterModel(names.alphabet, letters)
        self.passage_starts: Ids = mapped("passage_starts")
        self.passage_works: Ids = mapped("passage_works")
        self._bytes, self._byte_starts = mapped("bytes"), mapped("byte_starts")

    def occurrences(self, first: int, stop: int) -> Ids:
        """The positions of the words with ids from `first` to before `stop`."""
        grams, running = self.trigrams.tables[-1]
        low, high = running[grams.searchsorted(np.array([first, stop]) * self.trigrams.base**2)]
        return self.positions[low:high]

    def passages_at(self, positions: NDArray[np.integer]) -> NDArray[np.int64]:
        return self.passage_starts.searchsorted(positions.astype(np.int32), "right") - 1

    def passage(self, number: int) -> tuple[str, str]:
        """Returns a passage's citation and its text."""
        start, stop = self._byte_starts[number : number + 2]
        where, _, text = self._bytes[start:stop].tobytes().decode().partition("\0")
        return where, text


def trigrams_at(ids: NDArray[np.integer], starts: NDArray[np.integer], base: int) -> Grams:
    pairs = ids[starts].astype(np.int64) * base + ids[starts + 1]
    return np.asarray(pairs * base + ids[starts + 2])


def cached_index(
    folder: Path, texts: Callable[[], Sequence[Text]], fold: Fold, progress: Progress
) -> Index:
    """Opens the index in `folder`, first building it from the texts if it is not whole."""
    if folder.is_dir():
        with suppress(OSError, ValueError, EOFError):
            return Index(folder)
        shutil.rmtree(folder, ignore_errors=True)
    names, arrays = _indexed(texts(), fold, progress)
    with cache_errors(), drafting(folder) as draft:
        draft.mkdir(parents=True)
        (draft / "names.json").write_bytes(msgspec.json.encode(names))
        for name, values in arrays.items():
            np.save(draft / name, values)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # otherwise another process was first, with the same result
                raise
    return Index(folder)


def _passages(texts: Sequence[Text], progress: Progress) -> Iterator[tuple[str, str]]:
    """Yields each passage's citation and text. A word belongs to the place in which it begins."""
    done, total = 0, sum(len(text) for text, _ in texts)
    for number, (text, places) in enumerate(texts, 1):
        start = 0
        for (_, where), (end, _) in pairwise([*(places or [(0, "")]), (len(text), "")]):
            while start < end:
                cut = _BETWEEN_WORDS.search(text, min(end, start + _PASSAGE_CHARACTERS))
                stop = cut.start() if cut else len(text)
                yield where or f"text {number}", text[start:stop] + " " * (stop == len(text))
                if (done + stop) >> 17 != (done + start) >> 17:
                    progress("Indexing the library", done + stop, total)
                start = stop
        done += len(text)


def _indexed(
    texts: Sequence[Text], fold: Fold, progress: Progress
) -> tuple[_Names, dict[str, NDArray[Any]]]:
    forms: defaultdict[str, int] = defaultdict(count().__next__)
    works: defaultdict[str, int] = defaultdict(count().__next__)
    edge = [forms[GAP]] * 2
    written, content = array("i", edge), bytearray()
    starts, byte_starts, owners = [0], [0], [-1]
    for where, passage in _passages(texts, progress):
        work = works[_PLACE_IN_WORK.sub("", where)]
        if work != owners[-1]:
            written.extend(edge)
        starts.append(len(written))
        byte_starts.append(len(content))
        owners.append(work)
        written.extend(map(forms.__getitem__, words_of(passage)))
        content += f"{where}\0{passage}".encode(errors="replace")
    starts.append(len(written))
    written.extend(edge)
    if len(forms) == 1:
        raise UserError("The library has no words. Choose another source.")
    if len(forms) > MOST_FORMS:
        raise UserError(f"The library has over {MOST_FORMS:,} distinct words. Take a part of it.")

    progress("Sorting the library's words", 0, 0)
    spelled, keys = list(forms), [key_of(form, fold) for form in forms]
    words = sorted(set(keys), key=lambda word: (bare(word), word))
    ids = dict(zip(words, count()))
    form_ids = np.array([ids[key] for key in keys], np.int32)
    text, by_use = form_ids[np.asarray(written)], np.argsort(np.bincount(written), kind="stable")
    commonest = {ids[keys[form]]: spelled[form] for form in by_use.tolist()}

    progress("Counting the library's trigrams", 0, 0)
    base = len(words) + 1
    grams = trigrams_at(text, np.arange(len(text) - 2), base)
    letters = LetterModel.of(words[1:])
    arrays: dict[str, NDArray[Any]] = {
        "text": text,
        "positions": np.argsort(grams).astype(np.int32),
        "counts": np.bincount(text[text != BREAK], minlength=base).astype(np.int32),
        "passage_starts": np.array(starts, np.int32),
        "passage_works": np.array([*owners, -1], np.int32),
        "bytes": np.frombuffer(content, np.uint8),
        "byte_starts": np.array([*byte_starts, len(content), len(content)]),
    }
    for name, model in ("words", KneserNey.of(grams, base, 3)), ("letters", letters.grams):
        for n, table in enumerate(model.tables):
            arrays |= {f"{name}{n}": table.grams, f"{name}{n}-sums": table.running.astype(np.int32)}
    spellings = {id: form for id, form in commonest.items() if form != words[id]}
    return _Names(words, spellings, list(works), letters.alphabet), arrays

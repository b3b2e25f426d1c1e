"""A library's index: made once from its texts, kept in the cache, and memory-mapped."""

import shutil
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import compress, count, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import regex
from numpy.typing import NDArray

from tx_tui.corpora.common.atomic import drafting
from tx_tui.corpora.common.home import cache_errors
from tx_tui.corpora.common.scripts import UNSPACED
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.records import GAP, Text
from tx_tui.corpora.spec import Progress
from tx_tui.corpora.supplements import cut, is_attested
from tx_tui.engine.probes.library.kneser_ney import Counts, Grams, KneserNey
from tx_tui.engine.probes.library.letters import ORDER, LetterModel, symbol_count
from tx_tui.engine.probes.library.words import Fold, bare, key_of, words_of

FORMAT = 3  # raise it whenever the same texts would be indexed differently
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


class Passage(NamedTuple):
    where: str
    signs: str
    text: str


class Index:
    """A library's words, trigrams and passages, memory-mapped.

    A passage is a place's text, or a part of a long one. Passage 0 is empty, as is the last.
    The counts and the two models know only the attested words.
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
        self.attested: Ids = mapped("attested")
        """The same, with `BREAK` for each word that is broken, or has a letter supplied."""
        self.positions: Ids = mapped("positions")
        """The positions of the text, sorted by the trigram that begins at each."""
        (self.text_trigrams,) = tables("text", 1)
        """Those trigrams. Their running sums are indices into `positions`."""
        self.counts: Ids = mapped("counts")
        self.trigrams = KneserNey(self.unknown + 1, tables("words", 3))
        letters = KneserNey(symbol_count(names.alphabet), tables("letters", ORDER))
        self.letters = LetterModel(names.alphabet, letters)
        self.passage_starts: Ids = mapped("passage_starts")
        self.passage_works: Ids = mapped("passage_works")
        self._bytes, self._byte_starts = mapped("bytes"), mapped("byte_starts")

    def occurrences(self, first: int, stop: int) -> Ids:
        """The positions of the words with ids from `first` to before `stop`."""
        grams, running = self.text_trigrams
        low, high = running[grams.searchsorted(np.array([first, stop]) * self.trigrams.base**2)]
        return self.positions[low:high]

    def passages_at(self, positions: NDArray[np.integer]) -> NDArray[np.int64]:
        return self.passage_starts.searchsorted(positions.astype(np.int32), "right") - 1

    def passage(self, number: int) -> Passage:
        start, stop = self._byte_starts[number : number + 2]
        stored = self._bytes[start:stop].tobytes().decode() or "\0\0"
        return Passage(*stored.split("\0", 2))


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


def _passages(texts: Sequence[Text], progress: Progress) -> Iterator[Passage]:
    done, total = 0, sum(len(each.text) + 1 for each in texts)
    for number, text in enumerate(texts, 1):
        parts = list(_placed_parts(text))
        signs = cut(text.signs, (part for _, part in parts))
        for (where, part), own in zip(parts, signs, strict=True):
            yield Passage(where or f"text {number}", own, part)
            if (done + len(part)) >> 17 != done >> 17:
                progress("Indexing the library", done + len(part), total)
            done += len(part)


def _placed_parts(whole: Text) -> Iterator[tuple[str, str]]:
    """Yields each passage's citation and text. A word belongs to the place in which it begins."""
    start, text = 0, whole.text
    for (_, where), (end, _) in pairwise([*(whole.places or [(0, "")]), (len(text), "")]):
        while start < end:
            between = _BETWEEN_WORDS.search(text, min(end, start + _PASSAGE_CHARACTERS))
            stop = between.start() if between else len(text)
            yield where, text[start:stop] + " " * (stop == len(text))
            start = stop


def _indexed(
    texts: Sequence[Text], fold: Fold, progress: Progress
) -> tuple[_Names, dict[str, NDArray[Any]]]:
    forms: defaultdict[str, int] = defaultdict(count().__next__)
    works: defaultdict[str, int] = defaultdict(count().__next__)
    edge = [forms[GAP]] * 2
    written, unattested, content = array("i", edge), array("i"), bytearray()
    starts, byte_starts, owners = [0], [0], [-1]
    for where, signs, passage in _passages(texts, progress):
        work = works[_PLACE_IN_WORK.sub("", where)]
        if work != owners[-1]:
            written.extend(edge)
        starts.append(len(written))
        byte_starts.append(len(content))
        owners.append(work)
        own = words_of(passage)
        if not is_attested(signs):
            numbered = enumerate(cut(signs, own), len(written))
            unattested.extend(at for at, each in numbered if not is_attested(each))
        written.extend(map(forms.__getitem__, own))
        content += "\0".join([where.replace("\0", ""), signs, passage]).encode(errors="replace")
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
    base, attested = len(words) + 1, text.copy()
    attested[np.asarray(unattested)] = BREAK
    counts = np.bincount(attested[attested != BREAK], minlength=base).astype(np.int32)
    if not counts.any():
        raise UserError("The library has only restored or broken words. Choose another source.")
    letters = LetterModel.of(list(compress(words, counts)))
    trigrams = KneserNey.of(trigrams_at(attested, np.arange(len(text) - 2), base), base, 3)
    grams = trigrams_at(text, np.arange(len(text) - 2), base)
    arrays: dict[str, NDArray[Any]] = {
        "text": text,
        "attested": attested,
        "positions": np.argsort(grams).astype(np.int32),
        "counts": counts,
        "passage_starts": np.array(starts, np.int32),
        "passage_works": np.array([*owners, -1], np.int32),
        "bytes": np.frombuffer(content, np.uint8),
        "byte_starts": np.array([*byte_starts, len(content), len(content)]),
    }
    tables = {"text": [Counts.of(grams)], "words": trigrams.tables, "letters": letters.grams.tables}
    for name, own_tables in tables.items():
        for n, table in enumerate(own_tables):
            arrays |= {f"{name}{n}": table.grams, f"{name}{n}-sums": table.running.astype(np.int32)}
    spellings = {id: form for id, form in commonest.items() if form != words[id]}
    return _Names(words, spellings, list(works), letters.alphabet), arrays

"""Texts as one stream of words per split: all that comes before a vocabulary is chosen."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import count, pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MIN_WORDS
from tx_tui.corpora.records import Records, Text
from tx_tui.corpora.spec import Progress
from tx_tui.corpora.splits import REPEATED_WORDS, SHARED_WORDS, TOO_REPETITIVE, hold_out, unrepeated
from tx_tui.corpora.supplements import cut
from tx_tui.corpora.tokenization.tokenizer import Rules, Tokenizer
from tx_tui.corpora.tokenization.word_stream.places import GaplessText, placed_parts, size
from tx_tui.corpora.tokenization.word_stream.spellings import usual_spellings
from tx_tui.corpora.tokenization.words import split_stretches

_PASSAGE_WORDS = 256  # held out together, so that a masked word has its context
_MOST_HELD_OUT_WORDS = 50_000
_WORDS_A_REPORT = 10_000


class Stream(msgspec.Struct):
    """A split's words with their documents, gaps and places. The arrays are stored as bytes."""

    words: bytes  # int32: indices into the spellings
    document_starts: bytes  # int64: indices into the words, as are the next two
    gaps: bytes
    place_starts: bytes
    places: list[str]
    signs: dict[int, str]  # of the words that have an editor's letters


class Spellings(msgspec.Struct):
    """The distinct words."""

    texts: list[str]
    ids: list[tuple[int, ...]]  # empty unless a tokenizer has read the text


class RunningText(msgspec.Struct):
    spellings: Spellings
    splits: dict[str, Stream]
    focus_start: int
    first_records: list[str]
    dropped: dict[str, int]
    notes: dict[str, str]
    usual_spellings: dict[str, str]


@dataclass(frozen=True)
class _Spans:
    """A table of spans. A span is words of one text and one place, with no gap among them."""

    documents: NDArray[np.int32]
    gaps_before: NDArray[np.int32]
    citations: list[str]


@dataclass(frozen=True)
class _Words:
    words: NDArray[np.int32]
    spans: NDArray[np.int32]  # for each word, its row of the table
    table: _Spans
    signs: dict[int, str] = field(default_factory=dict)

    @property
    def documents(self) -> NDArray[np.int32]:
        return self.table.documents[self.spans]

    def __getitem__(self, chosen: NDArray[np.bool_]) -> "_Words":
        kept = [at for at in self.signs if chosen[at]]
        numbers = np.flatnonzero(chosen).searchsorted(kept).tolist() if kept else []
        signs = {number: self.signs[at] for number, at in zip(numbers, kept, strict=True)}
        return _Words(self.words[chosen], self.spans[chosen], self.table, signs)

    def positions(self, sizes: Iterable[int]) -> NDArray[np.int64]:
        """Where each word begins, on a scale that doesn't depend on how words were found.

        It rises through the text: by the parts between gaps, then by the `size` of what precedes.
        """
        parts = (self.table.documents + self.table.gaps_before)[self.spans].astype(np.int64)
        own = np.fromiter(sizes, np.int64)[self.words]
        starts = np.cumsum(own) - own
        firsts = np.maximum.accumulate(np.where(np.diff(parts, prepend=-1) > 0, starts, 0))
        return np.asarray((parts << 32) + starts - firsts)

    def stream(self) -> Stream:
        starts = np.flatnonzero(np.diff(self.spans, prepend=np.int32(-1)))
        spans = self.spans[starts]
        documents = starts[np.diff(self.table.documents[spans], prepend=-1) > 0]
        gaps = starts[1:][np.diff(self.table.gaps_before[spans]) > 0]
        places = [self.table.citations[span] for span in spans.tolist()]
        indices = self.words.tobytes(), documents.tobytes(), gaps.tobytes(), starts.tobytes()
        return Stream(*indices, places, self.signs)


def running_text(
    records: Records[Text],
    preview: list[str],
    rules: Rules,
    progress: Progress,
    tokenizer: Tokenizer | None = None,
) -> RunningText:
    """Splits records into words and holds some out. The words are nltk's, or `tokenizer`'s."""
    spellings, splits = _split_into_words(records.splits, rules, progress)
    whole = splits["train"]
    if len(whole.words) < MIN_WORDS:
        raise UserError(f"The text has only {len(whole.words)} words: bring at least {MIN_WORDS}")
    validates = np.zeros(len(whole.words), bool)
    if "val" not in splits:
        progress("Choosing validation text", 0, 0)
        validates = _seeded(whole) if records.focus is None else _last_tenth(whole, records.focus)
    others = [split.words for name, split in splits.items() if name != "train"]
    held_out, trains = np.concatenate([whole.words[validates], *others]), ~validates
    trains[~validates] = unrepeated(whole.words[trains], held_out, spellings.texts, progress)
    if trains.sum() < MIN_WORDS // 2 or not ("val" in splits or validates.any()):
        raise UserError(TOO_REPETITIVE)
    dropped = records.dropped.copy()
    dropped[REPEATED_WORDS] = int(np.sum(~trains & ~validates))

    if tokenizer:  # each of its words goes where the word of nltk's goes in which it begins
        ours = whole.positions(map(len, spellings.texts))
        spellings, splits = _split_into_words(records.splits, rules, progress, tokenizer)
        theirs = splits["train"].positions(size(text, rules) for text in spellings.texts)
        within = (np.searchsorted(ours, theirs, "right") - 1).clip(0)
        trains, validates = trains[within], validates[within]
    whole = splits.pop("train")
    if validates.any():
        splits = {"val": whole[validates], **splits}
    splits = {"train": whole[trains], **splits}
    if "val" not in splits or not trains.any():
        raise UserError("The model's tokenizer finds no words in this text: start from another")
    return RunningText(
        spellings,
        {name: split.stream() for name, split in splits.items()},
        int(np.searchsorted(splits["train"].documents, records.focus or 0)),
        preview,
        dict(+dropped),
        records.notes,
        {} if tokenizer else usual_spellings((t.text for t in records.splits["train"]), rules),
    )


def whole_text(
    records: Records[Text], rules: Rules, progress: Progress, tokenizer: Tokenizer | None = None
) -> tuple[Spellings, Stream]:
    """All the words of a source, with nothing held out."""
    texts = {"train": list(records.all())}
    spellings, splits = _split_into_words(texts, rules, progress, tokenizer)
    return spellings, splits["train"].stream()


def _split_into_words(
    texts: Mapping[str, list[Text]],
    rules: Rules,
    progress: Progress,
    tokenizer: Tokenizer | None = None,
) -> tuple[Spellings, dict[str, _Words]]:
    index: defaultdict[str, int] = defaultdict(count().__next__)
    spelled: defaultdict[tuple[str, tuple[int, ...]], int] = defaultdict(count().__next__)
    size_of = cache(partial(size, rules=rules))

    def stretches(part: GaplessText) -> Iterator[Iterable[int]]:
        if tokenizer:
            for read in tokenizer.read(part.text):
                part.count(size_of(word.text) for word in read)
                yield (spelled[word.text, tuple(word.ids)] for word in read)
        else:
            for found in split_stretches(rules.folded(part.text), rules.lowercase):
                part.count(map(len, found))
                yield map(index.__getitem__, found)

    done, total = 0, sum(len(each.text) for split in texts.values() for each in split)
    splits = {}
    for name, split in texts.items():
        words, next_report, gaps = array("i"), 0, 0
        starts, documents, gaps_before, citations = array("q"), array("i"), array("i"), []
        for number, (text, places, _) in enumerate(split):
            for at, part in enumerate(placed_parts(text, places, rules)):
                gaps += at > 0
                first = len(words)
                for stretch in stretches(part):
                    if len(words) >= next_report:
                        progress("Splitting words", done, total)
                        next_report = len(words) + _WORDS_A_REPORT
                    words.extend(stretch)
                for start, citation in part.places:
                    starts.append(first + start)
                    documents.append(number)
                    gaps_before.append(gaps)
                    citations.append(citation)
            done += len(text)
        if words or name == "train":
            lengths = np.diff(starts, append=len(words)).astype(np.int64)
            spans = np.repeat(np.arange(len(starts), dtype=np.int32), lengths)
            table = _Spans(np.asarray(documents), np.asarray(gaps_before), citations)
            splits[name] = _Words(np.asarray(words, np.int32), spans, table)
    written = list(index) or [text for text, _ in spelled]
    for name, found in splits.items():
        found.signs.update(_signs(found, texts[name], written))
    return Spellings(written, [ids for _, ids in spelled]), splits


def _signs(found: _Words, texts: list[Text], spellings: list[str]) -> Iterator[tuple[int, str]]:
    """Yields the number and the signs of each word that has an editor's letters."""
    signed = [number for number, text in enumerate(texts) if text.signs]
    bounds = found.documents.searchsorted(np.add.outer(signed, [0, 1])).tolist() if signed else []
    for number, (first, stop) in zip(signed, bounds, strict=True):
        words = map(spellings.__getitem__, found.words[first:stop].tolist())
        yield from (each for each in enumerate(cut(texts[number].signs, words), first) if each[1])


def _last_tenth(text: _Words, first_document: int) -> NDArray[np.bool_]:
    start = int(np.searchsorted(text.documents, first_document))
    return np.arange(len(text.words)) >= start + int(0.9 * (len(text.words) - start))


def _seeded(text: _Words) -> NDArray[np.bool_]:
    total = len(text.words)
    block = min(_PASSAGE_WORDS, total // 50)
    longest = min(_PASSAGE_WORDS, max(total // 20, 2 * SHARED_WORDS))
    bounds = [0, *(np.flatnonzero(np.diff(text.documents)) + 1).tolist(), total]
    cuts = [cut for start, end in pairwise(bounds) for cut in range(start, end, longest)] + [total]
    passages = [text.words[start:end].tobytes() for start, end in pairwise(cuts)]
    sizes = np.diff(cuts)
    return np.repeat(hold_out(passages, sizes.tolist(), block, _MOST_HELD_OUT_WORDS), sizes)

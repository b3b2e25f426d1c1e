"""From running text to the ids that a masked language model trains on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.records import Records, Text
from tx_tui.corpora.spec import DataSpec, Progress
from tx_tui.corpora.summary import SplitSize, Summary
from tx_tui.corpora.tokenization import vocabulary
from tx_tui.corpora.tokenization.corpus import Citations, Sequences, TextSplit, TokenizedCorpus
from tx_tui.corpora.tokenization.tokenizer import Rules, Tokenizer
from tx_tui.corpora.tokenization.verbatim import joined
from tx_tui.corpora.tokenization.word_stream.running_text import RunningText, Stream, whole_text

_BATCH = 10_000


def text_rules(spec: DataSpec, given: Tokenizer | None = None) -> Rules:
    """Returns the rules for running text.

    A `given` tokenizer keeps its own way of reading Greek.
    """
    return Rules(
        kind="texts",
        splitter="nltk",
        lowercase=spec.lowercase,
        fold_spelling=spec.fold_spelling,
        one_greek=given.one_greek if given else True,
        fold_accents=spec.fold_accents,
    )


def text_split(words: Sequences, stream: Stream, focus_start: int = 0) -> TextSplit:
    documents, gaps, place_starts = (
        np.frombuffer(indices, np.int64)
        for indices in (stream.document_starts, stream.gaps, stream.place_starts)
    )
    citations = Citations(place_starts, stream.places)
    return TextSplit(words, documents, focus_start, gaps, citations, stream.signs)


def tokenize_texts(
    text: RunningText, spec: DataSpec, progress: Progress, given: Tokenizer | None = None
) -> TokenizedCorpus:
    """Tokenizes running text with a new vocabulary, or with a `given` one as it is."""
    spellings = text.spellings.texts
    words = {name: np.frombuffer(split.words, np.int32) for name, split in text.splits.items()}
    seen = np.bincount(words["train"], minlength=len(spellings))
    counts: Counter[str] = Counter()
    for word, times in zip(spellings, seen.tolist(), strict=True):
        if times:
            counts[word] += times

    progress("Learning the vocabulary", 0, 0)
    rules = text_rules(spec, given)
    sample = words["train"][:: len(words["train"]) // vocabulary.SAMPLE_WORDS + 1]
    lines = (
        " ".join(spellings[word] for word in sample[start : start + _BATCH].tolist())
        for start in range(0, len(sample), _BATCH)
    )
    draft = given or vocabulary.learn(spec, rules, counts, lines)

    pieces: list[Sequence[int]] = list(text.spellings.ids)
    for start in range(len(pieces), len(spellings), _BATCH):
        progress("Tokenizing", start, len(spellings))
        pieces += map(draft.pieces, spellings[start : start + _BATCH])
    spelled = _sequences(pieces)
    frequency = np.bincount(spelled.ids, np.repeat(seen, spelled.lengths), minlength=draft.size)
    # A model that spells may need any piece. Another is only asked for the last of a word.
    is_target = np.full(draft.size, draft.marks_ends)
    is_target[spelled.ids[spelled.offsets[1:] - 1][seen > 0]] = True
    if given:
        tokenizer = given.extended(counts, is_target)
    else:
        tokenizer, new_ids = vocabulary.rank(draft, rules, frequency, is_target)
        spelled = Sequences(new_ids[spelled.ids], spelled.offsets)
    if tokenizer.splits_with_nltk:
        tokenizer.spellings = _spellings(text, counts, given)

    splits = {}
    for name, split in text.splits.items():
        progress("Tokenizing", 0, 0)
        focus_start = text.focus_start if name == "train" else 0
        splits[name] = text_split(spelled.take(words[name]), split, focus_start)

    train = splits["train"]
    lengths = np.diff(train.words.offsets[np.append(train.document_starts, len(train.words))])
    summary = Summary(
        kind="texts",
        first_records=text.first_records,
        splits={
            name: SplitSize(len(split.document_starts), len(split.words.ids))
            for name, split in splits.items()
        },
        median_length=int(np.median(lengths)),
        max_length=int(lengths.max()),
        vocabulary_size=tokenizer.size,
        unknown_words=float(
            np.mean(np.array([word not in counts for word in spellings])[words["val"]])
        ),
        dropped=text.dropped,
        notes=text.notes,
    )
    return TokenizedCorpus(tokenizer, summary, splits, text.focus_start)


def _spellings(
    text: RunningText, counts: Mapping[str, int], given: Tokenizer | None
) -> dict[str, str]:
    """Returns the usual spellings of the training text's words, and of those that `given` knew."""
    spellings = {word: each for word, each in text.usual_spellings.items() if word in counts}
    if given:
        spellings |= {
            word: given.spelled(word, cased=True) for word in given.counts if word not in counts
        }
    return {word: spelling for word, spelling in spellings.items() if spelling != word}


def encode_texts(
    records: Records[Text], spec: DataSpec, tokenizer: Tokenizer, progress: Progress
) -> TextSplit:
    """Encodes all of a text, keeping its words as written for scores counted by the word."""
    reader = None if spec.verbatim else tokenizer
    spellings, stream = whole_text(records, text_rules(spec, tokenizer), progress, reader)
    words = np.frombuffer(stream.words, np.int32)
    if len(words) < 2:
        raise UserError(f"{spec.source} has too few words to score: bring a longer text")
    if spec.verbatim:
        ids = tokenizer.encode(joined(records.all(), spec.lowercase))
        text = TextSplit(_sequences([ids]), np.zeros(1, np.int64))
    else:
        text = text_split(_sequences(spellings.ids).take(words), stream)
    return replace(text, written=[spellings.texts[word] for word in words.tolist()])


def _sequences(rows: Sequence[Sequence[int]]) -> Sequences:
    return Sequences.from_lengths(list(chain.from_iterable(rows)), list(map(len, rows)))

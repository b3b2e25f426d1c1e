"""From running text to the ids that a masked language model trains on."""

from itertools import chain

import numpy as np

from tx_tui.corpora.spec import DataSpec, Progress
from tx_tui.corpora.summary import SplitSize, Summary
from tx_tui.corpora.tokenization import vocabulary
from tx_tui.corpora.tokenization.corpus import Citations, Sequences, TextSplit, Tokenized
from tx_tui.corpora.tokenization.running_text import RunningText, Stream
from tx_tui.corpora.tokenization.tokenizer import Rules, Tokenizer

_BATCH = 10_000


def text_rules(spec: DataSpec) -> Rules:
    return Rules(
        kind="texts", splitter="nltk", lowercase=spec.lowercase, fold_spelling=spec.fold_spelling
    )


def text_split(words: Sequences, stream: Stream, focus_start: int = 0) -> TextSplit:
    documents, gaps, place_starts = (
        np.frombuffer(indices, np.int64)
        for indices in (stream.document_starts, stream.gaps, stream.place_starts)
    )
    return TextSplit(words, documents, focus_start, gaps, Citations(place_starts, stream.places))


def tokenize_texts(
    text: RunningText, spec: DataSpec, progress: Progress, given: Tokenizer | None = None
) -> Tokenized:
    """A `given` vocabulary is kept as it is."""
    words = {name: np.frombuffer(split.words, np.int32) for name, split in text.splits.items()}
    seen = np.bincount(words["train"], minlength=len(text.spellings))
    counts = {word: n for word, n in zip(text.spellings, seen.tolist(), strict=True) if n}

    progress("Learning the vocabulary", 0, 0)
    rules = text_rules(spec)
    sample = words["train"][:: len(words["train"]) // vocabulary.SAMPLE_WORDS + 1]
    lines = (
        " ".join(text.spellings[word] for word in sample[start : start + _BATCH].tolist())
        for start in range(0, len(sample), _BATCH)
    )
    draft = given or vocabulary.learn(spec, rules, counts, lines)

    pieces: list[list[int]] = []
    for start in range(0, len(text.spellings), _BATCH):
        progress("Tokenizing", start, len(text.spellings))
        pieces += map(draft.pieces, text.spellings[start : start + _BATCH])
    spelled = Sequences.from_lengths(list(chain.from_iterable(pieces)), list(map(len, pieces)))
    frequency = np.bincount(spelled.ids, np.repeat(seen, spelled.lengths), minlength=draft.size)
    # A model that spells may need any piece. Another is only asked for the last of a word.
    is_target = np.full(draft.size, draft.marks_ends)
    is_target[spelled.ids[spelled.offsets[1:] - 1][seen > 0]] = True
    if given:
        tokenizer = given.extended(counts, is_target)
    else:
        tokenizer, new_ids = vocabulary.rank(draft, rules, frequency, is_target)
        spelled = Sequences(new_ids[spelled.ids], spelled.offsets)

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
        unknown_words=float(np.mean(seen[words["val"]] == 0)),
        dropped=text.dropped,
        notes=text.notes,
    )
    return Tokenized(tokenizer, summary, splits)

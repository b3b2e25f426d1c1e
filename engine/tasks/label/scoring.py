"""Accuracy, macro F1, and the F1 of whole spans as the CoNLL shared tasks counted it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tx_tui.corpora.labelled import OUTSIDE, is_iob

Rows = Sequence[Sequence[str]]


def label_scores(truths: Rows, guesses: Rows, marks_spans: bool) -> dict[str, float]:
    """Scores the guessed labels of each text. A word whose true label is empty is left out."""
    rows = [
        [(truth, guess) for truth, guess in zip(*row, strict=True) if truth]
        for row in zip(truths, guesses, strict=True)
    ]
    pairs = [pair for row in rows for pair in row]
    hits = Counter(truth for truth, guess in pairs if truth == guess)
    uses = Counter(label for pair in pairs for label in pair)
    macro = sum(2 * hits[label] / count for label, count in uses.items()) / len(uses)
    scores = {"accuracy": hits.total() / len(pairs), "f1": macro}
    if not (marks_spans and is_iob(uses.keys() | {"B"})):
        return scores
    true, guessed = (
        {(at, *span) for at, row in enumerate(rows) for span in spans([it[side] for it in row])}
        for side in (0, 1)
    )
    whole = 2 * len(true & guessed) / max(1, len(true) + len(guessed))
    return scores | {"f1": whole, "macro_f1": macro}


def spans(tags: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """Yields each span's kind, start and stop. An `I-` that continues nothing begins a span."""
    kind, start = None, 0
    for at, tag in enumerate([*tags, OUTSIDE]):
        mark, own = tag[0], tag[2:]
        if kind is not None and (mark in "OBSU" or own != kind):
            yield kind, start, at
            kind = None
        if kind is None and mark != OUTSIDE:
            kind, start = own, at
        if mark in "ESLU":
            yield own, start, at + 1
            kind = None

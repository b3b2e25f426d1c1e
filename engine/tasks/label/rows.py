"""Labelled texts as the rows that a model trains on."""

from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from tx_tui.corpora.tokenization.corpus import Sequences
from tx_tui.corpora.tokenization.labelled import LabelledSplit
from tx_tui.corpora.tokenization.tokenizer import ForeignTokenizer, Tokenizer
from tx_tui.engine.backbones.base import Ids
from tx_tui.engine.models.output import IGNORED
from tx_tui.engine.probes.adapters.labeller import windows


@dataclass(frozen=True)
class LabelledRows:
    ids: Sequences
    targets: Sequences
    """One label a row for a classifier.

    For a tagger one a token: `IGNORED` unless it starts a word.
    """

    @classmethod
    def of(cls, split: LabelledSplit, labels: list[str], context: int) -> Self:
        """Makes a split's rows. A long text gives a row for each of its windows."""
        index = {label: at for at, label in enumerate(labels)}
        rows, targets = [], []
        for at, record in enumerate(split.records):
            text, own = split.spelled(at), [index.get(label, IGNORED) for label in record.labels]
            tags = np.full(len(text.ids), IGNORED, np.int32)
            for (start, _), label in zip(text.words, own, strict=False):
                tags[start] = label
            for start, _, _, stop in windows(text, context):
                wanted = tags[start:stop] if record.spans else np.array(own, np.int32)
                if (wanted != IGNORED).any():
                    rows.append(split.tokens[at][start:stop])
                    targets.append(wanted)
        ids, answers = (
            Sequences.from_lengths(np.concatenate(each), list(map(len, each)))
            for each in (rows, targets)
        )
        return cls(ids, answers)

    @property
    def rows(self) -> int:
        return len(self.ids)

    @property
    def tokens(self) -> int:
        return len(self.ids.ids)

    @property
    def predictions(self) -> int:
        return int((self.targets.ids != IGNORED).sum())

    def take(self, rows: Ids) -> Self:
        return type(self)(self.ids.take(rows), self.targets.take(rows))

    def with_cuts(self, chosen: NDArray[np.bool_], halves: Ids, context: int, tags: bool) -> Self:
        """Cuts the chosen tokens in two, as BPE-dropout does (Provilkov et al. 2020).

        The model then learns from known words how to read unknown ones. No row outgrows `context`.
        """
        ids, offsets, lengths = self.ids.ids, self.ids.offsets, self.ids.lengths
        cut = chosen & (halves[ids, 0] >= 0)
        so_far = np.concatenate([[0], cut.cumsum()])
        cut &= so_far[1:] <= np.repeat(so_far[offsets[:-1]] + context - lengths, lengths)
        starts = np.concatenate([[0], (1 + cut).cumsum()])
        firsts, longer = starts[:-1][cut], np.repeat(ids, 1 + cut)
        longer[firsts], longer[firsts + 1] = halves[ids[cut]].T
        if not tags:
            return type(self)(Sequences(longer, starts[offsets]), self.targets)
        targets = np.repeat(self.targets.ids, 1 + cut)
        targets[firsts + 1] = IGNORED
        return type(self)(*(Sequences(each, starts[offsets]) for each in (longer, targets)))


def token_halves(tokenizer: Tokenizer) -> Ids:
    """Returns [tokens, 2]: the two that BPE merged into each token, or -1."""
    halves = np.full((tokenizer.size, 2), -1)
    if not isinstance(tokenizer, ForeignTokenizer):
        model = msgspec.json.decode(tokenizer.backend.to_str())["model"]
        ids = model["vocab"]
        for first, second in reversed(model.get("merges", [])):
            halves[ids[first + second]] = ids[first], ids[second]
    return halves


def padded(rows: Sequences, width: int, padding: int) -> Ids:
    table = np.full((len(rows), width), padding, np.int64)
    table[np.arange(width) < rows.lengths[:, None]] = rows.ids
    return table

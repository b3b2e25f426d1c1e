"""Labelled texts as the rows that a model trains on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tx_tui.corpora.tokenization.corpus import Sequences
from tx_tui.corpora.tokenization.labelled import LabelledSplit
from tx_tui.engine.backbones.base import Ids
from tx_tui.engine.models.output import IGNORED
from tx_tui.engine.probes.adapters.labeller import windows


@dataclass(frozen=True)
class LabelledRows:
    ids: Sequences
    targets: Sequences
    """A classifier's row has one. A tagger's has one an id: `IGNORED`, but at a word's first."""

    @classmethod
    def of(cls, split: LabelledSplit, labels: list[str], context: int) -> Self:
        """A long text gives a row for each of its windows."""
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


def padded(rows: Sequences, width: int, padding: int) -> Ids:
    table = np.full((len(rows), width), padding, np.int64)
    table[np.arange(width) < rows.lengths[:, None]] = rows.ids
    return table

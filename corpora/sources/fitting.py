"""Which type of record a source was meant to hold, when nobody has said."""

from tx_tui.corpora.record_types import record_type
from tx_tui.corpora.record_types.base import Fit
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec, Kind, Progress, no_progress


def fit_of(source: str, kind: Kind, progress: Progress = no_progress) -> Fit:
    """Judges a source as one type of record, or raises the `UserError` that training would."""
    return record_type(kind).fit(read(DataSpec(source=source), kind, progress))

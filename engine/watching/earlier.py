"""What a script's earlier attempts logged, and where a new attempt takes over from them."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from tx_tui.engine.logs.roles import is_held_out, is_loss
from tx_tui.engine.runs.events import Mark, Metrics, Rewind, decode_lines

_CHUNK_BYTES = 1 << 20
_is_held_out = lru_cache(maxsize=1 << 14)(is_held_out)


class EarlierAttempts:
    """Reads a run's events as they are when an attempt starts."""

    def __init__(self, events_path: Path) -> None:
        self.exist = False
        self.seconds = 0.0
        """How long they worked, in all."""
        self.step = 0
        """The last step that they reached."""
        self._held_out: dict[int, dict[str, float]] = {}
        self._first_step: int | None = None
        self.bytes = 0
        """How much of the file is theirs."""
        with suppress(OSError), events_path.open("rb") as file:
            self.bytes = events_path.stat().st_size
            while file.tell() < self.bytes and (lines := file.readlines(_CHUNK_BYTES)):
                for event in decode_lines(b"".join(lines)):
                    self._read(event)

    def validations(self, last_step: int) -> list[Metrics]:
        """Returns the held-out scores up to a step, from which the best is found again."""
        kept = sorted(step for step in self._held_out if step <= last_step)
        return [Metrics(step, 0, 0, self._held_out[step]) for step in kept]

    def is_restart(self, row: Metrics) -> bool:
        """Whether training goes on from this row of the new attempt.

        Before it loads its checkpoint, a script may log its size or a validation at step 0. So
        the first step counts only if it has a training loss, and otherwise the second one does.
        """
        if self._first_step is None:
            self._first_step = row.step
        has_trained = any(map(is_loss, row.values)) and not any(map(_is_held_out, row.values))
        return row.step != self._first_step or (has_trained and row.step > 0)

    def start_over(self) -> None:
        """Forgets the new attempt's first step, as that attempt has taken back its rows."""
        self._first_step = None

    def _read(self, event: object) -> None:
        if type(event) is Metrics:
            self.seconds = max(self.seconds, event.time)
            if any(map(_is_held_out, event.values)):
                self._held_out.setdefault(event.step, {}).update(event.values)
        elif type(event) is Rewind:
            self._held_out = {at: each for at, each in self._held_out.items() if at <= event.step}
        elif type(event) is Mark and event.kind == "restarted":
            self.exist, self.step = True, event.step

"""What a script has logged and we have yet to write. Nothing here waits for a GPU."""

from collections import defaultdict, deque
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tx_tui.corpora.printable import printable
from tx_tui.engine.runs.events import Metrics

_Place = tuple[dict[str, float], str]  # a row's values, and a name among them


class _Copy(NamedTuple):
    """Tensors on their way to the CPU."""

    places: list[_Place]
    numbers: Tensor
    arrived: torch.cuda.Event | None


class PendingRows:
    def __init__(self) -> None:
        self.refused: set[str] = set()
        """Names whose values were not single numbers."""
        self._rows: list[Metrics] = []
        self._tensors: dict[object, list[tuple[_Place, Tensor]]] = defaultdict(list)
        self._sent: deque[tuple[list[Metrics], list[_Copy]]] = deque()

    @property
    def are_all_on_cpu(self) -> bool:
        """There are rows, and taking them touches no GPU."""
        on_cpu = all(group[0][1].is_cpu for group in self._tensors.values())
        return bool(self._rows) and on_cpu and not self._sent

    def add(self, step: int, seconds: float, values: Mapping[str, Any]) -> Metrics:
        row = Metrics(step, round(seconds, 3), 0, {})
        for key, value in values.items():
            name = _name(key)
            if isinstance(value, Tensor) and value.numel() == 1 and not value.is_complex():
                # A copy, as the script may go on to change a running total in place.
                own = (value.detach().reshape(()) if value.ndim else value.detach()).clone()
                self._tensors[value.device, value.dtype].append(((row.values, name), own))
            elif value is not None:
                try:
                    row.values[name] = float(value)
                except (TypeError, ValueError, RuntimeError, OverflowError):
                    self.refused.add(name)
        self._rows.append(row)
        return row

    def take(self, wait: bool = False) -> list[Metrics]:
        """The rows whose numbers have arrived, in order; with `wait`, all of them."""
        rows, groups = self._rows, list(self._tensors.values())
        self._rows, self._tensors = [], defaultdict(list)
        if rows:
            self._sent.append((rows, list(map(_send, groups))))
        taken: list[Metrics] = []
        while self._sent:
            rows, copies = self._sent[0]
            events = [copy.arrived for copy in copies if copy.arrived]
            if not (wait or all(event.query() for event in events)):
                break
            self._sent.popleft()
            for event in events:
                event.synchronize()
            for places, numbers, _ in copies:
                for (values, name), number in zip(places, numbers.tolist(), strict=True):
                    values[name] = float(number)
            taken += rows
        return taken


@lru_cache(maxsize=1024)
def _name(key: object) -> str:
    return printable(str(key))


def _send(group: list[tuple[_Place, Tensor]]) -> _Copy:
    places, stacked = [place for place, _ in group], torch.stack([tensor for _, tensor in group])
    if not stacked.is_cuda:
        return _Copy(places, stacked.cpu(), None)
    numbers = stacked.to("cpu", non_blocking=True)
    return _Copy(places, numbers, torch.cuda.current_stream(stacked.device).record_event())

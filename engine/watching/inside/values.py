"""What a script has logged and we have yet to write. Nothing here waits for a GPU."""

from __future__ import annotations

import sys
from collections import defaultdict, deque
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from tx_tui.corpora.common.printable import printable
from tx_tui.engine.runs.events import Metrics

if TYPE_CHECKING:
    import torch
    from torch import Tensor

_MOST_LEVELS = 8

PendingRow = tuple[Metrics, float | None]  # and the learning rate of its step
_Place = tuple[dict[str, float], str]  # a row's values, and a name among them


class _Copy(NamedTuple):
    """Tensors on their way to the CPU."""

    places: list[_Place]
    numbers: Tensor
    arrived: torch.cuda.Event | None


class PendingRows:
    """Rows that wait to be written. `add` runs at every step, so it leaves all it can to `take`."""

    def __init__(self) -> None:
        self.refused: set[str] = set()
        """Names whose values were neither single numbers nor texts."""
        self.texts: list[tuple[str, str]] = []
        """The names and texts of the last `add`."""
        self._added: list[tuple[int, float, float | None, dict[str, float | Tensor]]] = []
        self.tensor_class: Any = ()
        """It is torch's `Tensor`, if the script had imported torch by the last `add`."""
        self._has_tensors = False
        """Whether any of the added values is not on the CPU."""
        self._sent: deque[tuple[list[PendingRow], list[_Copy]]] = deque()

    @property
    def is_empty(self) -> bool:
        return not (self._added or self._sent)

    @property
    def are_all_on_cpu(self) -> bool:
        """Whether there are rows, and taking them touches no GPU."""
        return bool(self._added) and not (self._has_tensors or self._sent)

    def add(self, step: int, seconds: float, lr: float | None, values: Mapping[str, Any]) -> None:
        own: dict[str, float | Tensor] = {}
        self.texts = []
        self._sort(values, own)
        self._added.append((step, seconds, lr, own))

    def _sort(
        self, values: Mapping[str, Any], own: dict[str, float | Tensor], level: int = 0
    ) -> None:
        """Puts the numbers into `own`. The keys of nested dictionaries are joined by slashes."""
        tensor_class = self.tensor_class = getattr(sys.modules.get("torch"), "Tensor", ())
        for key, value in values.items():
            try:
                if type(value) is float:
                    own[_name(key)] = value
                elif isinstance(value, tensor_class) and value.is_cpu:
                    own[_name(key)] = float(value.item())
                elif isinstance(value, tensor_class):
                    # A copy, as the script may go on to change a running total in place.
                    own[_name(key)], self._has_tensors = _scalar_copy(value), True
                elif isinstance(value, str):
                    self.texts.append((_name(key), value))
                elif isinstance(value, Mapping) and level < _MOST_LEVELS:
                    inner = {f"{key}/{name}": each for name, each in value.items()}
                    self._sort(inner, own, level + 1)
                elif value is not None:
                    own[_name(key)] = float(value)
            except (TypeError, ValueError, RuntimeError, OverflowError):
                self.refused.add(_name(key))

    def take(self, wait: bool = False) -> list[PendingRow]:
        """The rows whose numbers have arrived, in order; with `wait`, all of them."""
        if not (self._has_tensors or self._sent):  # at most steps, so it must be cheap
            added, self._added = cast("list[Any]", self._added), []
            return [(Metrics(step, round(at, 3), 0, own), lr) for step, at, lr, own in added]
        self._send_added()
        taken: list[PendingRow] = []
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

    def _send_added(self) -> None:
        added, self._added, self._has_tensors = self._added, [], False
        rows: list[PendingRow] = []
        groups: defaultdict[object, list[tuple[_Place, Tensor]]] = defaultdict(list)
        for step, seconds, lr, own in added:
            values: dict[str, float] = {}
            rows.append((Metrics(step, round(seconds, 3), 0, values), lr))
            for key, value in own.items():
                if isinstance(value, float):
                    values[key] = value
                else:
                    groups[value.device, value.dtype].append(((values, key), value))
        if rows:
            self._sent.append((rows, list(map(_send, groups.values()))))


def _scalar_copy(value: Tensor) -> Tensor:
    if value.is_complex():
        raise TypeError
    return (value.detach().reshape(()) if value.ndim else value.detach()).clone()


@lru_cache(maxsize=1024)
def _name(key: object) -> str:
    return printable(str(key))


def _send(group: list[tuple[_Place, Tensor]]) -> _Copy:
    import torch

    places, stacked = [place for place, _ in group], torch.stack([tensor for _, tensor in group])
    if not stacked.is_cuda:
        return _Copy(places, stacked.cpu(), None)
    numbers = stacked.to("cpu", non_blocking=True)
    return _Copy(places, numbers, torch.cuda.current_stream(stacked.device).record_event())

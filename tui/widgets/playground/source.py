"""One model that the playground asks, and how often it may be asked while it trains."""

import time
from collections import deque
from collections.abc import Callable

from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.queries import Question, Reply
from tx_tui.engine.runs.status import Status
from tx_tui.engine.serving.client import QueryClient

POLL_SECONDS = 0.025
FOLLOW_SECONDS = 1.5
SHARE_OF_TRAINING = 0.03


class Source:
    """Hands each reply to whoever asked, unless a newer question has taken its slot."""

    def __init__(self, target: RunFolder | str) -> None:
        self.run = target if isinstance(target, RunFolder) else None
        self.client = QueryClient(target)
        self._open: dict[str, tuple[Question, Callable[[Reply], None], float]] = {}

    @property
    def waiting(self) -> bool:
        return bool(self._open)

    def waited(self, slot: str) -> float | None:
        """Seconds since the slot's open question was asked."""
        return time.monotonic() - self._open[slot][2] if slot in self._open else None

    def ask(self, question: Question, receive: Callable[[Reply], None]) -> None:
        earlier = self._open.get(question.slot)
        self._open[question.slot] = question, receive, time.monotonic()
        if earlier is None or earlier[0] != question:
            self.client.ask(question)

    def poll(self) -> None:
        for reply in self.client.poll():
            slot = reply.question.slot
            if slot in self._open and self._open[slot][0] == reply.question:
                self._open.pop(slot)[1](reply)


class Throttle:
    """When the pinned question is due again: the more expensive its answers, the less often."""

    def __init__(self) -> None:
        self._asked: float | None = None
        self._answered = 0.0
        self.restart()

    def restart(self) -> None:
        self._costs = deque([0.0], maxlen=3)

    def asked(self, now: float) -> None:
        self._asked = now

    def observe(self, status: Status) -> None:
        """An answer that waits for other work, such as validation, says nothing of its cost."""
        if status.activity or status.state != "training":
            self._asked = None

    def answered(self, now: float, status: Status) -> None:
        self.observe(status)
        if self._asked is not None:
            self._costs.append(now - self._asked - POLL_SECONDS)
        self._answered = now

    def due(self, now: float) -> bool:
        # Every answer waits for a step to end as well; the quickest has waited least.
        return now - self._answered >= max(FOLLOW_SECONDS, min(self._costs) / SHARE_OF_TRAINING)

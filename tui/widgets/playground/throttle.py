"""How often a model may be asked while it trains."""

from collections import deque

from tx_tui.engine.runs.status import Status

POLL_SECONDS = 0.025
FOLLOW_SECONDS = 1.5
SHARE_OF_TRAINING = 0.03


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
        """Stops timing an answer that waits for other work, such as a validation."""
        if status.activity or status.state != "training":
            self._asked = None

    def answered(self, now: float, status: Status, cost: float | None = None) -> None:
        self.observe(status)
        if cost is not None:
            self._costs.append(cost)
        elif self._asked is not None:
            self._costs.append(now - self._asked - POLL_SECONDS)
        self._answered = now

    def due(self, now: float) -> bool:
        # Every answer waits for a step to end as well; the quickest has waited least.
        return now - self._answered >= max(FOLLOW_SECONDS, min(self._costs) / SHARE_OF_TRAINING)

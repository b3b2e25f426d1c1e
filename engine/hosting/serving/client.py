"""Takes a viewer's questions to whichever engine can answer them, without ever blocking."""

import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from tx_tui.corpora.errors import UserError
from tx_tui.engine.hosting.serving.read_only_link import ReadOnlyLink
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.queries import Question, Refusal, Reply
from tx_tui.engine.runs.status import Activity
from tx_tui.engine.runs.store.targets import hf_name, split_pair

_POLL_SECONDS = 0.01
_LOOK_SECONDS = 0.25  # how often to see whether the engine is still there
_RESEND_SECONDS = 2.0  # an engine that takes a run over empties its inbox


@dataclass
class _PendingRequest:
    question: Question
    receive: Callable[[Reply], object]
    asked: float
    route: Literal["live", "read-only", "being answered"]
    sent: float | None = None
    reply: Reply | None = None

    def resolve(self, reply: Reply) -> None:
        self.reply = Reply(self.question, reply.answer, reply.step, reply.warning)


class QueryClient:
    """Questions about a run or a pretrained model. Only a slot's newest question is answered."""

    def __init__(self, target: RunFolder | str) -> None:
        self.run = target if isinstance(target, RunFolder) else None
        self.name = _name(target)
        self._viewer = secrets.token_hex(4)
        self._link = ReadOnlyLink(target)
        self._changed = threading.Condition()
        self._requests: dict[str, _PendingRequest] = {}
        self._live_activity: Activity | None = None
        self._started = self._closed = False

    @property
    def waiting(self) -> bool:
        """Whether a reply is yet to be handed over."""
        return bool(self._requests)

    @property
    def activity(self) -> Activity | None:
        """What an open question is waiting for, if not just for its turn."""
        return (self._live_activity or self._link.activity) if self._requests else None

    def waited(self, slot: str) -> float | None:
        """Seconds since the slot's open question was asked."""
        request = self._requests.get(slot)
        return time.monotonic() - request.asked if request else None

    def ask(self, question: Question, receive: Callable[[Reply], object]) -> None:
        """Sends a question.

        A later `poll` calls `receive`, unless the slot is asked again first.
        """
        with self._changed:
            request = self._requests.get(question.slot)
            if request and request.question == question:
                request.receive, request.asked = receive, time.monotonic()
            elif not self._closed:
                live = self.run and question.step is None and not question.query.takes_minutes
                self._submit(
                    _PendingRequest(
                        question, receive, time.monotonic(), "live" if live else "read-only"
                    )
                )

    def poll(self) -> None:
        """Hands over the replies that have come, in the caller's thread."""
        for slot in list(self._requests):
            with self._changed:
                request = self._requests.get(slot)
                if not (request and request.reply):
                    continue
                del self._requests[slot]
            request.receive(request.reply)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._requests.clear()
            self._changed.notify_all()
        self._link.interrupt()

    def _submit(self, request: _PendingRequest) -> None:
        self._requests[request.question.slot] = request
        if not _is_encodable(request.question):
            refusal = Refusal("The input has bytes that are not text. Type it again.")
            request.resolve(Reply(request.question, refusal, request.question.step))
        if not self._started:
            self._started = True
            threading.Thread(target=self._serve_read_only, name="queries", daemon=True).start()
            if self.run:
                threading.Thread(target=self._serve_live, args=[self.run], daemon=True).start()
        self._changed.notify_all()

    def _on(self, route: str) -> list[_PendingRequest]:
        """Waits for requests on `route`; there are none once the client is closed."""
        with self._changed:
            while not self._closed:
                unanswered = (each for each in self._requests.values() if each.reply is None)
                if found := [request for request in unanswered if request.route == route]:
                    return found
                self._changed.wait()
        return []

    def _serve_read_only(self) -> None:
        while requests := self._on("read-only"):
            requests[0].route = "being answered"
            requests[0].resolve(self._link.answer(requests[0].question))
        self._link.close()

    def _serve_live(self, run: RunFolder) -> None:
        looked, live = 0.0, False
        while requests := self._on("live"):
            now = time.monotonic()
            if now - looked > _LOOK_SECONDS or not live:
                status = run.status()
                looked, live = now, run.is_live()
                preparing = Activity("Preparing") if status.state == "preparing" else None
                self._live_activity = (status.activity or preparing) if live else None
            replies = {
                reply.question.slot: reply for reply in run.mailbox.take_replies(self._viewer)
            }
            for request in requests:
                reply = replies.get(request.question.slot)
                if reply and request.sent and reply.question == _as_received(request.question):
                    request.resolve(reply)
                elif not (live and self._send(run, request, now)):
                    with self._changed:
                        request.route, self._live_activity = "read-only", None
                        self._changed.notify_all()
            time.sleep(_POLL_SECONDS)

    def _send(self, run: RunFolder, request: _PendingRequest, now: float) -> bool:
        """Sends a question to the live engine.

        Returns False if its inbox is not ours to write to.
        """
        if request.sent is None or now - request.sent > _RESEND_SECONDS:
            try:
                run.mailbox.ask(self._viewer, request.question)
            except UserError:
                return False
            request.sent = now
        return True


def _name(target: RunFolder | str) -> str:
    if isinstance(target, RunFolder):
        return target.name
    target, _ = split_pair(target)
    return Path(hf_name(target) or target).absolute().name


def _as_received(question: Question) -> Question:
    """Returns a question as an engine reads it, where a temperature of 0 has become 0.0."""
    return msgspec.json.decode(msgspec.json.encode(question), type=Question)


def _is_encodable(question: Question) -> bool:
    try:
        _as_received(question)
    except (UnicodeError, msgspec.MsgspecError):
        return False
    return True

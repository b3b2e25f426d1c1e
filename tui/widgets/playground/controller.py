"""Puts the visible view's questions to the models, and again as training goes on."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from tx_tui.corpora.common.printable import printable
from tx_tui.engine.hosting.serving.client import QueryClient
from tx_tui.engine.runs import queries
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.queries import Head, Query, Question, Refusal, Reply
from tx_tui.engine.runs.status import Status
from tx_tui.tui.widgets.playground.throttle import Throttle
from tx_tui.tui.widgets.playground.views.base import Side, View

# A quicker answer needs no word that it is on its way.
DELAY_NOTICE_SECONDS = 0.5


def _lacking(heads: tuple[Head, ...], usual_kind: str) -> str:
    names = ", ".join(head.name(head.kind != usual_kind) for head in heads)
    return f"without {names}" if len(names) <= 16 else f"without {len(heads)} heads"


class QueryController:
    """Asks the view's questions without blocking. While it is `waiting`, its owner calls `poll`."""

    def __init__(
        self, target: RunFolder | str, view: View[Any], on_ask: Callable[[], None]
    ) -> None:
        self.clients = [QueryClient(target)]
        self.view = view
        self.status: Status | None = None
        self.replay_step: int | None = None
        self.frozen = False
        self.without: tuple[Head, ...] = ()
        self._usual_kind = ""
        self._on_ask = on_ask
        self._throttle = Throttle()
        self._stale = False
        self._following = False  # whether training, and not the user, caused the last question
        self._warned: set[str] = set()
        self._latest: Reply | None = None

    @property
    def waiting(self) -> bool:
        return any(client.waiting for client in self.clients)

    def set_beside(self, target: RunFolder | str | None) -> None:
        others = [] if target is None else [QueryClient(target)]
        for client in self.clients[1:]:
            client.close()
        self.clients[1:] = others

    def close(self) -> None:
        for client in self.clients:
            client.close()

    def ask(self) -> None:
        """Asks anew after a change of view, input, checkpoint, heads or compared model."""
        view = self.view
        view.sync()
        self._switch_heads()
        names = [client.name for client in self.clients[: 2 if view.COMPARES else 1]]
        if view.without:
            names = [_lacking(view.without, self._usual_kind), *["whole model"] * view.BESIDE_WHOLE]
        elif self._has_second_side():
            names.append(view.second_side())
        view.own.name = names[0]
        if [side.name for side in view.sides] != names:
            view.sides[1:] = [Side(name) for name in names[1:]]
        self._throttle.restart()
        self._following = False
        held = self._frozen_reply()
        self.frozen = held is not None
        if held:
            view.take(view.own, held)
        for client, side in self._sides():
            if not (held and side is view.own):
                self._ask_side(client, side)

    def _switch_heads(self) -> None:
        view = self.view
        if (switched := view.switches()) is not None and switched != self.without:
            self.without, self._latest = switched, None
        without = self.without if view.question(view.own).USES_HEADS else ()
        if view.without != without:
            view.without, view.own.past, view.own.history_asked = without, {}, set()

    def _sides(self) -> list[tuple[QueryClient, Side[Any]]]:
        """Pairs each side with its client.

        While heads are off, the whole model is the second side.
        """
        twice = self.view.without or self._has_second_side()
        return list(
            zip(self.clients[:1] * 2 if twice else self.clients, self.view.sides, strict=False)
        )

    def _has_second_side(self) -> bool:
        return bool(self.view.second_side()) and len(self.clients) == 1 and not self.view.without

    def _frozen_reply(self) -> Reply | None:
        """Returns the frozen answer, which serves every view until the question changes."""
        latest = self._latest
        if not (self.frozen and latest and latest.question.step == self.replay_step):
            return None
        return latest if latest.question.query == self.view.question(self.view.own) else None

    def ask_own(self, slot: str, query: Query, receive: Callable[[Reply], None]) -> None:
        self._send(self.clients[0], Question(slot, query, self.replay_step), receive)

    def ask_detail(self) -> None:
        if query := self.view.detail_query():
            self.ask_own(f"{self.view.slot}-detail", query, self.view.take_detail)
        if self.clients[0].waited(f"{self.view.slot}-long") is None:
            self._ask_long(self.view)

    def _ask_long(self, view: View[Any], reply: Reply | None = None) -> None:
        """Asks a checkpoint for a long job's next part, so that a live run goes on meanwhile."""
        if reply:
            view.take_long(reply)
        if query := view.long_query():
            run, step = self.clients[0].run, self.replay_step
            if step is None and run and run.is_live():
                step = max((checkpoint.step for checkpoint in run.checkpoints()), default=None)
            training = self.status and self.status.state == "training"
            if reply and step is None and training and not self.frozen:
                return  # a script has no checkpoints, so it gets one part with each answer
            question = Question(f"{view.slot}-long", query, step)
            self._send(self.clients[0], question, partial(self._ask_long, view))

    def follow(self, status: Status) -> None:
        before, self.status = self.status, status
        self._throttle.observe(status)
        if before is None or self.replay_step is not None or self.frozen:
            return
        view = self.view
        self._stale |= status.state != before.state
        if view.held:
            return
        moved_on = view.FOLLOWS and status.state == "training" and status.step != view.own.step
        if self._stale:
            self._ask_again(stale=True)
        elif moved_on and self._throttle.due(time.monotonic()):
            self._ask_again(stale=False)

    def poll(self) -> None:
        for client in self.clients:
            client.poll()

    def delay(self, client: QueryClient) -> str:
        """What the view's question is waiting for, once that has taken a while."""
        if (client.waited(self.view.slot) or 0) < DELAY_NOTICE_SECONDS:
            return ""
        activity = client.activity
        if activity is None:
            preparing = self.status and self.status.state == "preparing"
            return "Waiting for the corpus" if preparing and client.run else "Waiting for the model"
        done = f" {activity.done / activity.total:.0%}" if activity.total else ""
        return printable(activity.text) + done

    def _send(
        self, client: QueryClient, question: Question, receive: Callable[[Reply], None]
    ) -> None:
        client.ask(question, receive)
        self._on_ask()

    def _send_for_own(self, question: Question, receive: Callable[[Reply], None]) -> None:
        """Sends a question with the user's chosen heads off, which views need not know of."""
        view, without = self.view, self.view.without

        def unwrap(reply: Reply) -> None:
            if view.without == without:
                receive(replace(reply, question=question))

        query = queries.Without(without, question.query) if without else question.query
        self._send(self.clients[0], replace(question, query=query), unwrap)

    def _ask_again(self, stale: bool) -> None:
        if self.clients[0].waited(self.view.slot) is not None:
            self._stale |= stale
            return
        self._following = True
        for client, side in self._sides():
            if side is not self.view.own and side.answer and self._has_second_side():
                continue
            if client is self.clients[0] or (client.run and client.run.is_live()):
                self._ask_side(client, side)

    def _ask_side(self, client: QueryClient, side: Side[Any]) -> None:
        if side is self.view.own:
            self._stale = False
            self._throttle.asked(time.monotonic())
        self._put(client, side, self.view.question(side))

    def _put(self, client: QueryClient, side: Side[Any], query: Query) -> None:
        view = self.view
        receive = partial(self._answered, client, view, side, view.history_key())
        if side is view.own:
            self._send_for_own(Question(view.slot, query, self.replay_step), receive)
        elif client is self.clients[0]:
            self._send(client, Question(f"{view.slot}-whole", query, self.replay_step), receive)
        else:
            self._send(client, Question(view.slot, query), receive)

    def _answered(
        self,
        client: QueryClient,
        view: View[Any],
        side: Side[Any],
        history_key: object,
        reply: Reply,
    ) -> None:
        if history_key != view.history_key() or all(side is not each for each in view.sides):
            return
        held = view.held and self._following
        if (
            (self.frozen or held)
            and self.replay_step is None
            and side.answer
            and side.history_key == history_key
            and reply.question.query != view.continuation(side)
        ):
            self._stale |= held
            return  # it was on its way when the answer on show was frozen or held
        if reply.warning and reply.warning not in self._warned:
            self._warned.add(reply.warning)
            view.notify(reply.warning, severity="warning", timeout=15)
        if isinstance(reply.answer, queries.ModelInfo):
            self._usual_kind = reply.answer.attention_kind
        view.take(side, reply)
        if view is self.view and (rest := view.continuation(side)):
            self._put(client, side, rest)
        elif view is self.view and side is view.own:
            self._latest = reply
            self._throttle.answered(time.monotonic(), self.status or Status(), view.cost())
            self.ask_detail()
            if self._stale and not view.held:
                self._ask_again(stale=False)
            else:
                self._fill_history()

    def _fill_history(self) -> None:
        """Fill the history from kept checkpoints, one by one, unless that would slow training."""
        view, run = self.view, self.clients[0].run
        if not (run and view.HAS_HISTORY and view.own.answer):
            return
        if self.status.state in ("preparing", "training") if self.status else run.is_live():
            return
        for step in reversed([checkpoint.step for checkpoint in run.checkpoints()]):
            query = view.history_query(step)
            if query and (step, query) not in view.own.history_asked:
                receive = partial(self._add_to_history, view, view.history_key())
                self._send_for_own(Question("history", query, step), receive)
                return

    def _add_to_history(self, view: View[Any], history_key: object, reply: Reply) -> None:
        step = reply.question.step
        if step is None or not history_key == view.history_key() == view.own.history_key:
            return
        view.own.history_asked.add((step, reply.question.query))
        if not isinstance(reply.answer, Refusal):
            view.own.remember(step, reply.answer)
            view.redraw()
        self._fill_history()

"""What happens between steps: commands, questions, and the status that viewers read."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from tx_tui.corpora.errors import Cancelled
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schedule import learning_rate, validations_after
from tx_tui.engine.runs.checkpoint_index import best_first
from tx_tui.engine.runs.events import MarkKind
from tx_tui.engine.runs.inbox import commands
from tx_tui.engine.runs.inbox.control import Control
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.runs.status import ALL_ABILITIES
from tx_tui.engine.training.distributed import Instruction
from tx_tui.engine.training.running.meter import Meter
from tx_tui.engine.training.running.query_handler import QueryHandler
from tx_tui.engine.training.trainer import Trainer

_PAUSED_SECONDS = 0.05
_LISTEN_SECONDS = 0.02


class Supervisor:
    def __init__(self, trainer: Trainer, meter: Meter, journal: Journal, control: Control) -> None:
        self.config = trainer.task.config
        """The run's config, with the changes that commands have made."""
        self.validation_seconds = 0.0
        self._group, self._meter, self._journal, self._control = (
            trainer.group,
            meter,
            journal,
            control,
        )
        self._status = journal.status
        self._queries = QueryHandler(trainer, journal.run.mailbox)
        self._listened_at = time.monotonic()
        self._status.state = "paused" if control.paused else "training"
        self.publish_checkpoints()

    def next_step(
        self, validate: Callable[[], None], save: Callable[[], None], join: Callable[[], None]
    ) -> bool:
        """Obeys commands and waits while paused. False if the run is finished, or must leave."""
        control, status = self._control, self._status
        while True:
            self.listen()
            if control.commands or control.paused:
                join()  # until the background job is done, the run may yet go back to its step
            while control.commands:
                if mark := self._obey(control.commands.popleft(), validate):
                    status.state = "paused" if control.paused else "training"
                    save()  # so that the command outlives a crash
                    self._journal.mark(*mark)
            if status.step >= self.config.train.steps:
                status.state = "finished"
                return False
            if control.leaving or not control.paused:
                return not control.leaving
            self._group.broadcast(Instruction.WAIT)
            time.sleep(_PAUSED_SECONDS)

    def listen(self) -> None:
        if time.monotonic() - self._listened_at > _LISTEN_SECONDS:
            self._journal.take_commands(self._control)
            if not self._journal.moved:
                self._queries.answer_questions(self._status.step)
            self._listened_at = time.monotonic()

    def progress(self, what: str, done: int, total: int) -> None:
        self._journal.working_on(what, done, total)
        self.listen()
        if self._control.leaving:
            raise Cancelled

    def leave(self) -> None:
        # A lost rank makes torchrun ask for a stop. Then this fails, and the run shows the cause.
        self._group.broadcast(Instruction.WAIT)
        if self._control.stop:
            self._journal.mark("stopped", "Saved and stopped")

    def publish(self, now: bool = True) -> None:
        status, train = self._status, self.config.train
        status.activity = None
        status.lr = learning_rate(train, min(status.step + 1, train.steps))
        if step_seconds := self._meter.seconds_per_step():
            validating = validations_after(train, status.step) * self.validation_seconds
            status.eta_seconds = (train.steps - status.step) * step_seconds + validating
        self._journal.publish(now)

    def publish_checkpoints(self) -> None:
        validated = [each for each in self._journal.run.checkpoints() if each.scores]
        ranked = best_first(validated, task_info(self.config.task).ranking)
        self._status.best_step = ranked[0].step if ranked else None
        self._status.best_scores = ranked[0].scores if ranked else {}
        self.publish()

    def _obey(
        self, command: commands.Command, validate: Callable[[], None]
    ) -> tuple[MarkKind, str] | None:
        train = self.config.train
        before = commands.ControlState(train.lr_scale, self._control.paused)
        state, mark = commands.interpret(command, before, ALL_ABILITIES)
        self._control.paused = state.paused
        if state.factor != before.factor:
            self.config = replace(self.config, train=replace(train, lr_scale=state.factor))
            self._journal.write(lambda run: run.write_config(self.config))
        if mark and mark[0] == "validated":
            validate()
        return mark

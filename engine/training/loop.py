"""The training loop, and all that happens between its steps."""

import math
import time
from contextlib import suppress

from msgspec.structs import replace

from tx_tui.corpora.errors import Cancelled, UserError
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schedule import is_validation_step, learning_rate, validations_after
from tx_tui.engine.runs import commands
from tx_tui.engine.runs.checkpoint_index import Checkpoint, best_first
from tx_tui.engine.runs.control import Control
from tx_tui.engine.runs.events import MarkKind, Metrics
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.training import checkpoints
from tx_tui.engine.training.device import is_out_of_memory
from tx_tui.engine.training.distributed import RANK_OUT_OF_MEMORY, Instruction
from tx_tui.engine.training.meter import Meter
from tx_tui.engine.training.query_handler import QueryHandler
from tx_tui.engine.training.trainer import Trainer

_PAUSED_SECONDS = 0.05
_LISTEN_SECONDS = 0.02


class Loop:
    def __init__(
        self, trainer: Trainer, start: Checkpoint, journal: Journal, control: Control
    ) -> None:
        self._trainer, self._journal, self._control = trainer, journal, control
        self._run, self._status = journal.run, journal.status
        self._config = trainer.task.config
        self._score = task_info(self._config.task).score
        self._record = start  # of the current step
        self._meter = Meter(start)
        self._queries = QueryHandler(trainer, self._run.mailbox)
        self._saved_at = self._listened_at = time.monotonic()
        self._validation_seconds = 0.0

    def run(self) -> None:
        """Returns when the run is finished or has been told to leave, with everything saved."""
        control, status = self._control, self._status
        status.state = "paused" if control.paused else "training"
        self._note_best()
        self._publish()
        with suppress(Cancelled):
            while True:
                if is_validation_step(self._config.train, status.step) and not self._record.scores:
                    self._validate()
                self._attend()
                while control.commands:
                    self._obey(control.commands.popleft())
                if status.step >= self._config.train.steps:
                    status.state = "finished"
                    return
                if control.leaving:
                    break
                if control.paused:
                    self._trainer.group.broadcast(Instruction.WAIT)
                    time.sleep(_PAUSED_SECONDS)
                    continue
                self._step()
                if time.monotonic() - self._saved_at > self._config.train.save_seconds:
                    self._save()
        self._save()
        # A lost rank makes torchrun ask for a stop. Then this fails, and the run shows the cause.
        self._trainer.group.broadcast(Instruction.WAIT)
        if control.stop:
            self._journal.mark("stopped", "Saved and stopped")

    def _step(self) -> None:
        trainer, step = self._trainer, self._status.step + 1
        lr = learning_rate(self._config.train, step)
        earlier_failure = trainer.compiler.failure
        while True:
            started = time.perf_counter()
            trainer.group.broadcast(Instruction.STEP, step, lr, trainer.micro_batches)
            try:
                result = trainer.step(step, lr, between_micro_batches=self._attend)
                break
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            self._split_batch(step)  # not in the handler, whose traceback holds the tensors
        self._meter.add(step, lr, result, time.perf_counter() - started)
        self._status.step = step
        self._record = Checkpoint(step=step)
        if (failure := trainer.compiler.failure) != earlier_failure:
            self._journal.mark("note", f"Training goes on uncompiled: {failure}")
        if self._meter.due:
            self._log_steps()
            self._publish(now=False)

    def _split_batch(self, step: int) -> None:
        trainer = self._trainer
        trainer.drop_gradients()
        if trainer.group.size > 1:  # the other ranks are in the middle of this step
            raise UserError(RANK_OUT_OF_MEMORY)
        rows = trainer.task.batch(step).rows
        if trainer.micro_batches >= rows:
            raise UserError("Out of memory even on one sequence. Start again with a smaller model.")
        trainer.micro_batches = min(2 * trainer.micro_batches, rows)
        self._journal.mark(
            "note", f"Out of memory: each batch now runs in {trainer.micro_batches} micro-batches"
        )

    def _log_steps(self) -> None:
        metrics = self._meter.read()
        for index, each in enumerate(metrics):
            if not math.isfinite(each.values["train/loss"]):
                self._journal.log(*metrics[: index + 1])
                raise self._diverged(each.step)
        if metrics:
            self._journal.log(*metrics)

    def _diverged(self, step: int) -> UserError:
        self._status.diverged, self._status.step = True, step
        return UserError(
            f"The loss turned NaN at step {step}. Go back to the last checkpoint with a lower "
            "learning rate: press r in the app, or resume with --lr-factor 0.25."
        )

    def _check_health(self) -> None:
        self._log_steps()
        if not self._trainer.is_sound(self._status.step):
            raise self._diverged(self._status.step)

    def _validate(self) -> None:
        trainer, meter, step = self._trainer, self._meter, self._status.step
        self._check_health()
        started = time.perf_counter()
        with trainer.reading(), trainer.hardware.autocast():
            limit = self._config.train.validation_size
            scores = trainer.task.evaluate(trainer.model, "val", limit, 1, self._validating).scores
        self._validation_seconds = time.perf_counter() - started
        meter.seconds += self._validation_seconds
        values = {f"val/{name}": scores[name] for name in trainer.task.charted}
        self._journal.log(Metrics(step, round(meter.seconds, 3), meter.tokens, values))
        if not math.isfinite(scores["loss"]):
            raise self._diverged(step)
        self._record.scores = values
        if (
            step
            and best_first([*self._run.checkpoints(), self._record], self._score)[0].step == step
        ):
            self._journal.mark("best", f"Best so far: {self._score} {values[self._score]:.4g}")
        self._save()

    def _validating(self, what: str, done: int, total: int) -> None:
        self._journal.working_on(what, done, total)
        self._attend()
        if self._control.leaving:  # a resumed run validates this step again
            raise Cancelled

    def _save(self) -> None:
        self._check_health()
        self._record.tokens, self._record.seconds = self._meter.tokens, self._meter.seconds
        self._journal.sync()
        checkpoints.save(self._run.checkpoints_dir, self._trainer, self._record)
        checkpoints.prune(self._run.checkpoints_dir, self._score)
        self._saved_at = time.monotonic()
        self._note_best()
        self._publish()

    def _note_best(self) -> None:
        ranked = best_first([each for each in self._run.checkpoints() if each.scores], self._score)
        self._status.best_step = ranked[0].step if ranked else None
        self._status.best_scores = ranked[0].scores if ranked else {}

    def _attend(self) -> None:
        if time.monotonic() - self._listened_at > _LISTEN_SECONDS:
            self._control.listen()
            self._queries.answer_questions(self._status.step)
            self._listened_at = time.monotonic()

    def _obey(self, command: commands.Command) -> None:
        """Every command is saved at once, so that it outlives a crash."""
        control = self._control
        self._log_steps()
        mark: tuple[MarkKind, str]
        match command:
            case commands.Pause() if not control.paused:
                control.paused, mark = True, ("paused", "Paused")
            case commands.Continue() if control.paused:
                control.paused, mark = False, ("continued", "Continued")
            case commands.Save():
                mark = "saved", "Saved"
            case commands.Validate():
                if not self._record.scores:
                    self._validate()
                mark = "validated", "Validated"
            case commands.ScaleLearningRate(factor):
                train = self._config.train
                train = replace(train, lr_scale=min(train.lr_scale * factor, 1e30))
                self._config = replace(self._config, train=train)
                self._run.write_config(self._config)
                mark = "lr", f"Learning rate times {factor:.3g}"
            case _:
                return
        self._status.state = "paused" if control.paused else "training"
        self._journal.mark(*mark)
        self._save()

    def _publish(self, now: bool = True) -> None:
        status, train = self._status, self._config.train
        status.activity = None
        status.lr = learning_rate(train, min(status.step + 1, train.steps))
        if pace := self._meter.seconds_per_step():
            validating = validations_after(train, status.step) * self._validation_seconds
            status.eta_seconds = (train.steps - status.step) * pace + validating
        self._journal.publish(now)

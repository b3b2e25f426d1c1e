"""The training loop: step, validate, save."""

import math
import time
from contextlib import suppress

from tx_tui.corpora.errors import Cancelled, UserError
from tx_tui.corpora.spec import Progress
from tx_tui.engine.config.schedule import is_validation_step, learning_rate
from tx_tui.engine.runs.checkpoint_index import Checkpoint
from tx_tui.engine.runs.events import Metrics
from tx_tui.engine.runs.inbox.control import Control
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.training.device import is_out_of_memory
from tx_tui.engine.training.distributed import RANK_OUT_OF_MEMORY, Instruction
from tx_tui.engine.training.profiling import profiler
from tx_tui.engine.training.running.meter import Meter
from tx_tui.engine.training.running.supervisor import Supervisor
from tx_tui.engine.training.saving.background import Background
from tx_tui.engine.training.saving.checkpointer import Checkpointer
from tx_tui.engine.training.trainer import DivergedError, Trainer, TrainingState

_WAIT_SECONDS = 0.02


class Loop:
    def __init__(
        self, trainer: Trainer, start: Checkpoint, journal: Journal, control: Control
    ) -> None:
        self._trainer, self._journal = trainer, journal
        self._status = journal.status
        self._record = start  # of the current step
        self._pending: Checkpoint | None = None  # of the step that the background job has
        self._meter = Meter(start)
        self._supervisor = Supervisor(trainer, self._meter, journal, control)
        self._checkpointer = Checkpointer(trainer, journal)
        self._background = Background(trainer, control)
        self._saved_at = time.monotonic()
        self._warming_up = True
        trainer.graphs.before_capture = self._wait
        journal.write(lambda run: profiler.rewind(run.profile_path, start.step))

    def run(self) -> None:
        """Trains until the run is finished or is told to leave, and saves before it returns."""
        try:
            self._train()
        except Cancelled:  # in a validation, whose step is saved
            self._supervisor.publish_checkpoints()
        except DivergedError as error:
            self._status.diverged, self._status.step = True, error.step
            raise
        if self._status.state != "finished":
            self._supervisor.leave()

    def _train(self) -> None:
        train, status = self._trainer.task.config.train, self._status
        try:
            while True:
                if is_validation_step(train, status.step):
                    self._validate(overlap=0 < status.step < train.steps)
                if not self._supervisor.next_step(self._validate, self._save, self._join):
                    break
                self._step()
                if not self._background.is_busy():
                    self._join()
                    if time.monotonic() - self._saved_at > self._checkpointer.interval:
                        self._save(overlap=True)
            if status.state != "finished":
                self._save()
        finally:  # no job outlives the lease; and if both have failed, the job's step came first
            self._background.close()
            self._join()

    def _step(self) -> None:
        trainer, step = self._trainer, self._status.step + 1
        lr = learning_rate(self._supervisor.config.train, step)
        earlier_setbacks = trainer.setbacks
        while True:
            started = time.perf_counter()
            trainer.group.broadcast(Instruction.STEP, step, lr, trainer.micro_batches)
            if not self._warming_up:
                trainer.profiler.begin_step()
            try:
                result = trainer.step(step, lr, between_micro_batches=self._supervisor.listen)
                break
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            self._split_batch(step)  # not in the handler, whose traceback holds the tensors
        self._meter.add(step, lr, result, time.perf_counter() - started)
        self._status.step, self._warming_up = step, False
        if sample := trainer.profiler.end_step():
            row = Metrics(step, round(self._meter.seconds, 3), self._meter.tokens, sample)
            self._journal.write(lambda run: profiler.append(run.profile_path, row))
        self._record = Checkpoint(step=step)
        for setback in trainer.setbacks:
            if setback not in earlier_setbacks:
                self._journal.mark("note", setback)
        if self._meter.due:
            self._log_steps()
            self._supervisor.publish(now=False)

    def _validate(self, overlap: bool = False) -> None:
        self._join()
        if not self._record.scores:
            self._save(overlap, validate=True)

    def _save(self, overlap: bool = False, validate: bool = False) -> None:
        """Saves a checkpoint, validating first if asked. With `overlap`, a GPU goes on stepping."""
        self._join()
        self._check_health()
        record = self._record
        record.tokens, record.seconds = self._meter.tokens, self._meter.seconds

        def job(state: TrainingState, progress: Progress) -> None:
            self._checkpointer.run(state, record, validate, progress)

        if overlap and self._background.start(job):
            self._pending = record
            return
        with self._trainer.reading():
            job(self._trainer.state, self._supervisor.progress)
        self._after_save(record, validate)

    def _wait(self) -> None:
        while self._background.is_busy(_WAIT_SECONDS):
            self._journal.working_on(*self._background.activity)
            self._supervisor.listen()

    def _join(self) -> None:
        """Waits for the background save.

        If it failed or was cancelled, the run ends at its step.
        """
        if not (record := self._pending):
            return
        self._wait()
        self._pending = None
        try:
            self._background.result()
        except Exception:
            self._status.step = record.step
            with suppress(OSError):  # a resume does this too
                self._journal.rewind(record.step)
                self._journal.write(lambda run: profiler.rewind(run.profile_path, record.step))
            raise
        self._after_save(record, validated=bool(record.scores))

    def _after_save(self, record: Checkpoint, validated: bool) -> None:
        self._saved_at = time.monotonic()
        self._supervisor.publish_checkpoints()
        self._log_steps()
        if validated:  # it costs the run only the time that no step has filled
            self._supervisor.validation_seconds = max(0, record.seconds - self._meter.seconds)
            self._meter.seconds += self._supervisor.validation_seconds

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
        watched = {"train/loss": "loss"}
        if self._trainer.hardware.precision != "fp16":  # whose scaler skips a step that overflows
            watched["train/grad_norm"] = "gradient norm"
        for index, each in enumerate(metrics):
            for metric, name in watched.items():
                if not math.isfinite(value := each.values[metric]):
                    self._journal.log(*metrics[: index + 1])
                    raise DivergedError.at_value(each.step, name, value)
        if metrics:
            self._journal.log(*metrics)

    def _check_health(self) -> None:
        self._log_steps()
        if not self._trainer.is_sound(self._status.step):
            what = "The weights or the optimiser's state overflowed"
            raise DivergedError(self._status.step, what)

"""The training loop: step, validate, save."""

import math
import time
from contextlib import suppress
from functools import cached_property

from tx_tui.corpora.errors import Cancelled, UserError
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schedule import is_validation_step, learning_rate
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.probes.inside.patterns import best_scores
from tx_tui.engine.profiling import profiler
from tx_tui.engine.runs.checkpoint_index import Checkpoint, best_first
from tx_tui.engine.runs.control import Control
from tx_tui.engine.runs.events import Metrics
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.runs.queries import ScoredHeads, ScoreHeads
from tx_tui.engine.training import checkpoints
from tx_tui.engine.training.device import is_out_of_memory
from tx_tui.engine.training.distributed import RANK_OUT_OF_MEMORY, Instruction
from tx_tui.engine.training.meter import Meter
from tx_tui.engine.training.supervisor import Supervisor
from tx_tui.engine.training.trainer import Trainer


def _turned(name: str, value: float) -> str:
    return f"The {name} turned {'NaN' if math.isnan(value) else 'infinite'}"


class Loop:
    def __init__(
        self, trainer: Trainer, start: Checkpoint, journal: Journal, control: Control
    ) -> None:
        self._trainer, self._journal = trainer, journal
        self._status = journal.status
        self._score = task_info(trainer.task.config.task).score
        self._record = start  # of the current step
        self._meter = Meter(start)
        self._supervisor = Supervisor(trainer, self._meter, journal, control)
        self._saved_at = time.monotonic()
        self._warming_up = True
        journal.write(lambda run: profiler.rewind(run.profile_path, start.step))

    def run(self) -> None:
        """Returns when the run is finished or has been told to leave, with everything saved."""
        train = self._trainer.task.config.train
        with suppress(Cancelled):  # in a validation, which a resumed run does again
            while True:
                if is_validation_step(train, self._status.step):
                    self._validate()
                if not self._supervisor.next_step(self._validate, self._save):
                    break
                self._step()
                if time.monotonic() - self._saved_at > train.save_seconds:
                    self._save()
        if self._status.state != "finished":
            self._save()
            self._supervisor.leave()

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

    def _validate(self) -> None:
        if self._record.scores:
            return
        trainer, meter, step = self._trainer, self._meter, self._status.step
        self._check_health()
        started = time.perf_counter()
        with trainer.reading(), trainer.hardware.autocast():
            limit, progress = trainer.task.config.train.validation_size, self._supervisor.progress
            scores = trainer.task.evaluate(trainer.model, "val", limit, 1, progress).scores
        heads = self._head_scores()
        self._supervisor.validation_seconds = time.perf_counter() - started
        meter.seconds += self._supervisor.validation_seconds
        values = {f"val/{name}": scores[name] for name in trainer.task.charted}
        self._journal.log(Metrics(step, round(meter.seconds, 3), meter.tokens, values | heads))
        if not math.isfinite(scores["loss"]):
            raise self._diverged(step, _turned("validation loss", scores["loss"]))
        self._record.scores = values
        best = best_first([*self._journal.run.checkpoints(), self._record], self._score)[0]
        if step and best.step == step:
            self._journal.mark("best", f"Best so far: {self._score} {values[self._score]:.4g}")
        self._save()

    def _head_scores(self) -> dict[str, float]:
        """A model whose attention can't be read has none, and trains all the same."""
        with suppress(Exception), self._trainer.reading():
            if isinstance(answer := self._answerer.answer(ScoreHeads()), ScoredHeads):
                return best_scores(answer.heads)
        return {}

    @cached_property
    def _answerer(self) -> Answerer:
        return self._trainer.task.answerer(self._trainer.model)

    def _save(self) -> None:
        self._check_health()
        self._record.tokens, self._record.seconds = self._meter.tokens, self._meter.seconds
        self._journal.sync()
        trainer, record, score = self._trainer, self._record, self._score
        write = self._journal.write
        for note in write(
            lambda run: checkpoints.save(run.checkpoints_dir, trainer, record, score)
        ):
            self._journal.mark("note", note)
        allowed = checkpoints.allowance(trainer)
        write(lambda run: checkpoints.prune(run.checkpoints_dir, score, record.step, allowed))
        self._saved_at = time.monotonic()
        self._supervisor.publish_checkpoints()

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
                    raise self._diverged(each.step, _turned(name, value))
        if metrics:
            self._journal.log(*metrics)

    def _diverged(self, step: int, what: str) -> UserError:
        self._status.diverged, self._status.step = True, step
        return UserError(
            f"{what} at step {step}. Go back to the last checkpoint with a lower "
            "learning rate: press r in the app, or resume with --lr-factor 0.25."
        )

    def _check_health(self) -> None:
        self._log_steps()
        if not self._trainer.is_sound(self._status.step):
            what = "The weights or the optimiser's state overflowed"
            raise self._diverged(self._status.step, what)

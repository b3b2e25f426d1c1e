"""Validates one step's state, logs its scores, and writes its checkpoint."""

import math
import time
from contextlib import suppress
from functools import cached_property

import torch
from torch import nn

from tx_tui.corpora.errors import Cancelled
from tx_tui.corpora.spec import Progress
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.scores import deciding
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.probes.inside.patterns import best_scores
from tx_tui.engine.runs.checkpoint_index import Checkpoint, best_first
from tx_tui.engine.runs.events import Mark, Metrics
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.runs.queries import ScoredHeads, ScoreHeads
from tx_tui.engine.training.saving import checkpoints
from tx_tui.engine.training.trainer import DivergedError, Trainer, TrainingState

_MOST_STRETCH = 10


class Checkpointer:
    """Validates and saves. It may run in the background, so it leaves trainer and status alone."""

    def __init__(self, trainer: Trainer, journal: Journal) -> None:
        self._task, self._hardware, self._live_model = trainer.task, trainer.hardware, trainer.model
        self._journal = journal
        self._score = task_info(trainer.task.config.task).ranking
        self._allowed = checkpoints.allowance(trainer)
        self._last_save_seconds = 0.0

    @property
    def interval(self) -> float:
        """The seconds until a timed save: `save_seconds`, or more if saves are too slow for it."""
        train = self._task.config.train
        affordable = self._last_save_seconds / train.save_share if train.save_share else 0
        return max(train.save_seconds, min(affordable, _MOST_STRETCH * train.save_seconds))

    @torch.no_grad()
    def run(
        self, state: TrainingState, record: Checkpoint, validate: bool, progress: Progress
    ) -> None:
        """Validates if asked, and saves. `record` gets the scores and the seconds that they took.

        The model must be in eval mode.
        """
        try:
            if validate:
                self._validate(state.model, record, progress)
        except Cancelled:  # saved without scores, so a resumed run validates again
            self._save(state, record)
            raise
        self._save(state, record)

    def _validate(self, model: nn.Module, record: Checkpoint, progress: Progress) -> None:
        task, step, started = self._task, record.step, time.perf_counter()
        with self._hardware.autocast():
            limit = task.config.train.validation_size
            scores = task.evaluate(model, "val", limit, 1, progress).scores
        heads = self._head_scores(model)
        record.seconds += time.perf_counter() - started
        values = {f"val/{name}": scores[name] for name in task.charted}
        self._journal.log(Metrics(step, round(record.seconds, 3), record.tokens, values | heads))
        if not math.isfinite(scores["loss"]):
            raise DivergedError.at_value(step, "validation loss", scores["loss"])
        record.scores = values
        best = best_first([*self._journal.run.checkpoints(), record], self._score)[0]
        if step and best.step == step:
            judge = deciding(self._score.metric, values) if self._score.direction else "val/loss"
            text = f"Best so far: {judge} {values.get(judge, scores['loss']):.4g}"
            self._journal.log(Mark(step, "best", text))

    def _head_scores(self, model: nn.Module) -> dict[str, float]:
        """Scores the heads' patterns. A model whose attention can't be read gets no scores."""
        with suppress(Exception):
            answerer = self._answerer if model is self._live_model else self._task.answerer(model)
            if isinstance(answer := answerer.answer(ScoreHeads()), ScoredHeads):
                return best_scores(answer.heads)
        return {}

    @cached_property
    def _answerer(self) -> Answerer:
        return self._task.answerer(self._live_model)

    def _save(self, state: TrainingState, record: Checkpoint) -> None:
        score, write, started = self._score, self._journal.write, time.monotonic()
        self._journal.sync()
        for note in write(lambda run: checkpoints.save(run.checkpoints_dir, state, record, score)):
            self._journal.log(Mark(record.step, "note", note))
        write(lambda run: checkpoints.prune(run.checkpoints_dir, score, record.step, self._allowed))
        self._last_save_seconds = time.monotonic() - started

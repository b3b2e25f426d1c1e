"""`LightningLogger`: `watch` for the Trainer of Lightning."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tx_tui.engine.watching.inside.answers import Writer
from tx_tui.engine.watching.inside.watch import Watch
from tx_tui.engine.watching.script_runs import latest_run_name

# It is published under two names, and a script may have either.
if not TYPE_CHECKING and "pytorch_lightning" in sys.modules and "lightning" not in sys.modules:
    import pytorch_lightning as pl
else:
    import lightning.pytorch as pl


class LightningLogger(pl.loggers.Logger):
    """Makes a run of each `Trainer.fit()`: `Trainer(logger=LightningLogger("name"))`.

    After `fit(ckpt_path=...)` it goes on in the same run, and with `resume` it always does.
    Lightning keeps its checkpoints in `save_dir`/`name`.
    """

    def __init__(
        self,
        name: str,
        *,
        tokenizer: Any = None,
        generate: Writer | None = None,
        resume: bool = False,
        save_dir: str = "lightning_logs",
    ) -> None:
        super().__init__()
        self._name, self._save_dir, self._resumes = name, save_dir, resume
        self._tokenizer, self._generate = tokenizer, generate
        self._settings: dict[str, Any] = {}
        self._watch: Watch | None = None
        self._is_stopping = self._has_ended = False

    @property
    def name(self) -> str:
        return self._name

    @property
    def version(self) -> str:
        return ""

    @property
    def save_dir(self) -> str:
        return self._save_dir

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        self._settings.update(params if isinstance(params, Mapping) else vars(params))

    def log_graph(self, model: Any, input_array: Any = None) -> None:
        """Adds our callback to the Trainer. This is the only call in which a logger meets it."""
        callbacks = model.trainer.callbacks
        if not any(isinstance(each, _Steps) and each.logger is self for each in callbacks):
            callbacks.append(_Steps(self))

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        values = {name: value for name, value in metrics.items() if name != "epoch"}
        if self._watch and self._has_ended:  # `test` after `fit`
            self._watch._log_late(step or 0, values)
            return
        if not self._watch:
            self._watch = Watch(self._name, self._resumes)
            self._watch._start(settings=self._settings)
        self._log(step or 0, values)

    def finalize(self, status: str) -> None:
        self._end(None if status == "success" else sys.exception() or KeyboardInterrupt())

    def _begin(self, trainer: Any, module: Any) -> None:
        self._end(None)
        name, has_checkpoint = self._name, trainer.global_step > 0
        if has_checkpoint and not self._resumes:
            name = latest_run_name(name)
        steps = trainer.estimated_stepping_batches
        self._is_stopping = self._has_ended = False
        self._watch = Watch(name, self._resumes or has_checkpoint, saves_at_stop=True)
        self._watch._start(
            model=module,
            tokenizer=self._tokenizer,
            optimizer=trainer.optimizers[0] if len(trainer.optimizers) == 1 else None,
            settings=self._settings,
            steps=steps if 0 < steps < float("inf") else None,
            generate=self._generate,
            profiles=False,  # the forward and backward passes run inside the optimiser's step
        )
        self._watch._restart_at(max(trainer.global_step - 1, 0))

    def _log(self, step: int, values: Mapping[str, Any]) -> None:
        if self._watch and not self._has_ended:
            self._is_stopping |= self._watch._log(step, values)

    def _end(self, error: BaseException | None) -> None:
        if self._watch:
            self._watch._close(error)
            self._has_ended = True


class _Steps(pl.Callback):
    """Answers questions, and heeds a pause or a stop, after every batch."""

    def __init__(self, logger: LightningLogger) -> None:
        self.logger = logger

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        self.logger._begin(trainer, pl_module)

    def on_train_batch_end(self, trainer: Any, *_: Any, **__: Any) -> None:
        self.logger._log(max(trainer.global_step - 1, 0), {})  # Lightning logs its first step as 0
        trainer.should_stop |= self.logger._is_stopping

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self.logger._log(trainer.global_step, {})

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self.logger._end(KeyboardInterrupt() if trainer.received_sigterm else exception)

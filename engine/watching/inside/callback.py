"""`TrainerCallback`: `watch` for the Trainer of `transformers`."""

import weakref
from contextlib import suppress
from typing import Any

import transformers

from tx_tui.engine.watching.inside.watch import Watch
from tx_tui.engine.watching.script_runs import latest_run_name

_NOT_CHARTED = ("epoch", "num_input_tokens_seen", "total_flos", "train_runtime")
_TIMINGS = ("_runtime", "_per_second", "_time")


class TrainerCallback(transformers.TrainerCallback):
    """Makes a run of each `Trainer.train()`: `Trainer(..., callbacks=[TrainerCallback("name")])`.

    Questions need a tokenizer: the Trainer's `processing_class`, its collator's, or `tokenizer`.
    After `resume_from_checkpoint` it goes on in the same run, and with `resume` it always does.
    """

    def __init__(self, name: str, *, tokenizer: Any = None, resume: bool = False) -> None:
        self._name, self._tokenizer, self._resumes = name, tokenizer, resume
        self._watch: Watch | None = None
        self._stopping = False

    def on_train_begin(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        if self._watch:  # the Trainer tells no callback of an exception
            self._watch._close(KeyboardInterrupt())
        model, settings = parts.get("model"), {}
        with suppress(Exception):  # a subclass of either may hold anything
            settings = args.to_dict()
            settings["model"] = parts["model"].config.to_diff_dict()
        collator = getattr(parts.get("train_dataloader"), "collate_fn", None)
        collator = getattr(collator, "data_collator", collator)  # inside the Trainer's own
        tokenizers = (
            self._tokenizer,
            parts.get("processing_class"),
            getattr(collator, "tokenizer", None),
        )
        self._stopping = False
        name, has_checkpoint = self._name, state.global_step > 0
        if has_checkpoint and not self._resumes:
            with suppress(OSError):
                name = latest_run_name(str(name), output_dir=args.output_dir)
        self._watch = Watch(name, self._resumes or has_checkpoint, saves_at_stop=True)
        self._watch._start(
            model=model,
            tokenizer=next((each for each in tokenizers if each is not None), None),
            optimizer=parts.get("optimizer"),
            settings=settings,
            steps=state.max_steps,
        )
        self._watch._restart_at(state.global_step)
        # A notebook goes on after an interrupted `train()`. The run then ends with its Trainer.
        weakref.finalize(self, self._watch._close, KeyboardInterrupt()).atexit = False

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._log(state.global_step, {})
        if self._stopping:
            control.should_training_stop = True
            control.should_save |= args.save_strategy != "no"

    def on_prediction_step(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._log(state.global_step, {})  # so that a stop is heard during a long evaluation

    def on_log(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        logs = parts.get("logs") or {}
        if "train_runtime" in logs and "loss" not in logs:  # the closing summary is no point
            return
        charted = {
            _our_name(name): value
            for name, value in logs.items()
            if name not in (*_NOT_CHARTED, "learning_rate") and not name.endswith(_TIMINGS)
        }
        self._log(state.global_step, charted)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._watch:
            self._watch._close(None)
            self._watch = None

    def _log(self, step: int, values: dict[str, Any]) -> None:
        if self._watch:
            self._stopping |= self._watch._log(step, values)


def _our_name(name: str) -> str:
    if name.startswith("eval_"):
        return f"val/{name.removeprefix('eval_')}"
    return f"train/{name.removeprefix('train_')}"

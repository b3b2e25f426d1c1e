"""`watch`: a run around somebody's own training loop. Whatever fails in here, the loop goes on."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from tx_tui.corpora.common.atomic import append
from tx_tui.corpora.errors import UserError
from tx_tui.engine.hosting.progress import as_argument
from tx_tui.engine.runs.events import Metrics, encode
from tx_tui.engine.runs.inbox.commands import ControlState
from tx_tui.engine.runs.status import Ability
from tx_tui.engine.watching.inside.answers import ScriptAnswers, Writer
from tx_tui.engine.watching.inside.model_settings import model_settings
from tx_tui.engine.watching.inside.outcome import MainScript
from tx_tui.engine.watching.inside.ranks import Ranks
from tx_tui.engine.watching.inside.watched_run import WatchedRun
from tx_tui.engine.watching.shield import Shield

if TYPE_CHECKING:
    import torch

    from tx_tui.engine.training.profiling.hooks import HookedProfiler


class Watch:
    """A watched run of the user's own training loop, as `watch` returns it."""

    def __init__(self, name: str, resume: bool = False, saves_at_stop: bool = False) -> None:
        self.name = name
        """The run's name, which has a number at its end if the one asked for was taken."""
        self._run: WatchedRun | None = None
        self._ended_run: WatchedRun | None = None
        self._ranks: Ranks | None = None
        self._profiler: HookedProfiler | None = None
        self._is_sampling = False
        self._optimizer: Any = None
        self._control = ControlState()
        self._heeded_stops = 0
        self._own_rates: list[tuple[dict[str, Any], Any]] | None = None
        self._lr: float | None = None
        self._hooks = ExitStack()
        self._shield = Shield()
        self._process = os.getpid()
        self._resumes, self._saves_at_stop = resume, saves_at_stop
        self._script, self._earlier_error = MainScript(), sys.exception()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, _kind: object, error: BaseException | None, _trace: TracebackType | None
    ) -> None:
        self._close(error)

    def log(self, step: int, values: Mapping[str, Any] | None = None) -> None:
        """Chart the numbers and tensors in `values`, and keep its texts. It may be nested.

        It also answers questions, and waits while paused. After
        `tx-tui stop` it raises KeyboardInterrupt, as Ctrl+C would.
        """
        if self._log(step, values or {}):
            raise KeyboardInterrupt

    def close(self) -> None:
        """Ends the run. In a `finally` or an `except`, it ends with that exception."""
        error = sys.exception()
        is_new = error is not self._earlier_error and not isinstance(error, StopIteration)
        self._close(error if is_new else None)

    def _start(
        self,
        model: Any = None,
        tokenizer: Any = None,
        optimizer: Any = None,
        settings: object = None,
        steps: int | None = None,
        generate: Writer | None = None,
        profiles: bool = True,
    ) -> None:
        atexit.register(self._at_exit)
        with self._shield:
            self._ranks = Ranks()
            if optimizer is not None:
                with self._shield:
                    self._hook(optimizer)
            if self._ranks.rank:
                return
            answers = ScriptAnswers(model, tokenizer, generate)
            run = self._run = WatchedRun(
                str(self.name),
                settings,
                answers.answer,
                model_settings(answers.module),
                self._resumes,
            )
            self.name = run.folder.name
            if run.refusal:
                self._shield.say("resume", f"This is a new run, {self.name!r}. {run.refusal}")
            self._shield.say("start", f"Watch this run: tx-tui open {as_argument(run.folder)}")
            if answers.obstacle and not (tokenizer is None and generate is None):
                self._shield.say("model", answers.obstacle)
            run.status.abilities = () if answers.obstacle else ("answer",)
            run.status.steps = int(steps or 0)
            self._offer_controls(self._ranks.size == 1)
            if (live := answers.live) and live.module is not None:
                run.status.parameters, run.status.device = live.parameters, live.device
                if profiles and self._optimizer is not None:
                    from tx_tui.engine.training.profiling.hooks import HookedProfiler

                    self._profiler = HookedProfiler(model, live.module)
                    self._is_sampling = True
            run.write()

    def _restart_at(self, step: int) -> None:
        with self._shield:
            if self._run:
                self._run.restart_at(step)

    def _log(self, step: int, values: Mapping[str, Any]) -> bool:
        """Logs values, and returns whether the script is to stop. Mostly it only appends them."""
        if self._own_rates is not None:  # the optimiser's step raised
            self._restore_rates()
        if run := self._run:
            try:
                is_due = run.record(int(step), values, self._lr)
            except Exception as error:
                self._shield.report(error)
                is_due = True
            if is_due:
                self._attend(run)
            if is_due or self._is_sampling:
                self._write_sample(run)
        must_stop = self._control.stops > self._heeded_stops
        self._heeded_stops = self._control.stops
        return must_stop

    def _log_late(self, step: int, values: Mapping[str, Any]) -> None:
        with self._shield:
            if self._ended_run:
                self._ended_run.record_late(step, values)

    def _attend(self, run: WatchedRun) -> None:
        self._name_refused(run)
        with self._shield:
            run.write_if_due()
        with self._shield:
            if run.listen() and self._profiler:
                self._profiler.discard()
        if not (self._ranks and self._ranks.together):
            while self._ranks and self._ranks.size == 1 and self._decide().paused:
                pass
            self._control = run.control

    def _name_refused(self, run: WatchedRun) -> None:
        for name in run.pending.refused:
            self._shield.say(name, f"{name!r} is no single number and no text, so it is left out.")

    def _write_sample(self, run: WatchedRun) -> None:
        self._is_sampling = bool(self._profiler and not self._profiler.idle)
        with self._shield:
            if self._profiler and (sample := self._profiler.take_sample()):
                append(
                    run.folder.profile_path,
                    encode(Metrics(run.step, round(run.seconds, 3), 0, sample)),
                )

    def _decide(self) -> ControlState:
        """Returns rank 0's control state. If the run is paused, it first waits a moment."""
        run = self._run
        if run is None:
            return self._control
        if run.control.paused:
            with self._shield:
                if self._profiler:
                    self._profiler.discard()
                run.rest()
                if run.control.paused:
                    return run.control
        if run.control.paused or run.status.state == "paused":  # a fault ends a pause too
            with self._shield:
                run.end_pause()
        return run.control

    def _offer_controls(self, can: bool) -> None:
        if self._run:
            controls: list[Ability] = ["pause"] if self._optimizer is None else ["pause", "rate"]
            controls += ["stop"] if self._saves_at_stop else []
            others = [each for each in self._run.status.abilities if each not in controls]
            self._run.status.abilities = (*others, *(controls if can else ()))

    def _hook(self, optimizer: Any) -> None:
        import torch

        while hasattr(optimizer, "optimizer"):  # accelerate's and Lightning's wrappers
            optimizer = optimizer.optimizer
        if not isinstance(optimizer, torch.optim.Optimizer):
            raise UserError("`optimizer` is no torch.optim.Optimizer. Give a single one.")
        # Compiled code must not trace into ours.
        begin, end = map(torch.compiler.disable, (self._before_step, self._after_step))
        is_dynamo_compiling = getattr(torch.compiler, "is_dynamo_compiling", lambda: True)  # 2.3
        has_ranks = bool(self._ranks and self._ranks.size > 1)

        def before(stepping: torch.optim.Optimizer, *_: object) -> None:
            """Runs before each optimiser step.

            Mostly it only notes the rate, which is cheaper than a call.
            """
            is_plain = not (is_dynamo_compiling() or has_ranks or self._is_sampling)
            groups = stepping.param_groups if is_plain and self._control.factor == 1 else None
            if groups and isinstance(lr := groups[0].get("lr"), float):
                self._lr = lr
            else:
                begin(stepping)

        def after(*_: object) -> None:
            if self._own_rates is not None:
                end()

        self._hooks.enter_context(optimizer.register_step_pre_hook(before))
        self._hooks.enter_context(optimizer.register_step_post_hook(after))
        self._optimizer = optimizer

    def _before_step(self, optimizer: torch.optim.Optimizer) -> None:
        """Scales the rate for this optimiser step only, so that a scheduler never sees it."""
        if self._own_rates is not None:  # a subclass's step has called its parent's
            return
        self._own_rates = []
        if self._ranks and self._ranks.size > 1:
            with self._shield:
                if control := self._ranks.before_step(self._decide):
                    self._control = control
                    self._offer_controls(self._ranks.together)
        with self._shield:
            factor = self._control.factor
            for group in optimizer.param_groups if factor != 1 else ():
                if group.get("lr") is not None:
                    self._own_rates.append((group, group["lr"]))
                    group["lr"] = group["lr"] * factor
            lr = optimizer.param_groups[0].get("lr")
            is_readable = lr is not None and getattr(lr, "is_cpu", True)
            self._lr = float(lr) if lr is not None and is_readable else None
        self._profile(lambda profiler: profiler.before_update())

    def _after_step(self) -> None:
        self._restore_rates()
        self._profile(lambda profiler: profiler.after_update())

    def _profile(self, call: Callable[[HookedProfiler], None]) -> None:
        """Calls the profiler, and drops it if it fails, as it would fail again at every step."""
        if self._is_sampling and (profiler := self._profiler) and not profiler.idle:
            self._profiler = None
            with self._shield:
                call(profiler)
                self._profiler = profiler

    def _restore_rates(self) -> None:
        for group, lr in self._own_rates or ():
            group["lr"] = lr
        self._own_rates = None

    def _at_exit(self) -> None:
        self._close(self._script.error_at_exit())

    def _close(self, error: BaseException | None) -> None:
        if os.getpid() != self._process:  # a forked worker
            return
        atexit.unregister(self._at_exit)
        run, ranks, profiler = self._run, self._ranks, self._profiler
        self._run = self._ranks = self._profiler = self._optimizer = None
        self._restore_rates()
        self._hooks.close()
        with self._shield:
            if profiler:
                profiler.discard()
        with suppress(Exception):  # the other ranks may be gone
            if ranks:
                ranks.leave(ControlState(self._control.factor, False, self._control.stops))
        with self._shield:
            if run:
                self._name_refused(run)
                self._ended_run = run
                run.close(error)


def watch(
    name: str,
    *,
    model: torch.nn.Module | None = None,
    tokenizer: Any = None,
    optimizer: torch.optim.Optimizer | None = None,
    settings: object = None,
    steps: int | None = None,
    generate: Writer | None = None,
    resume: bool = False,
) -> Watch:
    """Make a run of your own training loop; call its `log` after every step.

    A `transformers` `model` with its `tokenizer` can be questioned as it trains. With `optimizer`
    the learning rate can be changed, and with `model` too, layers and step times are charted.
    `settings` is a dict, a dataclass or a namespace; `steps`, the planned total, gives an ETA.
    `generate` takes a prompt and returns a text, so that any model can be questioned.
    With `resume`, it goes on in the run of that name, if there is one.
    """
    started = Watch(name, resume)
    started._start(model, tokenizer, optimizer, settings, steps, generate)
    return started

"""The read-only engine: a process that answers from checkpoints or from a pretrained model.

Each line of its input is a `Question`. For each it writes any number of `Activity` lines, and
then a `Reply`. It takes no lock, writes nothing to a run, and ends when its input closes.
"""

import os
import sys
import threading
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from queue import SimpleQueue

import msgspec
import torch

from tx_tui.corpora.common.home import runs_dir
from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import Caution, UserError
from tx_tui.corpora.spec import Progress, no_progress
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.hosting.serving.read_only_link import EngineMessage
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.runs.checkpoint_index import WEIGHTS, best_first
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.queries import Question, Refusal, Reply
from tx_tui.engine.runs.status import Activity
from tx_tui.engine.runs.store.targets import split_pair
from tx_tui.engine.training.device import limit_threads
from tx_tui.engine.training.weights import StoredModel, load_model, with_other_adapter

_LOADED_PARAMETERS = 64_000_000

# The step asked for -> who answers, and at which step.
Opener = Callable[[int | None], tuple[Answerer, int | None]]


class Checkpoints:
    """A run's kept models. Those used last stay loaded."""

    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self._last: StoredModel | None = None
        self._loaded: dict[tuple[int, str | None], tuple[Answerer, int]] = {}

    def open(self, step: int | None) -> tuple[Answerer, int]:
        kept = best_first(self._run.checkpoints(), task_info(self._run.config().task).ranking)
        # With its digest, since a run that went back writes a step a second time.
        keys = ((each.step, each.sha256.get(WEIGHTS)) for each in kept if step in (None, each.step))
        key = next(keys, None)
        if key in self._loaded:
            self._loaded[key] = self._loaded.pop(key)
            return self._loaded[key]
        if self._last and self._last.task.config.train.lora:
            stored = with_other_adapter(self._last, self._run, step)
            _, (answerer, _) = self._loaded.popitem()
        else:
            stored = load_model(self._run, step, self._last.task if self._last else None)
            room = _LOADED_PARAMETERS // sum(each.numel() for each in stored.model.parameters())
            while len(self._loaded) > max(1, room):
                del self._loaded[next(iter(self._loaded))]
            answerer = stored.task.answerer(stored.model)
        self._last, opened = stored, (answerer, stored.checkpoint.step)
        self._loaded[opened[1], stored.checkpoint.sha256.get(WEIGHTS)] = opened
        return opened


def _pretrained(target: str, progress: Progress) -> Opener:
    name, pair = split_pair(target)

    @cache
    def load() -> Answerer:
        from tx_tui.engine.backbones.hf.loading import load_pretrained

        return load_pretrained(name, progress, pair)

    return lambda _step: (load(), None)


def _reply(opener: Opener, question: Question, progress: Progress = no_progress) -> Reply:
    try:
        with warnings.catch_warnings(record=True, action="always", category=Caution) as caught:
            answerer, step = opener(question.step)
        warning = " ".join(str(each.message) for each in caught if each.category is Caution)
        return Reply(question, answerer.answer(question.query, step, progress), step, warning)
    except UserError as error:
        return Reply(question, Refusal(str(error)), question.step)
    except Exception as error:  # a stranger's model can fail in any way, and the next may work
        cause = printable(f"{type(error).__name__}: {error}")[:200]
        reason = f"The model failed on this question ({cause}). Try another."
        return Reply(question, Refusal(reason), question.step)


def _listen(lines: SimpleQueue[bytes]) -> None:
    for line in sys.stdin.buffer:
        lines.put(line)
    os._exit(0)  # even in the middle of a download


def _any_training(run: RunFolder | None) -> bool:
    runs = [run] if run else []
    return any(each.is_live() for each in [*runs, *map(RunFolder, runs_dir().glob("*"))])


def main(kind: str, target: str) -> None:
    # Whatever a library prints must not get among the replies.
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    writing = threading.Lock()

    def send(output: EngineMessage) -> None:
        with writing:
            pipe.write(msgspec.json.encode(output) + b"\n")
            pipe.flush()

    def progress(what: str, done: int, total: int) -> None:
        send(EngineMessage(activity=Activity(what, done, total)))

    lines: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=[lines], daemon=True).start()
    limit_threads()
    run = RunFolder(Path(target)) if kind == "run" else None
    opener = Checkpoints(run).open if run else _pretrained(target, progress)
    threads = torch.get_num_threads()
    while True:
        question = msgspec.json.decode(lines.get(), type=Question)
        torch.set_num_threads(1 if _any_training(run) else threads)
        send(EngineMessage(reply=_reply(opener, question, progress)))


if __name__ == "__main__":
    main(*sys.argv[1:])

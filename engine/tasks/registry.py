"""The task behind each name of `presets.TASKS`."""

from typing import Any

from tx_tui.corpora.prepared import Corpus
from tx_tui.engine.config import RunConfig
from tx_tui.engine.presets import task_info
from tx_tui.engine.tasks.masked_words import MaskedWords
from tx_tui.engine.tasks.task import Task
from tx_tui.engine.tasks.translation import Copy, Translation

AnyTask = Task[Any, Any]

_TASKS: dict[str, type[AnyTask]] = {"copy": Copy, "translate": Translation, "cicero": MaskedWords}


def make_task(config: RunConfig, corpus: Corpus) -> AnyTask:
    return _TASKS[task_info(config.task).name](config, corpus)

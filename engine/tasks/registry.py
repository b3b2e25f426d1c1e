"""The task behind each name of `presets.TASKS`."""

from typing import Any

from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.tasks.masked_lm.task import MaskedLMTask
from tx_tui.engine.tasks.seq2seq.task import Copy, Translation
from tx_tui.engine.tasks.task import Task

AnyTask = Task[Any, Any]

_TASKS: dict[str, type[AnyTask]] = {"copy": Copy, "translate": Translation, "cicero": MaskedLMTask}


def make_task(config: RunConfig, corpus: Corpus) -> AnyTask:
    return _TASKS[task_info(config.task).name](config, corpus)

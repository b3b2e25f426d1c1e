"""What a lesson takes, in time and in downloads. These are too slow for the screen's thread."""

from rich.filesize import decimal

from tx_tui.corpora.sources.catalog import CATALOG, is_cached
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.specs import Lesson
from tx_tui.tui.shell.phrases import rough_time
from tx_tui.tui.widgets.start.lessons import quick_config


def time_needed(config: RunConfig) -> str:
    """Says about how long a run takes, or returns "" if that can't be told."""
    from tx_tui.engine.config.estimate import estimate_seconds

    seconds = estimate_seconds(config)
    return "" if seconds is None else f"about {rough_time(seconds)}"


def time_of(lesson: Lesson) -> str:
    return time_needed(quick_config(lesson))


def download_of(lesson: Lesson) -> str:
    """Says how much a lesson downloads, or returns "" if its data and model are on this machine."""
    size = 0
    entry = None if lesson.brings else CATALOG.get(quick_config(lesson).data.source)
    if entry and not is_cached(entry.name):
        size += entry.size_bytes
    if origin := task_info(lesson.task).origin:
        from huggingface_hub import try_to_load_from_cache

        if not isinstance(try_to_load_from_cache(origin.name, "model.safetensors"), str):
            size += origin.size_bytes
    return f"{decimal(size, precision=0)} to get" if size else ""


def uses_gpu(device: str = "auto") -> bool:
    from tx_tui.engine.machine.gpus import training_card

    return training_card(device) is not None

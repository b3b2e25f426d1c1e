"""What ten times the corpus costs: in preparation, and in each step of a `quick` run.

python -m benchmarks.scaling [--lines 20000] [--steps 20]
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import contenders
from benchmarks.sentences import sentences
from tx_tui.corpora.prepare import prepare
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.settings import build_config
from tx_tui.engine.tasks.task import AnyTask, make_task
from tx_tui.engine.training.device import choose_hardware

LEXICON = 300_000  # so large that more text keeps bringing new words, as real text does


def write_corpus(path: Path, lines: int, columns: int) -> Path:
    drawn = sentences(lines * columns, words=LEXICON)
    rows = zip(*[drawn] * columns, strict=True)
    path.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
    return path


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def load(task: str, path: Path) -> AnyTask:
    config = build_config(task, "quick", {"data": str(path)})
    return make_task(config, prepare(config.data, task_info(task).kind))


def medians(works: list[Callable[[], object]], rounds: int) -> list[float]:
    """In turns, so that a change in the machine's speed falls on all alike."""
    times = [[seconds(work) for work in works] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def compare(task: str, folder: Path, lines: int, steps: int) -> None:
    columns = 2 if task_info(task).kind == "pairs" else 1
    warm_up, *paths = (
        write_corpus(folder / f"{task}-{count}.txt", count, columns)
        for count in (lines // 10, lines, 10 * lines)
    )
    load(task, warm_up)  # imports are not preparation
    preparation = [seconds(partial(load, task, path)) for path in paths]
    tasks = [load(task, path) for path in paths]
    hardware = choose_hardware("cpu", "auto")
    rows = {
        "MB": [path.stat().st_size / 1e6 for path in paths],
        "preparation, s": preparation,
        "step, s": medians([contenders.ours(each, hardware).__next__ for each in tasks], steps),
    }
    draws = medians([partial(each.batch, 1) for each in tasks], steps)
    rows["its batch, ms"] = [1000 * draw for draw in draws]
    print(f"\n{task:<18}{'1×':>8}{'10×':>8}{'ratio':>8}")
    for label, (small, large) in rows.items():
        print(f"  {label:<16}{small:>8.2f}{large:>8.2f}{large / small:>7.1f}×", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=20_000, help="of the smaller corpus")
    parser.add_argument("--steps", type=int, default=20)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TX_TUI_HOME"] = folder  # an empty cache
        for task in "cicero", "translate":
            compare(task, Path(folder), arguments.lines, arguments.steps)


if __name__ == "__main__":
    main()

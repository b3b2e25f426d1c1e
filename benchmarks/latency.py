"""The time from Enter to the answer, and from a key to its letter, while a `quick` run trains.

It drives the real app without a terminal, with the engine in the app's own process. It exits with
1 if a median time to the answer is above the target.
"""

import argparse
import asyncio
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from textual import events
from textual.widgets import Input

from tx_tui.corpora.common.home import cache_dir
from tx_tui.engine.config.settings import build_config
from tx_tui.engine.hosting.launch import claim
from tx_tui.engine.runs.store.collection import create_run
from tx_tui.tui.app import TxTuiApp
from tx_tui.tui.widgets.playground.playground import Playground

TARGET_SECONDS = 0.3
RESTORE_SECONDS = 1
QUESTIONS = 21
FIRST_STEP = 30  # before that a translator writes on to its length limit
TEXTS = {
    "cicero": ("si vales, [MASK] est", "tu velim ad me [MASK] quam saepissime."),
    "restore": ("tu velim ad me scri[..]s", "frequenter ho[...]tus es ut epistulas colligerem"),
    "translate": ("Ein Hund läuft über die Wiese.", "Zwei Männer sitzen auf einer Bank im Park."),
    "gpt": ("ROMEO:", "First Citizen: We are"),  # to the first tokens
    "copy": ("3 5 7 1", "9 2 4 6 8 10 0"),
}


async def seconds_until(done: Callable[[], object], patience: float = 300) -> float:
    start = time.perf_counter()
    while not done():
        if time.perf_counter() - start > patience:
            raise TimeoutError(f"nothing happened for {patience} s")
        await asyncio.sleep(0.02)  # looking more often would take the GIL from the engine
    return time.perf_counter() - start


async def one_question(app: TxTuiApp, playground: Playground, text: str) -> tuple[float, float]:
    """Keys are posted as a terminal would: the pilot's own wait for an idle process."""
    field, view = playground.query_one(Input), playground.view
    await seconds_until(lambda: not playground.waiting)
    playground.focus_input()
    field.value, field.cursor_position = text, len(text)
    app.post_message(events.Key("space", " "))
    typed = await seconds_until(lambda: field.value != text)
    history_key = view.own.history_key
    app.post_message(events.Key("enter", None))
    answered = await seconds_until(lambda: view.own.history_key != history_key)
    assert view.own.answer, view.own.note
    return answered, typed


async def measure(task: str) -> list[tuple[float, float]]:
    trained = "cicero" if task == "restore" else task
    run = create_run(build_config(trained, "quick", {"train.steps": 100_000}))
    app = TxTuiApp(train=(run, claim(run)))
    try:
        async with app.run_test(size=(160, 48)):
            await seconds_until(
                lambda: run.status().step >= FIRST_STEP and app.screen.query(Playground)
            )
            playground = app.screen.query_one(Playground)
            await seconds_until(lambda: playground.view.inputs and playground.view.own.answer)
            while task == "restore" and playground.view.TITLE != "Restore":
                app.post_message(events.Key("6", "6"))
                await asyncio.sleep(2)
            times = []
            for index in range(1, QUESTIONS + 1):
                await asyncio.sleep(random.uniform(0, 0.3))  # at any moment of a step
                times.append(await one_question(app, playground, TEXTS[task][index % 2 - 1]))
            assert run.status().state == "training"
            return times
    finally:
        app.host.request_stop()
        app.host.close()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TEXTS, default=["cicero", "translate", "gpt"])
    tasks = parser.parse_args().tasks
    slow = False
    with tempfile.TemporaryDirectory() as home:
        cache_dir().mkdir(parents=True, exist_ok=True)
        Path(home, "cache").symlink_to(cache_dir())
        os.environ["TX_TUI_HOME"] = home
        print(
            f"{'task':<10} {'answer: median':>15} {'slowest':>8} {'key: median':>12} {'slowest':>8}"
        )
        for task in tasks:
            answers, keys = zip(*asyncio.run(measure(task)), strict=True)
            figures = (
                figure(times) for times in (answers, keys) for figure in (statistics.median, max)
            )
            print("{:<10} {:13.3f} s {:6.3f} s {:10.3f} s {:6.3f} s".format(task, *figures))
            slow |= statistics.median(answers) > (
                RESTORE_SECONDS if task == "restore" else TARGET_SECONDS
            )
    return int(slow)


if __name__ == "__main__":
    sys.exit(main())

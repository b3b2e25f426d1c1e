"""The chat lesson: its step against stock peft, its time to 95% exact, a checkpoint's size, and
the wait for the first token in Chat while it trains.

python benchmarks/chat.py [--steps 10] [--from hf:NAME]

The lesson runs twice as a command, with the model cached: alone, and with questions. Each kind of
step is timed in a process of its own, on the same batches and in the same precision.
"""

import argparse
import multiprocessing
import resource
import secrets
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tx_tui.corpora.errors import UserError
from tx_tui.engine.hosting.serving.client import QueryClient
from tx_tui.engine.runs.checkpoint_index import checkpoint_path
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.queries import Chat, Generated, Question, Reply
from tx_tui.engine.runs.store.collection import delete_run, find_run

GOAL = 0.95
WARM_UP = 3
QUESTION = Chat("As an ISO date: 9 March 1987", tokens=1, temperature=0, top_k=0, seed=0)


@contextmanager
def lesson(options: list[str]) -> Iterator[tuple[RunFolder, Callable[[], bool]]]:
    """Yields the run, and a function that waits a moment and tells whether it still trains."""
    name = f"benchmark-{secrets.token_hex(4)}"
    command = [sys.executable, "-m", "tx_tui.tui", "train", "chat", "--headless", "--name", name]
    process = subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL)

    def is_running() -> bool:
        time.sleep(0.1)
        return process.poll() is None

    run = None
    while run is None:
        try:
            run = find_run(name)
        except UserError:
            if not is_running():
                sys.exit(f"`{' '.join(command[3:] + options)}` failed. Run it to see why.")
    try:
        yield run, is_running
    finally:
        process.terminate()
        process.wait()
        delete_run(run)


def step_cost(path: Path, is_stock: bool, steps: int) -> tuple[float, float, str]:
    """Returns the median seconds of a step, the process's peak bytes, and the precision."""
    import peft
    import torch
    import transformers

    from tx_tui.corpora.tokenization.corpus import Corpus
    from tx_tui.engine.tasks.task import make_task
    from tx_tui.engine.training.device import choose_hardware
    from tx_tui.engine.training.trainer import Trainer

    run = RunFolder(path)
    config, hardware = run.config(), choose_hardware("cpu", run.config().precision)
    task, train = make_task(config, Corpus.load(run.corpus_dir)), config.train

    def stock_stepper() -> Callable[[int, float], None]:
        base = transformers.AutoModelForCausalLM.from_pretrained(
            run.corpus_dir, dtype=hardware.dtype
        )
        adapter = peft.LoraConfig(
            r=train.lora, lora_alpha=2 * train.lora, target_modules="all-linear"
        )
        model = peft.get_peft_model(base, adapter).train()
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(weights, train.lr, fused=True)

        def step(number: int, _lr: float) -> None:
            batch = task.batch(number)
            ids = torch.from_numpy(batch.ids)
            mask = torch.arange(ids.shape[1]) < torch.from_numpy(batch.lengths)[:, None]
            labels = ids.where(torch.from_numpy(batch.scored), -100)
            with hardware.autocast():
                loss = model(ids, attention_mask=mask.long(), labels=labels, use_cache=False).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, train.clip)
            optimizer.step()
            optimizer.zero_grad()

        return step

    with hardware.activated():
        step, times = stock_stepper() if is_stock else Trainer(task, hardware).step, []
        for number in range(1, WARM_UP + steps + 1):
            started = time.perf_counter()
            step(number, train.lr)
            times.append(time.perf_counter() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    unit = 1 if sys.platform == "darwin" else 1024
    return statistics.median(times[WARM_UP:]), peak * unit, hardware.precision


def compare_steps(run: RunFolder, steps: int) -> None:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        ours, stock = (pool.apply(step_cost, (run.path, flag, steps)) for flag in (False, True))
    print(f"Step in {ours[2]}: {ours[0]:.2f} s, stock {stock[0]:.2f} s: {stock[0] / ours[0]:.2f}x")
    print(f"Peak memory: {ours[1] / 1e6:,.0f} MB, stock {stock[1] / 1e6:,.0f} MB", flush=True)


def time_the_lesson(options: list[str], steps: int) -> None:
    started, seen = time.monotonic(), dict[int, tuple[float, float]]()
    with lesson(options) as (run, is_running):
        goes_on = True
        while goes_on:
            goes_on = is_running()
            for each in run.checkpoints():
                if each.scores:
                    seen.setdefault(
                        each.step, (time.monotonic() - started, each.scores["val/exact"])
                    )
        for step, (seconds, exact) in seen.items():
            print(f"  step {step:3}: {exact:6.1%} exact after {seconds:.0f} s")
        reached = (f"{seconds:.0f} s" for seconds, exact in seen.values() if exact >= GOAL)
        print(f"To {GOAL:.0%} exact: {next(reached, 'never')}")
        files = checkpoint_path(run.checkpoints_dir, max(seen)).iterdir()
        print(f"Checkpoint with its optimiser: {sum(f.stat().st_size for f in files) / 1e6:.1f} MB")
        compare_steps(run, steps)


def time_first_tokens(options: list[str], count: int) -> None:
    waits: list[float] = []
    with lesson(options) as (run, is_running):
        while is_running() and not run.status().step:
            pass
        client = QueryClient(run)
        while len(waits) < count and is_running():
            replies, asked = list[Reply](), time.monotonic()
            client.ask(Question("benchmark", QUESTION), replies.append)
            while not replies:
                time.sleep(0.01)
                client.poll()
            assert isinstance(replies[0].answer, Generated), replies[0].answer
            if run.is_live():  # or a checkpoint has answered
                waits.append(time.monotonic() - asked)
        client.close()
    if waits:
        print(f"First token: median {statistics.median(waits):.2f} s, longest {max(waits):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10, help="to time, and questions to ask")
    arguments, options = parser.parse_known_args()
    time_the_lesson(options, arguments.steps)
    time_first_tokens(options, arguments.steps)


if __name__ == "__main__":
    main()

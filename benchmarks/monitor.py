"""The monitor beside two other terminal monitors, each in a 160×48 pseudo-terminal.

    python benchmarks/monitor.py [launch] [large] [idle] [training] [--peers FOLDER]

The peers are installed from PyPI into a virtual environment of their own. Each reads one format,
and tx-tui is timed on the same files. A peer counts as done at its first curve, and tx-tui only
once it shows the last point. Exits with 1 if a target is missed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from terminal import BRAILLE, Terminal
from terminal_logs import LAST_LOSS, write_events, write_lightning, write_tensorboard

from tx_tui.corpora.common.home import runs_dir
from tx_tui.engine.config.settings import build_config
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.store.collection import create_run

PEERS = ("terminalboard==0.5.3", "lightning-metrics-tui==0.2.0", "plotext<6")
TX_TUI = Path(sys.executable).with_name("tx-tui")
LOADED = rf"[ m]{LAST_LOSS}\b".encode()
WATCH_SECONDS = 10

Line = tuple[str, bool | None]
"""A figure, and whether it meets its target if it has one."""


class Bench:
    def __init__(self, scratch: Path, peers: Path) -> None:
        self.scratch, self.peers = scratch, peers
        self.environment = {
            **os.environ,
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "XDG_STATE_HOME": str(scratch / "state"),
        }
        # An installed package has its bytecode, as the peers do.
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def start(self, *command: object) -> Terminal:
        return Terminal(command, self.environment)

    def peer(self, name: str) -> Path:
        program = self.peers / "bin" / name
        if not program.exists():
            venv.create(self.peers, with_pip=True)
            subprocess.run([program.with_name("pip"), "install", "--quiet", *PEERS], check=True)
        return program

    def logs(self, points: int) -> dict[str, tuple[Path, str]]:
        """For each foreign format, a folder and the peer that reads it."""
        events, table = self.scratch / f"events-{points}", self.scratch / f"table-{points}"
        if not events.exists():
            write_tensorboard(events, points)
            write_lightning(table, points)
        return {"TensorBoard": (events, "terminalboard"), "Lightning": (table, "ltui")}

    def small_run(self) -> str:
        if not (runs_dir() / "small").exists():
            command = [TX_TUI, "train", "copy", "--headless", "--name", "small", "--steps", "100"]
            subprocess.run(command, check=True, capture_output=True)
        return "small"

    def seconds(self, command: Sequence[object], pattern: bytes, repeats: int) -> float:
        def once() -> float:
            with self.start(*command) as terminal:
                return terminal.wait_for(pattern)

        return statistics.median(once() for _ in range(repeats))


def launch(bench: Bench) -> Iterator[Line]:
    """Launch to first chart, small run (target: under 0.6 s)"""
    ours = bench.seconds([TX_TUI, "open", bench.small_run()], BRAILLE, 5)
    yield f"our run: {ours:.2f} s", ours < 0.6
    for kind, (folder, peer) in bench.logs(300).items():
        ours = bench.seconds([TX_TUI, "open", folder], BRAILLE, 5)
        theirs = bench.seconds([bench.peer(peer), folder], BRAILLE, 5)
        yield f"{kind}: {ours:.2f} s; {peer} {theirs:.2f} s; ratio {ours / theirs:.2f}", ours < 0.6


def large(bench: Bench) -> Iterator[Line]:
    """3 series, loaded and drawn (targets: beat the peers; 10× points in 10× time, 300 MB)"""
    for kind in ("TensorBoard", "Lightning", "our events"):
        if kind == "our events":
            run = create_run(build_config("copy"))
            some = write_events(run, 100_000).rename(bench.scratch / "some.jsonl")
            many = write_events(run, 1_000_000).rename(bench.scratch / "many.jsonl")
            peer = None
        else:
            (some, peer), (many, _) = bench.logs(100_000)[kind], bench.logs(1_000_000)[kind]
        ours = bench.seconds([TX_TUI, "open", some], LOADED, 3)
        if peer:
            theirs = bench.seconds([bench.peer(peer), some], BRAILLE, 3)
            beside = f"{peer} {theirs:.2f} s; ratio {ours / theirs:.2f}"
            yield f"{kind}, 100,000 points: {ours:.2f} s; {beside}", ours < theirs
        else:
            yield f"{kind}, 100,000 points: {ours:.2f} s", None
        with bench.start(TX_TUI, "open", many) as terminal:
            terminal.wait_for(BRAILLE)
            while_loading = terminal.answer_time("S", b"smoothing strong")
            seconds = terminal.wait_for(LOADED)
            terminal.drain(0.3)
            after = terminal.answer_time("S", b"smoothing off")
            megabytes = terminal.peak_bytes / 1e6
        yield (
            f"{kind}, 1,000,000 points: {seconds:.1f} s, {seconds / ours:.1f}×; {megabytes:.0f} MB;"
            f" a key takes {while_loading:.2f} s while loading, {after:.2f} s after",
            seconds <= 10 * ours and megabytes < 300 and max(while_loading, after) < 1,
        )


def idle(bench: Bench) -> Iterator[Line]:
    """When nothing changes (target: under 1% of a core, and no output)"""
    commands = {"tx-tui, our run": [TX_TUI, "open", bench.small_run()]}
    for kind, (folder, peer) in bench.logs(300).items():
        commands[f"tx-tui, {kind}"] = [TX_TUI, "open", folder]
        commands[peer] = [bench.peer(peer), folder]
    with ExitStack() as stack:
        terminals = {name: stack.enter_context(bench.start(*c)) for name, c in commands.items()}

        def watch() -> dict[str, tuple[float, int]]:
            for _ in range(10):
                for terminal in terminals.values():
                    terminal.drain(WATCH_SECONDS / 10 / len(terminals))
            return {name: (each.cpu_seconds(), each.written) for name, each in terminals.items()}

        watch()
        before, after = watch(), watch()  # by then the playground has loaded its model
    for name in terminals:
        cpu, written = (end - start for start, end in zip(before[name], after[name], strict=True))
        met = cpu / WATCH_SECONDS < 0.01 and not written
        text = f"{name}: {cpu / WATCH_SECONDS:.1%}, {written} bytes"
        yield text, met if name.startswith("tx-tui") else None


def training(bench: Bench) -> Iterator[Line]:
    """Training on numbers (targets: 90% of headless speed, under 30 kB/s)"""

    def pace(terminal: Terminal, name: str, wait: Callable[[float], None]) -> tuple[float, float]:
        run = RunFolder(runs_dir() / name)
        while run.status().step < 20:
            terminal.drain(0.2)
        step, written, started = run.status().step, terminal.written, time.perf_counter()
        wait(WATCH_SECONDS)
        steps, seconds = run.status().step - step, time.perf_counter() - started
        return steps / seconds, (terminal.written - written) / seconds / 1000

    command = [TX_TUI, "train", "translate", "--data", "numbers", "--steps", "100000", "--name"]
    with bench.start(*command, "before", "--headless") as terminal:
        before, _ = pace(terminal, "before", terminal.drain)
    with bench.start(*command, "watched") as terminal:
        watched, output = pace(terminal, "watched", terminal.drain)
        blocked, _ = pace(terminal, "watched", time.sleep)
    with bench.start(*command, "after", "--headless") as terminal:
        after, _ = pace(terminal, "after", terminal.drain)
    headless = (before + after) / 2
    yield f"headless: {before:.1f} steps/s before, {after:.1f} after", None
    yield f"with the app: {watched / headless:.0%} of that", watched >= 0.9 * headless
    yield f"with a terminal that nobody reads: {blocked / headless:.0%}", blocked >= 0.9 * headless
    yield f"terminal output: {output:.1f} kB/s", output < 30


def main() -> int:
    parts = {part.__name__: part for part in (launch, large, idle, training)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--peers", type=Path, help="keep the peers' environment here")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TX_TUI_HOME"] = folder
        bench = Bench(Path(folder), options.peers or Path(folder, "peers"))
        for name in options.parts or parts:
            print(parts[name].__doc__, flush=True)
            for text, met in parts[name](bench):
                print(f"  {text}{'  MISSED' if met is False else ''}", flush=True)
                missed |= met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

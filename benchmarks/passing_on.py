"""22 MB of a script's output through `run --headless`, against a pipe to `cat`.

`python -m benchmarks.passing_on [ROUNDS]`. Every line has metrics. Starting up, measured with a
script that prints nothing, is taken off each time. `run` tells Python not to buffer its output, so
the pipe is timed both ways.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import zlib

from tx_tui.engine.runs.store.collection import list_runs

LINES, ROUNDS = 400_000, 3
SCRIPT = """import sys
for n in range(int(sys.argv[1])):
    print(f"step {n:6d} | loss {9 / (n + 1):.6f} | lr 3.0e-04 | acc {n % 97 / 97:.4f}")"""
WAYS = {
    "a pipe": ["sh", "-c", '"$@" | cat', "sh"],
    "a pipe, unbuffered": ["sh", "-c", 'PYTHONUNBUFFERED=1 "$@" | cat', "sh"],
    "tx-tui run": [
        sys.executable,
        "-c",
        "from tx_tui.tui.cli.main import main; main()",
        "run",
        "--",
    ],
}


def timed(way: list[str], lines: int) -> tuple[float, bytes]:
    command = [*way, sys.executable, "-c", SCRIPT, str(lines)]
    started = time.perf_counter()
    output = subprocess.run(command, capture_output=True, check=True).stdout
    seconds = time.perf_counter() - started
    while any(run.is_live() for run in list_runs()):  # charting would slow what is timed next
        time.sleep(0.1)
    return seconds, output


def main(rounds: int = ROUNDS) -> None:
    seconds: dict[str, list[float]] = {name: [] for name in WAYS}
    outputs = set()
    for _ in range(rounds):
        for name, way in WAYS.items():
            spent, output = timed(way, LINES)
            seconds[name].append(spent - timed(way, 0)[0])
            outputs.add((len(output), zlib.crc32(output)))
    ((size, _),) = outputs  # every way gave the same bytes
    medians = {name: statistics.median(each) for name, each in seconds.items()}
    for name, median in medians.items():
        ratio = median / medians["a pipe"]
        print(f"{size / 1e6:.0f} MB through {name:20} {median:.2f} s, {ratio:.2f} times a pipe's")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TX_TUI_HOME"] = home
        os.environ.pop("PYTHONUNBUFFERED", None)
        main(*map(int, sys.argv[1:]))

"""What `watch` adds to a step of about 10 ms: `python -m benchmarks.watching`.

Rounds with and without it alternate, and the median of their ratios is printed. `in log` is the
time spent inside `log` alone.
"""

import os
import statistics
import tempfile
import time
from contextlib import nullcontext

import torch
from torch import nn

from tx_tui.engine import watch

STEP_SECONDS = 0.010
ROUNDS, STEPS = 9, 300


def one_round(rows: int, steps: int, watched: bool) -> tuple[float, float]:
    """Seconds for each step, and the part of them in `log`."""
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(64, 2, 128, dropout=0, batch_first=True)
    model = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    inputs, in_log = torch.randn(1, rows, 64), 0.0
    with watch("overhead", model=model, optimizer=optimizer) if watched else nullcontext() as run:
        started = time.perf_counter()
        for step in range(1, steps + 1):
            loss = (model(inputs) - inputs).square().mean()
            loss.backward()
            norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            if run:
                before = time.perf_counter()
                run.log(step, {"train/loss": loss, "train/grad_norm": norm})
                in_log += time.perf_counter() - before
        return (time.perf_counter() - started) / steps, in_log / steps


def main() -> None:
    torch.set_num_threads(1)
    one_round(8, 20, False)
    rows = next(n for n in range(8, 4096, 8) if one_round(n, 20, False)[0] >= STEP_SECONDS)
    pairs = [[one_round(rows, STEPS, on) for on in (False, True)] for _ in range(ROUNDS)]
    step = statistics.median(plain for (plain, _), _ in pairs)
    ratios = sorted(watched / plain for (plain, _), (watched, _) in pairs)
    in_log = statistics.median(spent for _, (_, spent) in pairs)
    print(f"step     {1000 * step:.1f} ms")
    print(f"in log   {1e6 * in_log:.0f} µs, {in_log / step:.2%}")
    print(f"in all   x{statistics.median(ratios):.3f} (from {ratios[0]:.3f} to {ratios[-1]:.3f})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TX_TUI_HOME"] = home
        main()

"""What `watch` adds to a step of about 10 ms: `python -m benchmarks.watching`.

Rounds with and without it alternate, and the median of their ratios is printed. That ratio is
noisy, so `added` times the two places where we run: `log`, and our hooks around the update.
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
    """Seconds for each step, and the part of them in the update and `log`."""
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(64, 2, 128, dropout=0, batch_first=True)
    model = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    inputs, in_update = torch.randn(1, rows, 64), 0.0
    with watch("overhead", model=model, optimizer=optimizer) if watched else nullcontext() as run:
        started = time.perf_counter()
        for step in range(1, steps + 1):
            loss = (model(inputs) - inputs).square().mean()
            loss.backward()
            norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            before = time.perf_counter()
            optimizer.step()
            if run:
                run.log(step, {"train/loss": loss, "train/grad_norm": norm})
            in_update += time.perf_counter() - before
            optimizer.zero_grad()
        return (time.perf_counter() - started) / steps, in_update / steps


def main() -> None:
    torch.set_num_threads(1)
    one_round(8, 20, False)
    rows = next(n for n in range(8, 4096, 8) if one_round(n, 20, False)[0] >= STEP_SECONDS)
    pairs = [[one_round(rows, STEPS, on) for on in (False, True)] for _ in range(ROUNDS)]
    step = statistics.median(plain for (plain, _), _ in pairs)
    ratios = sorted(watched / plain for (plain, _), (watched, _) in pairs)
    added = statistics.median(watched - plain for (_, plain), (_, watched) in pairs)
    print(f"step     {1000 * step:.1f} ms")
    print(f"added    {1e6 * added:.0f} µs, {added / STEP_SECONDS:.2%} of a 10 ms step")
    print(f"in all   x{statistics.median(ratios):.3f} (from {ratios[0]:.3f} to {ratios[-1]:.3f})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TX_TUI_HOME"] = home
        main()

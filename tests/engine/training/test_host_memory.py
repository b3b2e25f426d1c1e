import os
import subprocess
import sys

import pytest

from tx_tui.engine.training.device import choose_hardware

# A process of its own: the caches are sized at their first use.
GROWTH_OVER_NEW_SHAPES = """
import psutil, torch
from tx_tui.engine.training.device import choose_hardware

def megabytes_after(row_counts):
    weight = torch.ones(128, 128, dtype=torch.bfloat16)
    for rows in row_counts:
        torch.ones(rows, 128, dtype=torch.bfloat16) @ weight
    return psutil.Process().memory_info().rss / 1e6

torch.nn.functional.gelu(torch.ones(64, 64))  # as a question to a loaded model does
choose_hardware("cpu", "bf16").activate()
before = megabytes_after(range(64, 400))
print(megabytes_after(range(400, 1000)) - before)
"""


@pytest.mark.skipif(choose_hardware("cpu").precision != "bf16", reason="needs native bf16")
def test_memory_does_not_grow_with_each_new_batch_shape():
    unset = {name: value for name, value in os.environ.items() if "CACHE_CAPACITY" not in name}
    growth = subprocess.check_output([sys.executable, "-c", GROWTH_OVER_NEW_SHAPES], env=unset)
    assert float(growth) < 200  # about 80, and 400 with the caches as torch sizes them

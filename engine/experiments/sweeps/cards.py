"""Which GPUs a sweep may take. Needs no torch."""

import os
from contextlib import suppress

from tx_tui.engine.machine.gpus import training_card

_DESKTOP_SHARE = 0.15  # of its memory; a container can't see the processes of other jobs


def free_cards() -> list[str]:
    """Lists the free GPUs as CUDA_VISIBLE_DEVICES names them. Any that it names counts as free."""
    if training_card() is None:
        return []
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return [name.strip() for name in visible.split(",") if name.strip()]

    import pynvml

    free = []
    for index in range(pynvml.nvmlDeviceGetCount()):
        with suppress(pynvml.NVMLError):  # another job's card
            card = pynvml.nvmlDeviceGetHandleByIndex(index)
            memory = pynvml.nvmlDeviceGetMemoryInfo(card)
            is_idle = not pynvml.nvmlDeviceGetComputeRunningProcesses(card)
            if is_idle and memory.used < _DESKTOP_SHARE * memory.total:
                free.append(pynvml.nvmlDeviceGetUUID(card))  # CUDA counts in another order
    return free

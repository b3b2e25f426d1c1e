"""The processes that train one model together. A lone process is a group of one rank."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from enum import IntEnum

import torch
from torch import Tensor
from torch import distributed as dist

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.training.device import Hardware, hardware_for

# How long rank 0 may be busy by itself, validating or saving. A pause sends WAIT all the while.
_PATIENCE = timedelta(seconds=float(os.environ.get("TX_TUI_RANK_TIMEOUT", 1800)))

RANK_OUT_OF_MEMORY = "Out of memory. Start again with a higher train.accumulate."


class Instruction(IntEnum):
    WAIT = 0
    STEP = 1
    END = 2


class ProcessGroup:
    rank = 0
    size = 1

    def hardware(self, config: RunConfig) -> Hardware:
        return hardware_for(config, config.device)

    def broadcast(
        self, instruction: Instruction, step: int = 0, lr: float = 0.0, micro_batches: int = 1
    ) -> None:
        pass

    def share(self, content: bytes) -> bytes:
        """Returns rank 0's `content` on every rank."""
        return content

    def sum(self, value: Tensor) -> Tensor:
        return value


class TorchrunGroup(ProcessGroup):
    """The ranks under torchrun. Orders travel as CPU tensors, so they never wait for a GPU."""

    def __init__(self) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()

    def hardware(self, config: RunConfig) -> Hardware:
        device = config.device
        if device.startswith("cuda") or (device == "auto" and torch.cuda.is_available()):
            first = int(device.partition(":")[2] or 0)
            device = f"cuda:{first + int(os.environ['LOCAL_RANK'])}"
        return hardware_for(config, device)

    def broadcast(
        self, instruction: Instruction, step: int = 0, lr: float = 0.0, micro_batches: int = 1
    ) -> None:
        dist.broadcast(
            torch.tensor([instruction, step, lr, micro_batches], dtype=torch.float64), src=0
        )

    def receive(self) -> tuple[Instruction, int, float, int]:
        message = torch.zeros(4, dtype=torch.float64)
        dist.broadcast(message, src=0)
        instruction, step, lr, micro_batches = message.tolist()
        return Instruction(int(instruction)), int(step), lr, int(micro_batches)

    def share(self, content: bytes) -> bytes:
        size = torch.tensor(len(content))
        dist.broadcast(size, src=0)
        buffer = bytearray(content if self.rank == 0 else int(size))
        dist.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), src=0)
        return bytes(buffer)

    def sum(self, value: Tensor) -> Tensor:
        dist.all_reduce(value)
        return value


@contextmanager
def torchrun_group() -> Iterator[TorchrunGroup]:
    has_nccl = torch.cuda.is_available() and dist.is_nccl_available()
    try:
        dist.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo", timeout=_PATIENCE)
        yield TorchrunGroup()
    except RuntimeError as error:
        # gloo raises a plain RuntimeError, which names its source file.
        if not isinstance(error, dist.DistError) and "gloo" not in str(error):
            raise
        raise UserError(
            "Another rank of this run ended or can't be reached. Resume the run; its engine.log "
            "or torchrun's output names the rank."
        ) from error
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()

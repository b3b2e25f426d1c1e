"""Ranks above 0. They get all they need from rank 0, so nodes need no shared file system."""

import sys
import tempfile
from pathlib import Path

import msgspec
import safetensors.torch

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.runs.checkpoint_index import BASE_WEIGHTS
from tx_tui.engine.runs.folder import decode_config, encode_config
from tx_tui.engine.tasks.task import AnyTask, make_task
from tx_tui.engine.training.device import is_out_of_memory
from tx_tui.engine.training.distributed import (
    RANK_OUT_OF_MEMORY,
    Instruction,
    ProcessGroup,
    torchrun_group,
)
from tx_tui.engine.training.trainer import Trainer
from tx_tui.engine.training.weights import copy_into, weights_of


class _TaskMessage(msgspec.Struct):
    config: bytes
    corpus: dict[str, bytes]


def send_task(group: ProcessGroup, task: AnyTask) -> None:
    paths = (path for path in task.corpus.folder.iterdir() if path.name != BASE_WEIGHTS)
    files = {path.name: path.read_bytes() for path in paths}
    group.share(msgspec.msgpack.encode(_TaskMessage(encode_config(task.config), files)))


def share_state(trainer: Trainer) -> None:
    """Every rank calls this, and ends up with rank 0's weights and optimiser."""
    group = trainer.group
    for tensors in weights_of(trainer.model), trainer.optimizer.state:
        content = group.share(safetensors.torch.save(tensors) if group.rank == 0 else b"")
        copy_into(tensors, safetensors.torch.load(content))
    trainer.loss_scale = float(group.share(str(trainer.loss_scale).encode()))


def follow_rank_zero() -> None:
    try:
        with torchrun_group() as group, tempfile.TemporaryDirectory() as folder:
            message = msgspec.msgpack.decode(group.share(b""), type=_TaskMessage)
            for name, content in message.corpus.items():
                Path(folder, Path(name).name).write_bytes(content)
            config = decode_config(message.config)
            hardware = group.hardware(config)
            hardware.activate()
            trainer = Trainer(make_task(config, Corpus.load(Path(folder))), hardware, group)
            share_state(trainer)
            while True:
                instruction, step, lr, trainer.micro_batches = group.receive()
                if instruction == Instruction.END:
                    return
                if instruction == Instruction.STEP:
                    trainer.step(step, lr)
    except UserError as error:
        sys.exit(str(error))
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        sys.exit(RANK_OUT_OF_MEMORY)

"""Ranks above 0. They get all they need from rank 0, so nodes need no shared file system."""

import sys
import tempfile
from pathlib import Path

import msgspec
import safetensors.torch

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.tasks.registry import AnyTask, make_task
from tx_tui.engine.training.device import is_out_of_memory
from tx_tui.engine.training.distributed import RANK_OUT_OF_MEMORY, Order, Team, torchrun_team
from tx_tui.engine.training.trainer import Trainer
from tx_tui.engine.training.weights import copy_into, weights_of


class _Briefing(msgspec.Struct):
    config: RunConfig
    corpus: dict[str, bytes]


def send_task(team: Team, task: AnyTask) -> None:
    files = {path.name: path.read_bytes() for path in task.corpus.folder.iterdir()}
    team.share(msgspec.msgpack.encode(_Briefing(task.config, files)))


def share_state(trainer: Trainer) -> None:
    """Every rank calls this, and ends up with rank 0's weights and optimiser."""
    team = trainer.team
    for tensors in weights_of(trainer.model), trainer.optimizer.state:
        content = team.share(safetensors.torch.save(tensors) if team.rank == 0 else b"")
        copy_into(tensors, safetensors.torch.load(content))
    trainer.loss_scale = float(team.share(str(trainer.loss_scale).encode()))


def follow_leader() -> None:
    try:
        with torchrun_team() as team, tempfile.TemporaryDirectory() as folder:
            briefing = msgspec.msgpack.decode(team.share(b""), type=_Briefing)
            for name, content in briefing.corpus.items():
                Path(folder, Path(name).name).write_bytes(content)
            hardware = team.hardware(briefing.config)
            hardware.activate()
            trainer = Trainer(make_task(briefing.config, Corpus.load(Path(folder))), hardware, team)
            share_state(trainer)
            while True:
                order, step, lr, trainer.parts = team.hear()
                if order == Order.END:
                    return
                if order == Order.STEP:
                    trainer.step(step, lr)
    except UserError as error:
        sys.exit(str(error))
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        sys.exit(RANK_OUT_OF_MEMORY)

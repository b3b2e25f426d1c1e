"""Ways to train the same model on the same batches. Each is a stream of tokens trained."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.plain import PlainBert, PlainTranslator, plain_loss
from tx_tui.corpora.prepare import prepare
from tx_tui.corpora.tokenization.tokenizer import PAD
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.settings import build_config, with_changes
from tx_tui.engine.tasks.masked_lm.masking import MaskAction, MaskedWindows
from tx_tui.engine.tasks.seq2seq.batches import Pairs
from tx_tui.engine.tasks.task import AnyTask, make_task, on_device
from tx_tui.engine.training.device import Hardware
from tx_tui.engine.training.trainer import Trainer

TUTORIAL_LENGTH = 72  # The Annotated Transformer pads every sentence to this
LR = 1e-5


@dataclass(frozen=True)
class Case:
    task: str
    preset: str

    def load(self) -> AnyTask:
        config = build_config(self.task, self.preset)
        return make_task(config, prepare(config.data, task_info(self.task).kind))


def ours(task: AnyTask, hardware: Hardware) -> Iterator[int]:
    hardware.activate()
    trainer = Trainer(task, hardware)
    for step in itertools.count(1):
        yield trainer.step(step, LR).tokens
        if trainer.setbacks:  # the row would be of something else than it says
            raise RuntimeError(trainer.setbacks[0])


def eager(task: AnyTask, hardware: Hardware) -> Iterator[int]:
    """Ours, without CUDA graphs."""
    config = with_changes(task.config, {"train.graphs": False})
    return ours(make_task(config, task.corpus), hardware)


def plain(task: AnyTask, hardware: Hardware) -> Iterator[int]:
    """As the tutorials have it: fp32, a head at a time, every position scored, the loss read."""
    config, sizes = task.config.model, (task.tokenizer.size, task.tokenizer.output_size)
    is_bert = config.architecture != "encoder-decoder"
    model = PlainBert(config, sizes[1]) if is_bert else PlainTranslator(config, *sizes)
    model.to(hardware.device)
    for part in _optimised_parts(task, model):
        if isinstance(part, MaskedWindows):
            ids, actions, truth = on_device(model, part.ids, part.actions, part.truth)
            loss = plain_loss(model(ids), actions >= MaskAction.MASKED, truth)
        else:
            sides = on_device(model, part.source, part.decoder_input, part.target)
            source, shifted, target = (
                functional.pad(side, (0, TUTORIAL_LENGTH - side.shape[1]), value=PAD)
                for side in sides
            )
            smoothing = task.config.train.label_smoothing
            loss = plain_loss(model(source, shifted), target != PAD, target, smoothing)
        loss.backward()
        loss.item()
        yield part.tokens


def stock(task: AnyTask, hardware: Hardware) -> Iterator[int]:
    """The `transformers` class that the preset exports to, with its own loss."""
    from tx_tui.engine.backbones.own.to_hf import hf_model

    hardware.activate()
    model = hf_model(task.new_model(), task.config.model).to(hardware.device).train()
    for part in _optimised_parts(task, model):
        if isinstance(part, MaskedWindows):
            labels = np.where(part.actions >= MaskAction.MASKED, part.truth, -100)
            inputs = {"input_ids": part.ids, "labels": labels}
        else:
            labels = np.ascontiguousarray(np.where(part.target == PAD, -100, part.target))
            inputs = {"input_ids": part.source, "labels": labels}
        tensors = dict(zip(inputs, on_device(model, *inputs.values()), strict=True))
        with hardware.autocast():
            loss = model(**tensors, attention_mask=tensors["input_ids"] != PAD).loss
        loss.backward()
        yield part.tokens


def _optimised_parts(task: AnyTask, model: nn.Module) -> Iterator[MaskedWindows | Pairs]:
    """Each batch in unsorted micro-batches, with a step of torch's AdamW before each batch."""
    optimizer = torch.optim.AdamW(model.parameters(), LR)
    for step in itertools.count(1):
        batch = task.batch(step)
        rows = np.random.default_rng(step).permutation(batch.rows)
        yield from map(batch.take, np.array_split(rows, task.config.train.accumulate))
        optimizer.step()
        optimizer.zero_grad()

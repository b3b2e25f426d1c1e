"""A run's settings: what each means, its bounds, and how they are stored."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from tx_tui.corpora.spec import DataSpec

FORMAT = 1
PRETRAINED_PREFIX = "hf:"
MAX_STEPS = 100_000_000
MAX_CONTEXT = 1_048_576
DEVICE_PATTERN = r"^(auto|cpu|mps|cuda(:\d+)?)$"

Precision = Literal["auto", "fp32", "bf16", "fp16"]


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class ModelConfig(Section, frozen=True, kw_only=True):
    architecture: Annotated[str, Meta(description="the kind of model")]
    width: Annotated[int, Meta(ge=4, le=16384, description="size of a token's vector")]
    heads: Annotated[int, Meta(ge=1, le=256, description="attention heads in a layer")]
    layers: Annotated[int, Meta(ge=1, le=128, description="layers in each stack")]
    feed_forward: Annotated[int, Meta(ge=4, le=65536, description="feed-forward width")]
    dropout: Annotated[float, Meta(ge=0, lt=1, description="share of layer outputs dropped")] = 0.0
    inner_dropout: Annotated[
        float, Meta(ge=0, lt=1, description="the same inside attention and feed-forward")
    ] = 0.0
    context: Annotated[int, Meta(ge=8, le=MAX_CONTEXT, description="most tokens read at once")] = (
        256
    )
    positions: Annotated[
        Literal["auto", "learned", "sinusoidal", "rotary"],
        Meta(description="how order is told; auto is the architecture's own"),
    ] = "auto"
    rotary_base: Annotated[
        float, Meta(ge=1, le=1e9, description="the lower, the faster rotary positions turn")
    ] = 10_000.0
    locality: Annotated[
        float, Meta(ge=0, le=100, description="a rotary head's score for a neighbour, at the start")
    ] = 0.0
    tie_embeddings: Annotated[
        bool, Meta(description="one table for input and output embeddings")
    ] = True


class Extension(Section, frozen=True):
    """A change of a run's length: at step `start`, the plan to end at `planned` was given up."""

    start: int
    planned: int


class TrainConfig(Section, frozen=True, kw_only=True):
    steps: Annotated[int, Meta(ge=1, le=MAX_STEPS, description="optimiser steps in all")]
    minutes: Annotated[
        float, Meta(ge=0, le=100_000, description="if above 0, measured once into steps")
    ] = 0.0
    max_epochs: Annotated[
        int, Meta(ge=0, description="if above 0, fewer steps on a small corpus")
    ] = 0
    batch_size: Annotated[int, Meta(ge=1, le=65536, description="most sequences in a step")]
    batch_tokens: Annotated[
        int, Meta(ge=0, le=4_000_000, description="if above 0, pairs of like length up to this")
    ] = 0
    accumulate: Annotated[
        int, Meta(ge=1, le=65536, description="gradient accumulation: micro-batches in a step")
    ] = 1
    optimizer: Annotated[Literal["muon", "adamw"], Meta(description="the update rule")] = "muon"
    lr: Annotated[float, Meta(gt=0, le=1e6, description="peak learning rate")]
    schedule: Annotated[
        Literal["linear", "constant", "noam", "cosine"], Meta(description="the rate after warm-up")
    ] = "linear"
    warmup: Annotated[float, Meta(ge=0, le=1, description="share of the steps")] = 0.05
    momentum: Annotated[float, Meta(ge=0, lt=1, description="Muon's decay of past steps")] = 0.95
    beta1: Annotated[float, Meta(ge=0, lt=1, description="Adam's first decay")] = 0.9
    beta2: Annotated[float, Meta(ge=0, lt=1, description="Adam's second decay")] = 0.98
    eps: Annotated[float, Meta(gt=0, le=1, description="Adam's epsilon")] = 1e-8
    weight_decay: Annotated[float, Meta(ge=0, le=10, description="decoupled decay")] = 0.0
    affix_share: Annotated[
        float, Meta(ge=0, lt=1, description="share of a token's rate for its stem and ending")
    ] = 0.0
    clip: Annotated[float, Meta(ge=0, le=1e6, description="if above 0, most gradient norm")] = 1.0
    label_smoothing: Annotated[
        float, Meta(ge=0, lt=1, description="share of the target spread over all tokens")
    ] = 0.0
    consistency: Annotated[
        float, Meta(ge=0, le=100, description="if above 0, two dropout passes must agree this much")
    ] = 0.0
    average: Annotated[
        float, Meta(ge=0, le=1, description="share of the last steps whose mean is the final model")
    ] = 0.0
    mask_rate: Annotated[
        float, Meta(gt=0, le=1, description="share of words chosen, in the end")
    ] = 0.15
    mask_start: Annotated[
        float, Meta(ge=0, le=1, description="if above 0, the share at the first step")
    ] = 0.0
    even_masks: Annotated[
        bool, Meta(description="words are chosen in turn, and seldom two neighbours")
    ] = False
    begun_rate: Annotated[
        float, Meta(gt=0, lt=1, description="share of hidden words in pieces that show their start")
    ] = 0.5
    pad_rate: Annotated[float, Meta(ge=0, le=1, description="share of windows cut short")] = 0.0
    focus: Annotated[
        float, Meta(ge=0, le=1, description="share of windows from the validated work")
    ] = 0.0
    split_rate: Annotated[
        float, Meta(ge=0, le=1, description="share of a labelled text's subwords cut in two")
    ] = 0.0
    validations: Annotated[int, Meta(ge=1, le=10_000, description="validations in a run")] = 10
    validation_size: Annotated[
        int, Meta(ge=1, description="most pairs or masks in a validation")
    ] = 20_000
    save_seconds: Annotated[
        float, Meta(ge=0, le=86_400, description="most time between checkpoints")
    ] = 60.0
    save_share: Annotated[
        float, Meta(ge=0, le=1, description="if above 0, slow saves are spaced to cost this share")
    ] = 0.0
    checkpoint_gb: Annotated[
        float, Meta(ge=0, le=1e6, description="if above 0, fewer checkpoints, to fit so many GB")
    ] = 0.0
    lora: Annotated[
        int, Meta(ge=0, le=1024, description="if above 0, train only an adapter of this rank")
    ] = 0
    compile: Annotated[bool, Meta(description="torch.compile the layers; slow to start")] = False
    graphs: Annotated[bool, Meta(description="on a GPU, replay each step as a CUDA graph")] = False
    lr_scale: Annotated[float, Meta(ge=0)] = 1.0
    """The product of the changes made to the learning rate since the start."""
    extensions: tuple[Extension, ...] = ()


class RunConfig(Section, frozen=True, kw_only=True):
    format: int = FORMAT
    task: str
    preset: str
    init_from: Annotated[
        str, Meta(description="a run or hf:NAME, whose weights and tokenizer it starts with")
    ] = ""
    seed: Annotated[int, Meta(ge=0, le=2**32 - 1, description="fixes all randomness")] = 0
    device: Annotated[
        str, Meta(pattern=DEVICE_PATTERN, description="auto, cpu, cuda, cuda:N or mps")
    ] = "auto"
    precision: Annotated[Precision, Meta(description="of matrix products")] = "auto"
    nproc: Annotated[int, Meta(ge=1, le=64, description="processes that share each batch")] = 1
    data: DataSpec
    model: ModelConfig
    train: TrainConfig

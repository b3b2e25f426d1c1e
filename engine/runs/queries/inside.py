"""Queries about a model's layers and what passes through them, and their answers."""

from typing import Literal

from tx_tui.engine.runs.queries.base import Message, Part


class Attend(Message, frozen=True):
    text: str


class AttentionMap(Part, frozen=True):
    """Layers and heads count from 0. A `cross` row is named for the token that it writes."""

    kind: Literal["encoder", "decoder", "cross"]
    layer: int
    head: int
    rows: list[str]
    columns: list[str]
    weights: list[list[float]]


class Attended(Message, frozen=True):
    maps: list[AttentionMap]


class Describe(Message, frozen=True):
    pass


class Layer(Part, frozen=True):
    name: str
    kind: str
    depth: int
    parameters: int
    shape: tuple[int, ...] | None
    """Of its output in one forward pass."""
    shared: bool = False
    """Its weights are tied to a layer above, and counted there."""


class Description(Message, frozen=True):
    parameters: int
    input_shape: tuple[int, ...]
    layers: list[Layer]

"""Keeps a question from changing a script's training. It imports neither torch nor NumPy."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def undisturbed(model: Any, seed: int | None = None) -> Iterator[None]:
    """Puts `model` in eval mode without gradients, and then restores it and the random state.

    `model` is a torch module or None. With `seed`, the random generators start from it.
    """
    with ExitStack() as undo:
        for generator in _generators(undo, model):
            if seed is not None:
                generator(seed % 2**32)
        if torch := sys.modules.get("torch"):
            undo.enter_context(torch.no_grad())
            if set_stance := getattr(getattr(torch, "compiler", None), "set_stance", None):
                undo.enter_context(set_stance("force_eager"))  # since torch 2.6
        for part in () if model is None else model.modules():
            for fields in _fields_of(part):
                undo.callback(_restore, fields, dict(fields))
            # Not `eval()`: some adapters override it to merge themselves into the weights.
            part.training = False
        yield


def _generators(undo: ExitStack, model: Any) -> Iterator[Any]:
    """Has `undo` restore each generator, and yields the function that seeds it."""
    undo.callback(random.setstate, random.getstate())
    yield random.seed
    if numpy := sys.modules.get("numpy"):
        undo.callback(numpy.random.set_state, numpy.random.get_state())
        yield numpy.random.seed
    if not (torch := sys.modules.get("torch")):
        return
    devices = set() if model is None else {weight.device for weight in model.parameters()}
    generators = [torch.default_generator]
    if torch.cuda.is_initialized():
        generators += torch.cuda.default_generators
    for generator in generators:
        undo.callback(generator.set_state, generator.get_state())
        yield generator.manual_seed
    if model is None and torch.backends.mps.is_available():
        devices = {torch.device("mps")}
    for device in devices:
        if device.type not in ("cpu", "cuda", "meta"):
            undo.enter_context(torch.random.fork_rng([device], device_type=device.type))
            yield getattr(torch, device.type).manual_seed


def _fields_of(module: Any) -> Iterator[dict[Any, Any]]:
    """Yields the dictionaries that a forward pass may change, with hooks, buffers or caches."""
    yield vars(module)
    yield from (value for value in vars(module).values() if isinstance(value, dict))
    if hasattr(config := vars(module).get("config"), "sub_configs"):
        yield vars(config)


def _restore(fields: dict[Any, Any], saved: dict[Any, Any]) -> None:
    for key in fields.keys() - saved.keys():
        del fields[key]
    fields.update(saved)

"""A model's layers, with their sizes and the shapes that one forward pass gives them."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack

from torch import Tensor, nn

from tx_tui.engine.probes.adapters.base import Context, ModelAdapter
from tx_tui.engine.runs.queries import Describe, Description, Layer

Shape = tuple[int, ...]


@ModelAdapter.answers(Describe)
def describe(model: ModelAdapter, _: Describe, context: Context) -> Description:
    text = model.typed(context.examples.default_inputs().text)
    with ExitStack() as hooks:
        trace = _Trace(model.module, hooks)
        ids = model.sample_pass(model.row(text)[: model.context])
    total = sum(parameter.numel() for parameter in model.module.parameters())
    return Description(total, (1, len(ids)), list(trace.layers(model.module, depth=0)))


class _Trace:
    def __init__(self, root: nn.Module, hooks: ExitStack) -> None:
        self._order: dict[nn.Module, int] = {}
        self._shapes: dict[nn.Module, deque[Shape | None]] = defaultdict(deque)
        self._counted: set[int] = set()
        for module in root.modules():
            hooks.enter_context(module.register_forward_hook(self._record))

    def _record(self, module: nn.Module, _inputs: object, output: object) -> None:
        self._order.setdefault(module, len(self._order))
        self._shapes[module].append(_shape(output))

    def layers(self, parent: nn.Module, depth: int) -> Iterator[Layer]:
        """Yields the layers under `parent`. A layer's parameters include those of its parts."""
        for name, child in self._in_running_order(parent):
            kind = type(child).__name__
            if kind in ("Identity", "Dropout", "HookPoints", "HookPoint"):
                continue
            if isinstance(parent, nn.Sequential) and name.isdecimal():
                name = kind.lower()  # a number is left only to the blocks of a stack
            own = list(child.parameters(recurse=False))
            new = [parameter for parameter in own if id(parameter) not in self._counted]
            self._counted.update(map(id, new))
            shapes = self._shapes[child]
            shape = shapes.popleft() if len(shapes) > 1 else next(iter(shapes), None)
            parts = list(self.layers(child, depth + 1))
            size = sum(parameter.numel() for parameter in new)
            size += sum(part.parameters for part in parts if part.depth == depth + 1)
            yield Layer(name, kind, depth, size, shape, shared=len(new) < len(own))
            yield from parts

    def _in_running_order(self, parent: nn.Module) -> list[tuple[str, nn.Module]]:
        """Sorts children by when they ran.

        One that never ran, or is an alias, follows its neighbour.
        """
        turn, turns, seen = -1, {}, set()
        # `named_children` would hide second names.
        for name, child in parent.named_modules(remove_duplicate=False):
            if name and "." not in name:
                ran = [self._order[part] for part in child.modules() if part in self._order]
                if ran and child not in seen:
                    turn = min(ran)
                seen.add(child)
                turns[name, child] = turn
        return sorted(turns, key=turns.__getitem__)


def _shape(output: object) -> Shape | None:
    if isinstance(output, Mapping):
        output = tuple(output.values())
    if isinstance(output, tuple) and output:
        return _shape(output[0])
    return tuple(output.shape) if isinstance(output, Tensor) else None

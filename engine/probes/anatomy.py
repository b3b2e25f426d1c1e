"""A model's layers, with their sizes and the shapes that one forward pass gives them."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack

from torch import Tensor, nn

from tx_tui.corpora.tokenizer import UNK
from tx_tui.engine.decoding import Decoded
from tx_tui.engine.probes.masks import ids_of
from tx_tui.engine.probes.subjects import Guesser, Translator
from tx_tui.engine.queries import Description, Layer

Shape = tuple[int, ...]


def describe(model: Guesser | Translator) -> Description:
    """The forward pass is that of the model's introduction."""
    text = model.introduction().text
    with ExitStack() as hooks:
        trace = _Trace(model.module, hooks)
        if isinstance(model, Guesser):
            ids, _ = model.read(ids_of(model.words(text))[: model.context])
        else:
            row = model.encode(text)
            # Any target will do; with a length of its own, the two sides' shapes are told apart.
            target = Decoded([UNK] * max(0, len(row) - 2), [], 0.0, finished=True)
            ids = model.read(row, target).source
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
        """In the order in which they ran. A layer's parameters include those of its parts."""
        # Not `named_children`, which would leave out the second name of a shared table.
        children = [(name, child) for name, child in parent._modules.items() if child is not None]
        turns: list[tuple[int, str, nn.Module]] = []
        for name, child in children:
            again = any(child is earlier for _, _, earlier in turns)
            ran = [self._order[part] for part in child.modules() if part in self._order]
            turns.append(
                (min(ran) if ran and not again else turns[-1][0] if turns else -1, name, child)
            )
        for _, name, child in sorted(turns, key=lambda turn: turn[0]):
            kind = type(child).__name__
            if kind in ("Identity", "Dropout"):
                continue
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


def _shape(output: object) -> Shape | None:
    if isinstance(output, Mapping):
        output = tuple(output.values())
    if isinstance(output, tuple) and output:
        return _shape(output[0])
    return tuple(output.shape) if isinstance(output, Tensor) else None

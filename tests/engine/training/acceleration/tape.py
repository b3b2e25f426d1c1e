"""A CUDA graph's stand-in for the CPU. Like one, it repeats operators and runs no Python.

So whatever a step computes on the host stays as it was at the capture, and tensors from outside
are found by their address alone.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*operator.tags}:
            raise RuntimeError(f"{operator} is not permitted when stream is capturing")
        result = operator(*args, **kwargs or {})
        self.calls.append((operator, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        for operator, args, kwargs, captured in self.calls:
            if operator.is_view or torch.Tag.inplace_view in operator.tags:
                continue
            result = operator(*args, **kwargs)
            for old, new in zip(tree_leaves(captured), tree_leaves(result), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


class TapeRecorder:
    def __init__(self):
        self.captures = self.replays = 0

    def load(self, static, values):
        static.copy_(values)

    def warm_up(self, work):
        work()

    def capture(self, work):
        self.captures += 1
        with Tape() as tape:
            work()
        tape.calls = tree_map(_by_address, tape.calls)
        return lambda: self.replay(tape)

    def replay(self, tape):
        self.replays += 1
        tape.replay()


def _by_address(leaf):
    return leaf.data if isinstance(leaf, torch.Tensor) else leaf

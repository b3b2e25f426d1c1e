"""Which device trains, and in what precision."""

import ctypes
import gc
import os
import platform
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Self

import torch

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.fine_tuning import is_pretrained_model
from tx_tui.engine.config.schema import DEVICE_PATTERN, Precision, RunConfig
from tx_tui.engine.machine import gpus, system

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_GIL_SECONDS = 2e-4
# mallopt(3): M_TRIM_THRESHOLD, M_TOP_PAD, and M_MMAP_THRESHOLD at its most.
_MALLOC_OPTIONS = {-1: 2**30, -2: 2**26, -3: 2**25}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str

    @property
    def name(self) -> str:
        return str(self.device)

    @property
    def description(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        return f"{torch.get_num_threads()} threads" if self.device.type == "cpu" else "Apple GPU"

    @property
    def dtype(self) -> torch.dtype:
        return _DTYPES[self.precision]

    def autocast(self) -> AbstractContextManager[object]:
        if self.precision == "fp32":
            return nullcontext()
        # No graph may keep a cast of the weights that was made outside it.
        return torch.autocast(
            self.device.type, self.dtype, cache_enabled=not torch.is_grad_enabled()
        )

    def free_memory(self) -> int:
        if self.device.type == "cuda":
            return torch.cuda.mem_get_info(self.device)[0]
        return system.usable_memory().free

    def reclaim(self) -> None:
        """Frees what an earlier trainer left on the card, by running Python's garbage collector.

        Left to itself, the collector might destroy an old graph during a capture, and break the
        capture.
        """
        if self.device.type == "cuda":
            gc.collect()
            torch.cuda.empty_cache()

    @contextmanager
    def activated(self) -> Iterator[Self]:
        """Activates the device for a block, and then restores the process's own settings."""
        with ExitStack() as undo:
            if self.device.type == "cuda":
                _restore_on_exit(undo)
            self.activate()
            yield self

    def activate(self) -> None:
        """Sets torch up for the device.

        Call it in the training thread: the current card is per thread.
        """
        limit_threads()
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
            self.reclaim()
            torch.backends.cuda.matmul.allow_tf32 = self.precision != "fp32"
            torch.backends.cudnn.allow_tf32 = self.precision != "fp32"
            # cuDNN's attention builds a plan for each shape, and sentences come in many.
            torch.backends.cuda.enable_cudnn_sdp(False)
            # Each call of torch gives up the GIL. While the app draws a chart, getting it back
            # would take 5 ms, which is several steps.
            sys.setswitchinterval(_GIL_SECONDS)
        elif platform.libc_ver()[0] == "glibc":
            # Or each step hands its memory back to the system, and the next faults it in again.
            for option, size in _MALLOC_OPTIONS.items():
                ctypes.CDLL(None).mallopt(option, size)


def choose_hardware(device: str, precision: Precision = "auto") -> Hardware:
    chosen = _choose_device(device.strip().lower())
    if precision == "fp16" and chosen.type != "cuda":
        raise UserError("fp16 needs a CUDA device. Set precision to auto, bf16 or fp32.")
    return Hardware(chosen, _native_precision(chosen) if precision == "auto" else precision)


def hardware_for(config: RunConfig, device: str) -> Hardware:
    """Chooses a run's device and precision. A pretrained model gets fp32 rather than fp16.

    Models that were pretrained in bf16, such as T5, overflow in fp16 at any learning rate.
    """
    hardware = choose_hardware(device, config.precision)
    is_guess = config.precision == "auto" and hardware.precision == "fp16"
    if is_guess and is_pretrained_model(config.model):
        return Hardware(hardware.device, "fp32")
    return hardware


def _restore_on_exit(undo: ExitStack) -> None:
    """Has `undo` restore torch's CUDA settings. Its old TF32 switches overwrite its new ones."""
    backends: Any = torch.backends
    matmuls = backends.cuda.matmul, backends.mkldnn.matmul
    for backend in *matmuls, backends.cudnn.conv, backends.cudnn.rnn:
        undo.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
    # An old switch can't be read where the caller has set a new one.
    with suppress(RuntimeError):
        undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
    with suppress(RuntimeError):
        undo.callback(setattr, backends.cudnn, "allow_tf32", backends.cudnn.allow_tf32)
    undo.callback(backends.cuda.enable_cudnn_sdp, backends.cuda.cudnn_sdp_enabled())
    undo.callback(sys.setswitchinterval, sys.getswitchinterval())


def limit_threads() -> None:
    """Limits torch to the usable cores. It counts the host's, and extra threads only wait."""
    if "OMP_NUM_THREADS" not in os.environ and torch.get_num_threads() > system.usable_cores():
        torch.set_num_threads(system.usable_cores())


def gpu_problem() -> str | None:
    """Says in one line why a GPU that is present can't be used, and how to mend that."""
    if cards := _count_cards():
        return next(filter(None, map(_card_problem, range(cards))), None)
    return gpus.why_no_cuda(torch.version.cuda)


def is_out_of_memory(error: Exception) -> bool:
    # Only CUDA has an exception of its own for it.
    said = any(words in str(error).lower() for words in ("can't allocate memory", "out of memory"))
    return said or isinstance(error, (torch.OutOfMemoryError, MemoryError))


def check_cards(device: str, ranks: int) -> None:
    """Refuses more ranks than there are cards, counting from the card that `device` names."""
    if _choose_device(device).type == "cuda":
        cards = torch.cuda.device_count() - int(device.partition(":")[2] or 0)
        if ranks > cards:
            raise UserError(f"Each of {ranks} ranks needs a card. Give --nproc {cards} or fewer.")


def _choose_device(name: str) -> torch.device:
    if not re.match(DEVICE_PATTERN, name):
        raise UserError(f"There is no device {name!r}. Give auto, cpu, cuda, cuda:N or mps.")
    if name == "mps":
        if not torch.backends.mps.is_available():
            raise UserError("This machine has no Apple GPU (mps). Use --device auto or cpu.")
        return torch.device("mps")
    cards = 0 if name == "cpu" else _count_cards()
    usable = [index for index in range(cards) if not _card_problem(index)]
    if not usable:
        if name in ("cpu", "auto"):
            return torch.device("cpu")
        raise UserError(
            gpu_problem()
            or f"PyTorch {torch.__version__} finds no CUDA device here. Use --device auto or cpu."
        )
    if name in ("auto", "cuda"):
        return torch.device("cuda", _freest_card(usable))
    index = int(name.removeprefix("cuda:"))
    if index >= cards:
        raise UserError(f"There is no {name}. Choose from cuda:0 to cuda:{cards - 1}, or auto.")
    if problem := _card_problem(index):
        raise UserError(problem)
    return torch.device("cuda", index)


def _count_cards() -> int:
    # torch's warnings about an old driver or card run to many lines. `gpu_problem` has one.
    with warnings.catch_warnings(action="ignore"):
        return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _card_problem(index: int) -> str | None:
    if not torch.version.cuda:  # ROCm names its kernels in another way
        return None
    with warnings.catch_warnings(action="ignore"):
        major, minor = torch.cuda.get_device_capability(index)
    capability, built = 10 * major + minor, " ".join(torch.cuda.get_arch_list())
    # The driver compiles PTX, such as compute_120, for any later card.
    has_ptx = any(int(ptx) <= capability for ptx in re.findall(r"compute_(\d+)", built))
    if has_ptx or gpus.has_kernels(capability, map(int, re.findall(r"sm_(\d+)", built))):
        return None
    return gpus.why_no_kernels(torch.cuda.get_device_name(index), capability)


def _freest_card(cards: list[int]) -> int:
    # Through NVML or amdsmi: mem_get_info would leave a context of some 500 MB on every card.
    def free(index: int) -> int:
        total: int = torch.cuda.get_device_properties(index).total_memory
        return total - torch.cuda.device_memory_used(index)

    try:
        return max(cards, key=free) if len(cards) > 1 else cards[0]
    except Exception:  # amdsmi is often absent, and each library has errors of its own
        return cards[0]


def _native_precision(device: torch.device) -> str:
    """Returns the precision that the device runs natively. Emulated bf16 is far slower."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return "bf16" if major >= 8 else "fp16" if major == 7 else "fp32"
    return "bf16" if device.type == "cpu" and system.has_native_bf16() else "fp32"

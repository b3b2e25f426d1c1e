"""Which build of PyTorch fits this machine's GPUs, and why one can't be used. Needs no torch."""

import os
import platform
import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

TORCH_INDEX = "https://download.pytorch.org/whl"
# The facts below hold for this release, the locked one. Later ones drop the cu126 build.
TORCH_VERSION = "2.13.0"
PYPI_BUILD = "cu130"
_ROCM_BUILD = "rocm7.2"
# The kernels of each build, the best build first: PYTORCH_RELEASES_CODE_CC in torch.cuda.
_KERNELS = {
    "x86_64": {"cu130": (75, 80, 86, 90, 100, 120), "cu126": (50, 60, 70, 75, 80, 86, 90)},
    "aarch64": {"cu130": (80, 90, 100, 110, 120), "cu126": (80, 90)},
}
# The Jetsons, as in DEVICE_REQUIREMENT of torch.cuda. CUDA 13 gave Thor a new number.
_INTEGRATED = {53, 62, 72, 87, 101}
_THOR = 101, 110
# The oldest driver for each major version of CUDA, from NVIDIA's "CUDA Compatibility".
_OLDEST_DRIVER = {12: 525, 13: 580}

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA_VENDOR, _DISPLAY_CLASS = "0x10de", "0x03"
_AMD_COMPUTE_DEVICE = Path("/dev/kfd")


class Card(NamedTuple):
    name: str
    capability: int
    """The compute capability times ten: 7.5 is 75."""
    driver: int


class NoDriverError(Exception):
    """An NVIDIA card is plugged in, and no driver answers for it."""


def nvidia_cards() -> list[Card]:
    import pynvml

    cards = []
    try:
        pynvml.nvmlInit()
        driver = int(pynvml.nvmlSystemGetDriverVersion().partition(".")[0])
        for index in range(pynvml.nvmlDeviceGetCount()):
            with suppress(pynvml.NVMLError_NoPermission, pynvml.NVMLError_GpuIsLost):
                handle = pynvml.nvmlDeviceGetHandleByIndex(index)
                major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
                cards.append(Card(pynvml.nvmlDeviceGetName(handle), 10 * major + minor, driver))
    except pynvml.NVMLError as error:
        if any(map(_is_nvidia_card, _PCI_DEVICES.glob("*"))):
            raise NoDriverError(str(error)) from error
    return cards


@cache
def training_card(device: str = "auto") -> Card | None:
    """The card that `device` will most likely stand for. Only torch can tell for sure."""
    if device in ("cpu", "mps") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    from importlib import metadata  # slow

    with suppress(NoDriverError):
        cards = [card for card in nvidia_cards() if fitting_build([card])]
        if not metadata.version("torch").endswith("+cpu"):
            return next(iter(cards[int(device.partition(":")[2] or 0) :]), None)
    return None


def _is_nvidia_card(device: Path) -> bool:
    with suppress(OSError):
        vendor, kind = ((device / name).read_text() for name in ("vendor", "class"))
        return vendor.startswith(_NVIDIA_VENDOR) and kind.startswith(_DISPLAY_CLASS)
    return False


def has_kernels(capability: int, kernels: Iterable[int]) -> bool:
    return any(_runs_on(kernel, capability) for kernel in kernels)


def _runs_on(kernel: int, capability: int) -> bool:
    """Whether a kernel runs on a card.

    It also runs on later cards of its major version, but not to or from an integrated GPU.
    """
    if kernel in _INTEGRATED or capability in _INTEGRATED:
        return kernel == capability or (kernel, capability) == _THOR
    return kernel // 10 == capability // 10 and kernel <= capability


def fitting_build(cards: list[Card]) -> str | None:
    """The build that runs most of the cards, or None where no build runs any."""
    counts = {build: sum(_runs(build, card) for card in cards) for build in _builds()}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def _builds() -> dict[str, tuple[int, ...]]:
    return _KERNELS.get(platform.machine(), {})


def _driver_for(build: str) -> int:
    return _OLDEST_DRIVER.get(int(build[2:4]), 0)


def _runs(build: str, card: Card) -> bool:
    return card.driver >= _driver_for(build) and has_kernels(card.capability, _builds()[build])


def why_no_cuda(built_for: str | None) -> str | None:
    """The cause and its cure, where torch finds no GPU. None if the machine has none either.

    `built_for` is `torch.version.cuda`.
    """
    try:
        cards = nvidia_cards()
    except NoDriverError as error:
        return (
            f"There is an NVIDIA GPU, but its driver doesn't answer ({error}). Install the driver "
            "and reboot, until `nvidia-smi` works; a container needs `--gpus all`."
        )
    if not cards:
        if not _AMD_COMPUTE_DEVICE.exists():
            return None
        return (
            "There is an AMD GPU, which PyTorch doesn't find. If ROCm supports it, join the group "
            f"`render` and run: {install_command(_ROCM_BUILD)}"
        )
    card = max(cards, key=lambda card: card.capability)
    if not built_for:
        return f"This PyTorch is built without CUDA, so it can't use the {card.name}. {cure(card)}"
    if card.driver < _OLDEST_DRIVER.get(int(built_for.partition(".")[0]), 0):
        return (
            f"NVIDIA driver {card.driver} is too old for this PyTorch's CUDA {built_for}, so it "
            f"can't use the {card.name}. {cure(card)}"
        )
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return (
            f"CUDA finds no GPU with CUDA_VISIBLE_DEVICES={visible!r}. To use the {card.name}, "
            "ask your scheduler for a GPU, or run: unset CUDA_VISIBLE_DEVICES"
        )
    return (
        f"CUDA doesn't start on the {card.name}. Reboot; if that doesn't help, this tells more: "
        f"{shlex.quote(sys.executable)} -c 'import torch; torch.cuda.init()'"
    )


def why_no_kernels(name: str, capability: int) -> str:
    """Explains the cure for a card that would fail with "no kernel image is available"."""
    driver = max(_OLDEST_DRIVER.values())
    with suppress(NoDriverError):
        driver = next((card.driver for card in nvidia_cards()), driver)
    return (
        f"This PyTorch has no kernels for the {name} (compute capability {capability / 10}). "
        f"{cure(Card(name, capability, driver))}"
    )


def cure(card: Card) -> str:
    if build := fitting_build([card]):
        return f"Run: {install_command(build)}"
    if build := fitting_build([card._replace(driver=max(_OLDEST_DRIVER.values()))]):
        return (
            f"Update the driver to {_driver_for(build)} or newer, and run: {install_command(build)}"
        )
    return f"No build of PyTorch {TORCH_VERSION} runs it: give --device cpu."


def install_command(build: str) -> str:
    return (
        f"{shlex.quote(sys.executable)} -m pip install torch=={TORCH_VERSION}+{build} "
        f"--index-url {TORCH_INDEX}/{build}"
    )

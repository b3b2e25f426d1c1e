"""Installs the build of PyTorch that fits this machine. `make` runs it, after all else is in."""

import argparse
import platform
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib import metadata

from tx_tui.engine.machine import gpus

_PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
_FROM_PYPI = [f"torch=={gpus.TORCH_VERSION}"]


def wanted_build() -> str | None:
    """None stands for the one on PyPI."""
    if sys.platform != "linux":
        return None
    try:
        cards = gpus.nvidia_cards()
    except gpus.NoDriverError:  # a driver installed later will fit PyPI's build
        return None
    if not cards:
        # A cluster's login node has no GPU, but its jobs may.
        return None if shutil.which("sbatch") else "cpu"
    build = gpus.fitting_build(cards)
    return None if build == gpus.PYPI_BUILD else build


def find_source(version: str, indexes: list[str]) -> list[str] | None:
    """pip's options for the first place that has this version. Its own sources come first."""
    for options in [], *(["--index-url", index] for index in indexes):
        ask = [*_PIP, "index", "versions", "torch", "--no-input", "--timeout=5", "--retries=0"]
        with suppress(subprocess.TimeoutExpired):
            answer = subprocess.run([*ask, *options], capture_output=True, text=True, timeout=20)
            if version in re.split(r"[\s,]+", answer.stdout):
                return options
    return None


def pip_arguments(asked_build: str, index: str) -> list[str]:
    with suppress(metadata.PackageNotFoundError):
        # It may be a build that the user chose.
        if not asked_build and metadata.version("torch").partition("+")[0] == gpus.TORCH_VERSION:
            return _FROM_PYPI
    if not (build := asked_build or wanted_build()):
        return _FROM_PYPI
    version = f"{gpus.TORCH_VERSION}+{build}"
    source = find_source(version, [] if index == "none" else [f"{index.rstrip('/')}/{build}"])
    if source is not None:
        return [f"torch=={version}", *source]
    if asked_build:
        sys.exit(f"PyTorch {version} can't be reached. Check TORCH_BUILD and TORCH_INDEX.")
    print(f"PyTorch's {build} build can't be reached, so this takes PyPI's: about 3 GB.")
    return _FROM_PYPI


def install(asked_build: str, index: str) -> bool:
    def pip(arguments: list[str]) -> bool:
        print(f"Installing {arguments[0]}.", flush=True)
        command = [*_PIP, "install", "--quiet", "--no-compile", *arguments]
        return subprocess.run(command).returncode == 0

    arguments = pip_arguments(asked_build, index)
    if asked_build or arguments == _FROM_PYPI:
        return pip(arguments)
    # A firewall may let the index through, and not the host of its files.
    return pip(arguments) or pip(_FROM_PYPI)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", default="", help="cpu, cu126, ...; empty chooses by the machine")
    parser.add_argument("--index", default="", help="a mirror of PyTorch's index, or none")
    options = parser.parse_args()
    if (sys.platform, platform.machine()) == ("darwin", "x86_64"):
        sys.exit("PyTorch has no build for Intel Macs. On Apple silicon, use an arm64 Python.")
    return 0 if install(options.build, options.index or gpus.TORCH_INDEX) else 1


if __name__ == "__main__":
    sys.exit(main())

"""`doctor`: what a bug report needs to say about the machine."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from tx_tui.tui.cli.output import say_table
from tx_tui.tui.cli.registry import Door, command

_PACKAGES = ("torch", "textual", "plotext", "transformers", "tokenizers", "datasets", "nltk")
_TERMINAL_VARIABLES = ("TERM", "COLORTERM", "TERM_PROGRAM", "NO_COLOR")


@command("doctor", Door.MANAGE, order=90)
def doctor() -> None:
    """Report device, precision, terminal, cache and versions."""
    say_table([*_versions(), *_hardware(), _terminal(), *_folders()])


def _versions() -> Iterator[tuple[str, str]]:
    import platform
    from importlib import metadata

    yield "tx-tui", metadata.version("tx-tui")
    yield "python", f"{platform.python_version()} on {platform.platform()}"
    for package in _PACKAGES:
        try:
            yield package, metadata.version(package)
        except metadata.PackageNotFoundError:
            yield package, "missing: install tx-tui again"


def _hardware() -> Iterator[tuple[str, str]]:
    import psutil

    from tx_tui.engine.machine.system import usable_cores, usable_memory

    memory = usable_memory()
    yield "memory", f"{memory.free / 2**30:.1f} of {memory.total / 2**30:.1f} GiB free"
    try:
        import torch

        from tx_tui.engine.training.device import choose_hardware, gpu_problem, limit_threads

        limit_threads()
        hardware, problem = choose_hardware("auto", "auto"), gpu_problem()
    except Exception as error:  # a broken torch is just what this command is for
        yield "device", f"torch does not work: {type(error).__name__}: {error}"
        return
    yield "device", f"{hardware.name} ({hardware.description})"
    if problem:
        yield "gpu", f"NOT USED: {problem}"
    yield "precision", hardware.precision
    if hardware.device.type == "cuda":
        from tx_tui.engine.training.graph_check import check_graphs

        yield "graphs", check_graphs(hardware)
    cores = f"{usable_cores()} of {psutil.cpu_count()} logical cores"
    yield "threads", f"{torch.get_num_threads()}; this process may use {cores}"
    built = (
        f"torch is built for {torch.version.cuda}" if torch.version.cuda else "not in this torch"
    )
    yield "cuda", f"{torch.cuda.device_count()} devices; {built}"
    yield "mps", "available" if torch.backends.mps.is_available() else "absent"


def _terminal_size() -> str:
    """Asks the controlling terminal, as the report may be going to a file or to the app."""
    try:
        with Path(os.ctermid()).open("rb", buffering=0) as terminal:
            columns, lines = os.get_terminal_size(terminal.fileno())
    except OSError:
        return "none"
    return f"{columns}x{lines}"


def _terminal() -> tuple[str, str]:
    facts = [_terminal_size(), sys.stdout.encoding]
    facts += (f"{name}={os.environ[name]}" for name in _TERMINAL_VARIABLES if name in os.environ)
    facts += (fact for fact, name in [("tmux", "TMUX"), ("SSH", "SSH_TTY")] if name in os.environ)
    return "terminal", ", ".join(facts)


def _folders() -> Iterator[tuple[str, str]]:
    from tx_tui.corpora.common.home import cache_dir, runs_dir
    from tx_tui.corpora.sources.catalog import CATALOG, is_cached
    from tx_tui.corpora.sources.download import is_url
    from tx_tui.engine.runs.store.collection import list_runs

    yield "runs", f"{runs_dir()} ({len(list_runs())} runs; {_room(runs_dir())})"
    yield "cache", f"{cache_dir()} ({_room(cache_dir())})"
    yield "corpora", ", ".join(filter(is_cached, CATALOG))
    mirror = os.environ.get("TX_TUI_MIRROR", "")
    # The report is meant to be posted, and a URL can hold a password or a token.
    yield "mirror", "a URL" if is_url(mirror) else mirror or "none"


def _room(folder: Path) -> str:
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return "NOT WRITABLE: set TX_TUI_HOME to another folder"
    return f"{shutil.disk_usage(nearest).free / 2**30:.1f} GiB free"

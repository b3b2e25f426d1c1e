"""The user's runs as a collection: create, find, list, rename and delete."""

import difflib
import itertools
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tx_tui.corpora.atomic import FILE_MODE, FOLDER_MODE, partial_path
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.home import runs_dir
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.script import ScriptConfig
from tx_tui.engine.runs.folder import CONFIG, RunFolder
from tx_tui.engine.runs.status import Status

_NAME = re.compile(r"\w[\w.+ -]{0,59}")


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Can't write in {runs_dir()}: {error.strerror}. Set TX_TUI_HOME to another folder."
        ) from None


def check_new_name(name: str) -> None:
    if not _NAME.fullmatch(name) or name != name.strip():
        raise UserError(
            f"{name[:80]!r} can't name a run. Start with a letter or digit, and use at most 60 "
            "letters, digits, spaces and . _ + -"
        )
    if (runs_dir() / name).exists():
        raise UserError(f"There is already a run {name!r}. Choose another name, or resume it.")


def create_run(
    config: RunConfig | ScriptConfig, name: str | None = None, *, stem: str | None = None
) -> RunFolder:
    """A new run that has not started. Without a name it is `STEM-N` or `TASK-N`, with a free N."""
    with _writing():
        runs_dir().mkdir(FOLDER_MODE, parents=True, exist_ok=True)
        if name is not None:
            check_new_name(name)
        numbered = (f"{stem or config.task}-{number}" for number in itertools.count(1))
        for candidate in numbered if name is None else [name]:
            run = RunFolder(runs_dir() / candidate)
            with suppress(FileExistsError):
                run.path.mkdir(FOLDER_MODE)
                break
        else:
            raise UserError(f"There is already a run {name!r}. Choose another name.")
        run.write_config(config)
        steps = config.train.steps if isinstance(config, RunConfig) else 0
        run.write_status(Status(state="stopped", steps=steps))
        run.log_path.touch(FILE_MODE)
        run.events_path.touch(FILE_MODE)
    return run


def list_runs() -> list[RunFolder]:
    """Newest first."""
    folders = [path.parent for path in runs_dir().glob(f"[!.]*/{CONFIG}")]
    runs = [RunFolder(folder) for folder in folders if RunFolder.is_run(folder)]
    return sorted(runs, key=last_active, reverse=True)


def last_active(run: RunFolder) -> float:
    with suppress(OSError):
        return run.events_path.stat().st_mtime
    return 0.0


def size_on_disk(run: RunFolder) -> int:
    size = 0
    for path in run.path.rglob("*"):
        with suppress(OSError):  # a live run's files come and go
            size += path.lstat().st_size
    return size


def find_run(name_or_path: str | Path) -> RunFolder:
    """A name wins over a folder of the same name; `./NAME` means the folder."""
    text = str(name_or_path)
    named = [runs_dir() / text] if isinstance(name_or_path, str) and _NAME.fullmatch(text) else []
    for path in [*named, Path(text)]:
        with suppress(OSError, RuntimeError, ValueError):
            if RunFolder.is_run(path := path.expanduser()):
                return RunFolder(path.resolve())
    close = difflib.get_close_matches(text, [run.name for run in list_runs()], n=1)
    hint = f"Did you mean {close[0]!r}?" if close else "`tx-tui runs` lists them."
    raise UserError(f"There is no run {text[:200]!r}. {hint}")


def _refuse_if_live(run: RunFolder, action: str) -> None:
    if run.is_live():
        raise UserError(f"Run {run.name!r} is live. Stop it before you {action} it.")


def rename_run(run: RunFolder, name: str) -> RunFolder:
    _refuse_if_live(run, "rename")
    with _writing():
        check_new_name(name)
        return RunFolder(run.path.rename(run.path.with_name(name)))


def delete_run(run: RunFolder) -> None:
    """A link is removed; what it points to is not."""
    _refuse_if_live(run, "delete")
    with _writing():
        if run.path.is_symlink():
            run.path.unlink()
        else:
            shutil.rmtree(run.path.rename(partial_path(run.path)))

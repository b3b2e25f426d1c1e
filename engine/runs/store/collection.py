"""The user's runs as a collection: create, find, list, rename and delete."""

import difflib
import errno
import itertools
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from tx_tui.corpora.common.atomic import (
    FILE_MODE,
    FOLDER_MODE,
    drafting,
    partial_path,
    write_atomically,
)
from tx_tui.corpora.common.home import runs_dir
from tx_tui.corpora.errors import UserError, os_errors
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.script import ScriptConfig
from tx_tui.engine.runs.folder import CONFIG, PACK_MANIFEST, RunFolder
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.store.sweeps import SweepFolder, find_sweep, release_copies, sweep_of

_NAME = re.compile(r"\w[\w.+ -]{0,59}")


def _writing() -> AbstractContextManager[None]:
    way_out = "Mend that, or set TX_TUI_HOME to another folder."
    return os_errors(f"Can't write in {runs_dir()}", way_out)


def is_run_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and name == name.strip()


def check_new_name(name: str) -> None:
    if not is_run_name(name):
        raise UserError(
            f"{name[:80]!r} can't name a run. Start with a letter or digit, and use at most 60 "
            "letters, digits, spaces and . _ + -"
        )
    if RunFolder.is_run(path := runs_dir() / name):
        raise UserError(f"There is already a run {name!r}. Choose another name, or resume it.")
    if SweepFolder.is_sweep(path):
        raise UserError(f"There is already a sweep {name!r}. Choose another name, or resume it.")
    if _is_taken(path):
        raise UserError(f"{path} is in the way, and is not a run. Move it, or choose another name.")


def _is_taken(path: Path) -> bool:
    """Whether a path is in use. An empty folder is not, since a rename takes its place."""
    return path.is_symlink() or path.is_file() or (path.is_dir() and any(path.iterdir()))


def create_run(
    config: RunConfig | ScriptConfig,
    name: str | None = None,
    *,
    stem: str | None = None,
    files: Mapping[str, bytes] | None = None,
) -> RunFolder:
    """A new run that has not started. Without a name it is `STEM-N` or `TASK-N`, with a free N.

    It appears whole or not at all, with any further `files`.
    """
    with _writing(), drafting(runs_dir() / "new") as path:
        runs_dir().mkdir(FOLDER_MODE, parents=True, exist_ok=True)
        if name is not None:
            check_new_name(name)
        path.mkdir(FOLDER_MODE)
        draft = RunFolder(path)
        draft.write_config(config)
        steps = config.train.steps if isinstance(config, RunConfig) else 0
        draft.write_status(Status(state="stopped", steps=steps))
        draft.log_path.touch(FILE_MODE)
        draft.events_path.touch(FILE_MODE)
        for file, content in (files or {}).items():
            write_atomically(path / file, content, durable=True)
        if stem is None and isinstance(config, RunConfig):
            from tx_tui.engine.config.presets import task_info

            stem = task_info(config.task).run_name(config)
        numbered = (f"{stem or config.task}-{number}" for number in itertools.count(1))
        return _move_in(path, numbered if name is None else [name])


def copy_packed(run: RunFolder) -> RunFolder:
    """Copies an unpacked run from the cache to the user's own runs, where it can be trained."""
    names = itertools.chain([run.name], (f"{run.name}-{number}" for number in itertools.count(2)))
    with _writing(), drafting(runs_dir() / "new") as draft:
        runs_dir().mkdir(FOLDER_MODE, parents=True, exist_ok=True)
        shutil.copytree(run.path, draft, ignore=shutil.ignore_patterns(PACK_MANIFEST))
        return _move_in(draft, names)


def _move_in(draft: Path, names: Iterable[str]) -> RunFolder:
    """Renames a draft to the first of `names` that is free."""
    for name in names:
        try:
            return RunFolder(draft.rename(runs_dir() / name))
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY, errno.ENOTDIR):
                raise
    raise UserError(f"There is already a run {name!r}. Choose another name.")


def list_runs() -> list[RunFolder]:
    """Lists the user's runs, newest first."""
    folders = [path.parent for path in runs_dir().glob(f"[!.]*/{CONFIG}")]
    runs = [RunFolder(folder) for folder in folders if RunFolder.is_run(folder)]
    return sorted(runs, key=last_active, reverse=True)


def has_runs() -> bool:
    return any(RunFolder.is_run(path.parent) for path in runs_dir().glob(f"[!.]*/{CONFIG}"))


def last_active(run: RunFolder) -> float:
    for path in run.events_path, run.path:
        with suppress(OSError):
            return path.stat().st_mtime
    return 0.0


def size_on_disk(run: RunFolder) -> int:
    size = 0
    for path in run.path.rglob("*"):
        with suppress(OSError):  # a live run's files come and go
            size += path.lstat().st_size
    return size


def names_pack(text: str) -> bool:
    return text.lower().endswith(".zip") and os.path.isfile(os.path.expanduser(text))  # noqa: PTH111, PTH113


def find_run(name_or_path: str | os.PathLike[str]) -> RunFolder:
    """Finds a run by name, folder or pack. A name wins over a folder; `./NAME` means the folder."""
    text = os.fspath(name_or_path)
    named = [runs_dir() / text] if isinstance(name_or_path, str) and _NAME.fullmatch(text) else []
    is_sweep = any(map(SweepFolder.is_sweep, named))
    for path in [] if is_sweep else [*named, Path(text)]:
        with suppress(OSError, RuntimeError, ValueError):
            if RunFolder.is_run(path := path.expanduser()):
                return RunFolder(path.resolve())
    if names_pack(text):
        from tx_tui.engine.runs.store.packs import open_pack

        return open_pack(Path(text).expanduser())
    if sweep := find_sweep(text):
        first = next((f", such as {run.name}" for run in sweep.members().values()), "")
        raise UserError(f"{sweep.name!r} is a sweep. Name one of its runs{first}.")
    close = difflib.get_close_matches(text, [run.name for run in list_runs()], n=1)
    hint = f"Did you mean {close[0]!r}?" if close else "`tx-tui runs` lists them."
    raise UserError(f"There is no run {text[:200]!r}. {hint}")


def refuse_if_live(run: RunFolder, action: str) -> None:
    if run.is_live() or run.orphan():
        raise UserError(f"Run {run.name!r} is live. Stop it before you {action} it.")


def rename_run(run: RunFolder, name: str) -> RunFolder:
    refuse_if_live(run, "rename")
    with _writing():
        check_new_name(name)
        return RunFolder(run.path.rename(run.path.with_name(name)))


def delete_run(run: RunFolder) -> None:
    """Deletes a run, and a sweep with its last run. Of a link, only the link is removed."""
    refuse_if_live(run, "delete")
    sweep = sweep_of(run)
    with _writing():
        release_copies(run)
        if run.path.is_symlink():
            run.path.unlink()
        else:
            shutil.rmtree(run.path.rename(partial_path(run.path)))
        if sweep and not sweep.members() and not sweep.is_live():
            shutil.rmtree(sweep.path)


def discard_unused(run: RunFolder) -> bool:
    """Frees the name of a new run that could not start. A run with any checkpoint stays."""
    with suppress(OSError, UserError):
        with suppress(FileNotFoundError):
            run.checkpoints_dir.rmdir()  # only succeeds on an empty folder
        delete_run(run)
        return True
    return False

"""What reports and packs have in common: they are for other eyes, and overwrite nothing else."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tx_tui.corpora.atomic import drafting
from tx_tui.corpora.errors import UserError, os_errors
from tx_tui.corpora.sources.locations import HUB_PREFIX
from tx_tui.engine.config.fine_tuning import public_origin
from tx_tui.engine.logs.settings import is_secret


def public_source(source: str) -> str:
    """Without the folders of this machine, or what an address has before and after its name."""
    if source.startswith(HUB_PREFIX) and not source.startswith(f"{HUB_PREFIX}/"):
        return source
    if "://" in source:
        return Path(re.split(r"[?#]", source)[0].rpartition("@")[2]).name
    return ",".join(Path(part).name for part in source.split(","))


def public_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    public = {"data.source": public_source, "init_from": public_origin}
    return {
        key: public[key](str(value)) if key in public else _public_value(value)
        for key, value in settings.items()
        if not is_secret(key)
    }


def _public_value(value: Any) -> Any:
    """A script or another tool may keep a path or an address under any key."""
    if isinstance(value, list | tuple):
        return type(value)(map(_public_value, value))
    is_place = isinstance(value, str) and re.match(r"~?/.|\w+://", value)
    return public_source(value) if is_place else value


@contextmanager
def replacing(path: Path, kind: str, is_same_kind: Callable[[Path], bool]) -> Iterator[Path]:
    """Gives a file to write, which becomes `path` once it is whole."""
    with os_errors(f"Can't write {path}", "Check the path, rights and free space."):
        may_go = path.is_file() and (not path.stat().st_size or is_same_kind(path))
        if path.exists() and not may_go:
            raise UserError(f"{path} exists, and is not a {kind}. Choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with drafting(path.with_name(kind)) as draft:
            yield draft
            draft.replace(path)

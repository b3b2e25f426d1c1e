"""Downloads. A file enters the cache whole and verified, or not at all."""

import functools
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from tx_tui.corpora.common.atomic import drafting
from tx_tui.corpora.common.home import cache_dir, cache_errors
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MAX_CORPUS_BYTES
from tx_tui.corpora.readers.files import is_web_page
from tx_tui.corpora.readers.registry import ARCHIVES, TABLES
from tx_tui.corpora.sources.catalog import CATALOG, PinnedFile
from tx_tui.corpora.sources.connection import (
    CHUNK_BYTES,
    Chunks,
    Connection,
    Failed,
    Unreachable,
    without_login,
)
from tx_tui.corpora.spec import Progress, no_progress

_NEVER_A_PAGE = (".txt", ".xml", ".tei", ".gz", ".tgz", ".tess", ".conllu", *ARCHIVES, *TABLES)

OnBytes = Callable[[int, int], None]


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def fetch(name: str, progress: Progress = no_progress) -> list[Path]:
    """The cached files of a catalog corpus. Missing ones come from the mirror or upstream."""
    if name not in CATALOG:
        raise UserError(f"No corpus is called {name!r}: choose from {', '.join(CATALOG)}")
    missing = [file for file in CATALOG[name].files if not _is_intact(file.cached, file)]
    done, total = 0, sum(file.size_bytes for file in missing)
    mirror = os.environ.get("TX_TUI_MIRROR", "").rstrip("/")

    def on_bytes(received: int, _: int) -> None:
        progress(f"Downloading {name}", done + received, total)

    with closing(Connection()) as connection:
        for file in missing:
            failures = []
            for place in [f"{mirror}/{file.path}", file.url] if mirror else [file.url]:
                try:
                    _fetch_pinned(place, file, connection, on_bytes)
                    break
                except Failed as failure:
                    failures.append(f"{without_login(place)} {failure}")
                    way_out = _either(failure)
                    if isinstance(failure, Unreachable) or failure.remedy:
                        mirror = ""  # don't wait for it again with each file
            else:
                raise UserError(
                    f"Could not download {name}: {'; '.join(failures)}. {way_out} the file by hand "
                    f"as {file.cached}, or train on copy or numbers, which need no download"
                )
            done += file.size_bytes
    return [file.cached for file in CATALOG[name].files]


def fetch_url(url: str, progress: Progress, may_be_page: bool) -> Path:
    """A user's URL as a cached file. It is downloaded once."""
    on_bytes = functools.partial(progress, "Downloading")
    with closing(Connection()) as connection:
        return fetch_chunks(url, connection.chunks(url), on_bytes, may_be_page)


def fetch_chunks(url: str, chunks: Chunks, on_bytes: OnBytes, may_be_page: bool = False) -> Path:
    """The cached file of `url`, under its own name. `chunks` is read only if there is none."""
    folder = cache_dir() / "downloads" / "urls" / hashlib.sha256(url.encode()).hexdigest()[:24]
    if cached := sorted(folder.glob("[!.]*")):
        return cached[0]
    name = re.sub(r"[^\w.-]", "_", PurePosixPath(urlsplit(url).path).name, flags=re.ASCII)
    target = folder / (name[-100:].lstrip(".") or "download")
    try:
        with _receiving(chunks, target, MAX_CORPUS_BYTES, on_bytes) as partial:
            if _is_web_page(partial):
                if not may_be_page or target.suffix.lower() in _NEVER_A_PAGE:
                    raise Failed("sent a web page instead of the file")
                target = target.with_suffix(".html")
            partial.replace(target)
    except Failed as failure:
        raise UserError(
            f"Could not download: {url} {failure}. "
            f"{_either(failure)} the file by hand and give its path"
        ) from failure
    return target


def _either(failure: Failed) -> str:
    return f"{failure.remedy}, or save" if failure.remedy else "Save"


def _fetch_pinned(place: str, file: PinnedFile, connection: Connection, on_bytes: OnBytes) -> None:
    chunks = connection.chunks(place) if is_url(place) else _file_chunks(Path(place).expanduser())
    with _receiving(chunks, file.cached, file.size_bytes, on_bytes) as partial:
        if not _is_intact(partial, file):
            if _is_web_page(partial):
                raise Failed("sent a web page instead of the file")
            cut_short = partial.stat().st_size < file.size_bytes
            raise Failed("was cut short" if cut_short else "has the wrong checksum")
        partial.replace(file.cached)


@contextmanager
def _receiving(chunks: Chunks, target: Path, limit: int, on_bytes: OnBytes) -> Iterator[Path]:
    """Downloads into a hidden file beside `target`, which lasts for the block."""
    with cache_errors(), closing(chunks), drafting(target) as partial:
        target.parent.mkdir(parents=True, exist_ok=True)
        on_bytes(0, 0)
        with partial.open("xb") as file:
            for chunk, total in chunks:
                if max(total, file.tell() + len(chunk)) > limit:
                    raise Failed(f"is larger than the {limit:,} bytes allowed")
                file.write(chunk)
                on_bytes(file.tell(), total)
            if not file.tell():
                raise Failed("is empty")
            if file.tell() < total:
                raise Failed("was cut short")
        yield partial


def _file_chunks(path: Path) -> Chunks:
    try:
        with path.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk, 0
    except OSError as error:
        raise Failed(f"can't be read ({error.strerror})") from error


def _is_intact(path: Path, file: PinnedFile) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == file.sha256


def _is_web_page(path: Path) -> bool:
    with path.open("rb") as file:
        return is_web_page(file.read(CHUNK_BYTES))

"""Opening a pack: a run in one zip file, which may come from a stranger.

It is unpacked into the cache, and is a run folder from there on. Only files that a run is known
to have are taken, and all of them are plain data.
"""

import hashlib
import re
import shutil
import stat
import zipfile
import zlib
from functools import cache
from pathlib import Path

import msgspec

from tx_tui.corpora.common.atomic import FILE_MODE, FOLDER_MODE, drafting
from tx_tui.corpora.common.home import cache_dir
from tx_tui.corpora.errors import UserError, os_errors
from tx_tui.engine.config.presets import architecture_of
from tx_tui.engine.runs.checkpoint_index import BASE_WEIGHTS, WEIGHTS
from tx_tui.engine.runs.folder import CONFIG, EVENTS, PACK_MANIFEST, RunFolder

PACK_FORMAT = 1
MAX_UNPACKED_BYTES = 10_000_000_000
MEMBER = re.compile(
    r"(pack|config|status)\.json|(events|profile|answers)\.jsonl"
    r"|corpus/\w[\w.-]{0,60}\.(json|safetensors|txt|model|spm)"
    r"|checkpoints/step-\d{8,9}/(checkpoint\.json|weights\.safetensors)",
    re.ASCII,
)
_FOLDER = re.compile(r"corpus/|checkpoints/(step-\d{8,9}/)?", re.ASCII)
_MAX_MEMBERS = 200
# Weights hardly shrink, and logs to a tenth. What grows more than this is made to fill a disk.
_MOST_GROWTH, _SMALL_BYTES = 50, 20_000_000
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, msgspec.DecodeError)


class Manifest(msgspec.Struct):
    format: int


def open_pack(path: Path) -> RunFolder:
    try:
        with os_errors(f"Can't unpack {path} into {cache_dir()}"):
            found = path.stat()
            name = re.sub(r"[^\w.+ -]|^\W+", "", path.stem)[:50].strip() or "pack"
            digest = _digest(path.resolve(), found.st_size, found.st_mtime_ns)
            if not RunFolder.is_run(place := cache_dir() / "packs" / digest / name):
                with zipfile.ZipFile(path) as archive:
                    _unpack(archive, _checked_members(archive, path), place)
            return RunFolder(place.resolve())
    except _DAMAGE:
        raise UserError(f"{path} is damaged, or is no zip file. Get it again.") from None


@cache
def _digest(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _checked_members(archive: zipfile.ZipFile, path: Path) -> list[zipfile.ZipInfo]:
    def refuse(cause: str) -> UserError:
        return UserError(f"{path} {cause}. Only what `tx-tui pack` wrote can be opened.")

    members = [one for one in archive.infolist() if not _FOLDER.fullmatch(one.filename)]
    names = {member.filename for member in members}
    if not {PACK_MANIFEST, CONFIG, EVENTS} <= names:
        raise refuse("is not a packed run")
    if len(members) > _MAX_MEMBERS or len(names) < len(members):
        raise refuse("has too many files, or one twice")
    size = sum(member.file_size for member in members)
    if size > min(MAX_UNPACKED_BYTES, _MOST_GROWTH * path.stat().st_size + _SMALL_BYTES):
        raise refuse(f"would unpack to {size / 1e6:,.0f} MB")
    with archive.open(PACK_MANIFEST) as file:
        if msgspec.json.decode(file.read(10_000), type=Manifest).format > PACK_FORMAT:
            raise UserError(f"{path} was packed by a newer tx-tui. Upgrade to open it.")
    for member in members:
        is_file = stat.S_IFMT(member.external_attr >> 16) in (0, stat.S_IFREG)
        is_bounded = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if not (MEMBER.fullmatch(member.filename) and is_file and is_bounded):
            raise refuse(f"holds {member.filename[:80]!r}, which is no plain file of a run")
    return members


def _unpack(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo], target: Path) -> None:
    """Unpacks a run, which appears whole or not at all."""
    target.parent.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
    with drafting(target.parent) as draft:
        run = RunFolder(draft / target.name)  # under its own name, for the messages
        for member in members:
            path = run.path / member.filename
            for folder in reversed(path.relative_to(draft.parent).parents):
                (draft.parent / folder).mkdir(FOLDER_MODE, exist_ok=True)
            path.touch(FILE_MODE)
            with archive.open(member) as source, path.open("wb") as file:
                shutil.copyfileobj(source, file)  # zipfile stops at the size that was checked
        if not run.script():
            _check_model(run, str(archive.filename))
        if not RunFolder.is_run(target):  # another viewer may have been quicker
            shutil.rmtree(target, ignore_errors=True)
            run.path.rename(target)


def _check_model(run: RunFolder, pack: str) -> None:
    """Refuses a pack that lacks the text or the weights that its settings name.

    Otherwise a few lines of settings could have a huge model built, or an address fetched.
    """
    try:
        model = run.config().model
    except UserError:
        raise UserError(f"This tx-tui can't read the settings in {pack}. Upgrade it.") from None
    sizes = [path.stat().st_size for path in run.checkpoints_dir.glob(f"*/{WEIGHTS}")]
    if (base := run.corpus_dir / BASE_WEIGHTS).is_file() and sizes:
        sizes = [base.stat().st_size]
    least = architecture_of(model).layer_weights(model)
    if not run.corpus_dir.is_dir() or min(sizes, default=0) < least:
        raise UserError(f"{pack} lacks the text or weights that its settings name. Get it again.")

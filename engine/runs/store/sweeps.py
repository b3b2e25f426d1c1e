"""A sweep's folder, which stands among the runs and holds its plan. Its runs are ordinary ones."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from tx_tui.corpora.common.atomic import write_atomically
from tx_tui.corpora.common.home import runs_dir
from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.schema import FORMAT, RunConfig
from tx_tui.engine.runs.folder import LeasedFolder, RunFolder, read_stored

PLAN = "sweep.json"
MEMBERSHIP = "member.json"
_END = "end.json"


class Membership(msgspec.Struct, frozen=True):
    """A run's place in a sweep. It is kept in the run's own folder, so it outlasts a renaming."""

    sweep: str
    place: int
    varied: dict[str, str | bool | int | float]
    """This run's value of each varied setting but the seed, by dotted key."""


class Trial(msgspec.Struct, frozen=True):
    name: str
    membership: Membership
    config: RunConfig


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    trials: list[Trial]


def membership(run: RunFolder) -> Membership | None:
    """Returns a run's place in its sweep. A copy of such a run has the same file, but no place."""
    own = _claimed(run.path)
    if own is None or _has_planned_name(run.path, own):
        return own
    return own if _members(run.path.parent, own.sweep).get(own.place) == run.path else None


def _claimed(path: Path) -> Membership | None:
    with suppress(UserError):
        return read_stored(path / MEMBERSHIP, Membership)
    return None


def _has_planned_name(path: Path, own: Membership) -> bool:
    return re.fullmatch(rf"{re.escape(own.sweep)}-0{{0,2}}{own.place + 1}", path.name) is not None


def _members(folder: Path, sweep: str) -> dict[int, Path]:
    """Finds a sweep's runs. Of several that claim one place, the planned name wins, or the oldest.

    Renaming a run leaves its files' change times alone, while any copy has newer ones.
    """
    claims = []
    for file in folder.glob(f"[!.]*/{MEMBERSHIP}"):
        if (own := _claimed(path := file.parent)) and own.sweep == sweep and RunFolder.is_run(path):
            with suppress(OSError):
                age = file.stat().st_ctime_ns
                claims.append((own.place, not _has_planned_name(path, own), age, path))
    found: dict[int, Path] = {}
    for place, _, _, path in sorted(claims):
        found.setdefault(place, path)
    return found


class SweepFolder(LeasedFolder):
    @staticmethod
    def is_sweep(path: Path) -> bool:
        return (path / PLAN).is_file() and (path / "sweep.log").is_file()

    @property
    def log_path(self) -> Path:
        return self.path / "sweep.log"

    def record_end(self, token: str, was_stopped: bool) -> None:
        with suppress(OSError):
            write_atomically(self.path / _END, msgspec.json.encode({token: was_stopped}))

    def was_stopped(self, token: str) -> bool | None:
        """Whether the scheduler with this lease was told to stop. None if it was killed."""
        with suppress(UserError):
            return read_stored(self.path / _END, dict[str, bool]).get(token)
        return None

    def plan(self) -> Plan:
        return read_stored(self.path / PLAN, Plan, "Resume its runs one by one.")

    def members(self) -> dict[int, RunFolder]:
        """Returns the sweep's runs by their place in the plan, and in its order."""
        paths = _members(self.path.parent, self.name)
        return {place: RunFolder(path) for place, path in paths.items()}

    def origin_path(self, origin: str) -> Path:
        """Where it keeps its copy of the run or the model that `init_from` names."""
        digest = hashlib.sha256(origin.encode(errors="surrogatepass")).hexdigest()[:16]
        return self.path / "origins" / digest / Path(origin).name


def find_sweep(name_or_path: str) -> SweepFolder | None:
    """Finds a sweep. As for a run, a name wins over a folder, and `./NAME` means the folder."""
    named = [] if "/" in name_or_path else [runs_dir() / name_or_path]
    for path in [*named, Path(name_or_path)]:
        with suppress(OSError, RuntimeError, ValueError):
            if RunFolder.is_run(path):
                return None
            if SweepFolder.is_sweep(path := path.expanduser()):
                return SweepFolder(path.resolve())
    return None


def kept_origin(run: RunFolder, origin: str) -> Path | None:
    """The copy that its sweep made of what it starts from, if there is one."""
    sweep = sweep_of(run)
    return path if sweep and (path := sweep.origin_path(origin)).is_dir() else None


def release_copies(run: RunFolder) -> None:
    """Takes a run's copies out of its sweep, so that none takes its place once it is deleted."""
    if own := membership(run):
        for file in run.path.parent.glob(f"[!.]*/{MEMBERSHIP}"):
            if file.parent != run.path and _claimed(file.parent) == own:
                file.unlink()


def sweep_of(run: RunFolder) -> SweepFolder | None:
    own = membership(run)
    sweep = find_sweep(str(run.path.parent / own.sweep)) if own else None
    return sweep if sweep and sweep.path.parent == run.path.parent.resolve() else None

"""A sweep's folder, which stands among the runs and holds its plan. Its runs are ordinary ones."""

from contextlib import suppress
from pathlib import Path

import msgspec

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.home import runs_dir
from tx_tui.engine.config.schema import FORMAT, RunConfig
from tx_tui.engine.runs.folder import LeasedFolder, RunFolder, read_stored

PLAN = "sweep.json"
MEMBERSHIP = "member.json"


class Membership(msgspec.Struct, frozen=True):
    """Kept in the run's own folder, so that it outlasts a renaming."""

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
    with suppress(UserError):
        return read_stored(run.path / MEMBERSHIP, Membership)
    return None


class SweepFolder(LeasedFolder):
    @staticmethod
    def is_sweep(path: Path) -> bool:
        return (path / PLAN).is_file() and (path / "sweep.log").is_file()

    @property
    def log_path(self) -> Path:
        return self.path / "sweep.log"

    def plan(self) -> Plan:
        return read_stored(self.path / PLAN, Plan, "Resume its runs one by one.")

    def members(self) -> dict[int, RunFolder]:
        """By their place in the plan, and in its order."""
        found: dict[int, RunFolder] = {}
        for path in sorted(self.path.parent.glob(f"[!.]*/{MEMBERSHIP}")):
            run = RunFolder(path.parent)
            if (own := membership(run)) and own.sweep == self.name and RunFolder.is_run(run.path):
                found.setdefault(own.place, run)
        return dict(sorted(found.items()))


def find_sweep(name_or_path: str) -> SweepFolder | None:
    """As for a run, a name wins over a folder, and `./NAME` means the folder."""
    named = [] if "/" in name_or_path else [runs_dir() / name_or_path]
    for path in [*named, Path(name_or_path)]:
        with suppress(OSError, RuntimeError, ValueError):
            if RunFolder.is_run(path):
                return None
            if SweepFolder.is_sweep(path := path.expanduser()):
                return SweepFolder(path.resolve())
    return None


def sweep_of(run: RunFolder) -> SweepFolder | None:
    own = membership(run)
    sweep = find_sweep(str(run.path.parent / own.sweep)) if own else None
    return sweep if sweep and sweep.path.parent == run.path.parent.resolve() else None

"""A sweep's folder, which stands among the runs and holds its plan. Its runs are ordinary ones."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.home import runs_dir
from tx_tui.engine.config.schema import FORMAT, RunConfig
from tx_tui.engine.runs import lease
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.mailbox import Mailbox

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
    with suppress(OSError, ValueError, RecursionError, msgspec.DecodeError):
        return msgspec.convert(json.loads((run.path / MEMBERSHIP).read_bytes()), Membership)
    return None


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @staticmethod
    def is_sweep(path: Path) -> bool:
        return (path / PLAN).is_file() and (path / "sweep.log").is_file()

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def lock_dir(self) -> Path:
        return self.path / "lock"

    @property
    def log_path(self) -> Path:
        return self.path / "sweep.log"

    @property
    def mailbox(self) -> Mailbox:
        return Mailbox(self.path / "inbox")

    def is_live(self) -> bool:
        return lease.holder(self.lock_dir) is not None

    def plan(self) -> Plan:
        path = self.path / PLAN
        try:
            return msgspec.convert(json.loads(path.read_bytes()), Plan)
        except OSError as error:
            raise UserError(f"Can't read {path}: {error.strerror}.") from None
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise UserError(f"{path} is damaged ({error}). Resume its runs one by one.") from None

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

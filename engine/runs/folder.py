"""A run's folder: the one interface between an engine and those who watch it."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tx_tui.corpora.common.atomic import write_atomically
from tx_tui.corpora.errors import UserError, os_errors
from tx_tui.engine.config.schema import FORMAT, RunConfig
from tx_tui.engine.config.script import SCRIPT_TASK, ScriptConfig
from tx_tui.engine.runs import events, lease
from tx_tui.engine.runs.checkpoint_index import Checkpoint, list_checkpoints
from tx_tui.engine.runs.inbox.mailbox import Mailbox
from tx_tui.engine.runs.status import ALL_ABILITIES, Ability, Status

_T = TypeVar("_T")

CONFIG = "config.json"
EVENTS = "events.jsonl"
STATUS = "status.json"
PACK_MANIFEST = "pack.json"
_LAST_EVENT_BYTES = 1 << 16
# Other tools write a config.json too, so a run must have one of these beside it.
_SIGNS = (EVENTS, "engine.log", "corpus/corpus.json")


class _Versioned(msgspec.Struct):
    format: int


# By `json`, as msgspec refuses the lone surrogates that stand for a file name's odd bytes.
def encode_config(config: msgspec.Struct) -> bytes:
    text = json.dumps(msgspec.to_builtins(config), ensure_ascii=False, indent=2)
    return f"{text}\n".encode(errors="backslashreplace")


def decode_config(content: bytes) -> RunConfig:
    return msgspec.convert(json.loads(content), RunConfig)


def read_stored(path: Path, kind: type[_T], way_out: str = "Mend it or restore a copy.") -> _T:
    with os_errors(f"Can't read {path}"):
        try:
            return msgspec.convert(json.loads(path.read_bytes()), kind)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise UserError(f"{path} is damaged ({error}). {way_out}") from None


@dataclass(unsafe_hash=True)
class LeasedFolder:
    """A run's or a sweep's folder.

    One process at a time works in it, and others can command that.
    """

    path: Path

    def __post_init__(self) -> None:
        self.name = self.path.name
        self.lock_dir = self.path / "lock"
        self.mailbox = Mailbox(self.path / "inbox")

    def is_live(self) -> bool:
        return lease.holder(self.lock_dir) is not None

    @contextmanager
    def claiming(self) -> Iterator[lease.Lease]:
        """Takes the lease, which outlasts the block unless the block fails."""
        with os_errors(f"Can't write to {self.path}", "Mend that, or copy it elsewhere."):
            claimed = lease.Lease.claim(self.lock_dir)
            try:
                self.mailbox.reset()
                yield claimed
            except BaseException:
                claimed.release()
                raise


class RunFolder(LeasedFolder):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.corpus_dir = path / "corpus"
        self.checkpoints_dir = path / "checkpoints"
        self.events_path = path / EVENTS
        self.log_path = path / "engine.log"
        self.output_path = path / "output.log"
        """What a script under `tx-tui run` printed."""
        self.command_lock_dir = path / "command"
        """A lease that names that script's own process."""
        self.profile_path = path / "profile.jsonl"
        """Sampled figures of each layer and of each phase of a step, written as events."""
        self.texts_path = path / "texts.jsonl"
        """The texts that a script gave to `log`."""
        self.answers_path = path / "answers.jsonl"
        """What the user saved in the playground, for the report."""
        self.warnings_path = path / "warnings.json"
        self.attempts_dir = path / "attempts"
        self.machine_path = path / "machine.jsonl"
        self.stack_path = path / "stack.txt"
        """Where a watched script stood when it was last silent."""

    @staticmethod
    def is_run(path: Path) -> bool:
        return (path / CONFIG).is_file() and any((path / sign).is_file() for sign in _SIGNS)

    @property
    def is_packed(self) -> bool:
        """Whether the run was unpacked from a pack, and is only to be read."""
        return (self.path / PACK_MANIFEST).is_file()

    def checkpoints(self) -> list[Checkpoint]:
        return list_checkpoints(self.checkpoints_dir)

    def script(self) -> ScriptConfig | None:
        """Returns the script's config if the run is a user's script. Such a run has no `config`."""
        with suppress(UserError):
            script = read_stored(self.path / CONFIG, ScriptConfig)
            if script.task == SCRIPT_TASK and script.format <= FORMAT:
                return script
        return None

    def abilities(self, status: Status | None = None) -> tuple[Ability, ...]:
        """What it can be asked to do. A script names its own, which end with it."""
        if not self._is_script:
            return ALL_ABILITIES
        status = status or self.status()
        return status.abilities if status.live else ()

    @cached_property
    def _is_script(self) -> bool:
        return self.script() is not None

    def settings(self) -> dict[str, Any]:
        """Returns the settings of a task's or a script's run, as plain values by dotted key."""
        from tx_tui.engine.config.settings import flat_settings

        script = self.script()
        return script.settings if script else flat_settings(self.config())

    def config(self) -> RunConfig:
        from tx_tui.engine.config.presets import ALIASES  # `watch` starts sooner without them

        if self.script():
            way_out = "Name" if self.is_live() else "Start the script again, or name"
            raise UserError(
                f"Run {self.name!r} is a script that keeps its own checkpoints. {way_out} a "
                "transformers folder that it saved."
            )
        if (version := read_stored(self.path / CONFIG, _Versioned).format) > FORMAT:
            raise UserError(
                f"Run {self.name!r} has format {version}, and this tx-tui reads up to "
                f"{FORMAT}. Upgrade tx-tui to open it."
            )
        config = read_stored(self.path / CONFIG, RunConfig)
        return msgspec.structs.replace(config, task=ALIASES.get(config.task, config.task))

    def write_config(self, config: RunConfig | ScriptConfig) -> None:
        write_atomically(self.path / CONFIG, encode_config(config), durable=True)

    def orphan(self) -> int | None:
        """The process of a script that has outlived its supervisor, if it is ours to stop."""
        owner = lease.holder(self.command_lock_dir)
        if owner and owner.host == socket.gethostname() and not self.is_live():
            with suppress(OSError):  # somebody else's folder could name any process of ours
                return owner.pid if self.command_lock_dir.stat().st_uid == os.getuid() else None
        return None

    def status(self) -> Status:
        """Reads the status. A run that claims to be live, but has no engine, is `interrupted`."""
        status = self._written_status()
        if status.live and not self.is_live():
            # An engine writes its last status before it lets go, so look once more.
            status = self._written_status()
            if status.live:
                status.state = "interrupted"
                status.activity = status.eta_seconds = None
                who = "script" if self.script() else "engine"
                if who == "script":
                    status.step = max(status.step, self.last_logged_step())
                status.cause = f"The {who} was killed, or its machine went down."
                if self.orphan():
                    status.cause = "Watching was killed. The script goes on until you stop it."
                elif self.output_path.exists():
                    status.cause = "Watching was killed, or its machine went down."
                if not os.path.lexists(self.path):
                    status.cause = "The run's folder was deleted or moved."
        return status

    def last_logged_step(self) -> int:
        """Reads the step of the last event.

        A killed script has logged further than its status says.
        """
        with (
            suppress(OSError, ValueError, IndexError, RecursionError, msgspec.DecodeError),
            self.events_path.open("rb") as file,
        ):
            file.seek(max(file.seek(0, os.SEEK_END) - _LAST_EVENT_BYTES, 0))
            return events.decoder.decode(file.read().split(b"\n")[-2]).step
        return 0

    def write_status(self, status: Status) -> None:
        write_atomically(self.path / STATUS, msgspec.json.encode(status))

    def _written_status(self) -> Status:
        try:
            return msgspec.json.decode((self.path / STATUS).read_bytes(), type=Status)
        except (OSError, ValueError, RecursionError, msgspec.DecodeError):
            return Status(step=max((kept.step for kept in self.checkpoints()), default=0))

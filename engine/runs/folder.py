"""A run's folder: the one interface between an engine and those who watch it."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from tx_tui.corpora.atomic import write_atomically
from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.schema import FORMAT, RunConfig
from tx_tui.engine.runs import lease
from tx_tui.engine.runs.checkpoint_index import Checkpoint, list_checkpoints
from tx_tui.engine.runs.mailbox import Mailbox
from tx_tui.engine.runs.status import Status

CONFIG = "config.json"
EVENTS = "events.jsonl"
STATUS = "status.json"


class _Versioned(msgspec.Struct):
    format: int


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @staticmethod
    def is_run(path: Path) -> bool:
        return (path / CONFIG).is_file() and (path / EVENTS).is_file()

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def events_path(self) -> Path:
        return self.path / EVENTS

    @property
    def log_path(self) -> Path:
        return self.path / "engine.log"

    @property
    def corpus_dir(self) -> Path:
        return self.path / "corpus"

    @property
    def checkpoints_dir(self) -> Path:
        return self.path / "checkpoints"

    @property
    def lock_dir(self) -> Path:
        return self.path / "lock"

    @property
    def mailbox(self) -> Mailbox:
        return Mailbox(self.path / "inbox")

    def checkpoints(self) -> list[Checkpoint]:
        return list_checkpoints(self.checkpoints_dir)

    def config(self) -> RunConfig:
        path = self.path / CONFIG
        try:
            content = path.read_bytes()
            version = msgspec.json.decode(content, type=_Versioned).format
            if version > FORMAT:
                raise UserError(
                    f"Run {self.name!r} has format {version}, and this tx-tui reads up to "
                    f"{FORMAT}. Upgrade tx-tui to open it."
                )
            return msgspec.json.decode(content, type=RunConfig)
        except OSError as error:
            raise UserError(f"Can't read {path}: {error.strerror}.") from None
        except (ValueError, msgspec.DecodeError) as error:
            raise UserError(f"{path} is damaged ({error}). Mend it or restore a copy.") from None

    def write_config(self, config: RunConfig) -> None:
        content = msgspec.json.format(msgspec.json.encode(config)) + b"\n"
        write_atomically(self.path / CONFIG, content, durable=True)

    def is_live(self) -> bool:
        return lease.holder(self.lock_dir) is not None

    def status(self) -> Status:
        """A run that claims to be live, but has no engine, is `interrupted`."""
        status = self._written_status()
        if status.live and not self.is_live():
            # An engine writes its last status before it lets go, so look once more.
            status = self._written_status()
            if status.live:
                status.state = "interrupted"
                status.activity = status.eta_seconds = None
                status.cause = "The engine was killed, or its machine went down."
        return status

    def write_status(self, status: Status) -> None:
        write_atomically(self.path / STATUS, msgspec.json.encode(status))

    def _written_status(self) -> Status:
        try:
            return msgspec.json.decode((self.path / STATUS).read_bytes(), type=Status)
        except (OSError, ValueError, msgspec.DecodeError):
            return Status(step=max((kept.step for kept in self.checkpoints()), default=0))

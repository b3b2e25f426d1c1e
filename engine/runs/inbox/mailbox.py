"""Commands and questions go to a live engine, and replies come back, as small files."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from tx_tui.corpora.common.atomic import partial_path, write_atomically
from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs.inbox.commands import Command
from tx_tui.engine.runs.queries import Question, Reply

_T = TypeVar("_T")

_COMMANDS: msgspec.json.Decoder[Command] = msgspec.json.Decoder(Command)
_QUESTIONS = msgspec.json.Decoder(Question)
_REPLIES = msgspec.json.Decoder(Reply)


class Mailbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def reset(self) -> None:
        """Make the inbox private and drop what was meant for an earlier engine."""
        if self.folder.is_symlink():
            self.folder.unlink()
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.folder.chmod(0o700)
        for path in self.folder.iterdir():
            path.unlink(missing_ok=True)

    def send(self, command: Command) -> None:
        self._put(f"command.{time.time_ns()}-{secrets.token_hex(4)}", command)

    def ask(self, viewer: str, question: Question) -> None:
        self._put(f"question.{viewer}.{question.slot}", question)

    def reply(self, address: str, reply: Reply) -> None:
        self._put(f"reply.{address}", reply)

    def take_commands(self) -> Iterator[Command]:
        return (command for _, command in self._take("command.", _COMMANDS))

    def take_questions(self) -> Iterator[tuple[str, Question]]:
        """Each question with the address to reply to."""
        return self._take("question.", _QUESTIONS)

    def take_replies(self, viewer: str) -> Iterator[Reply]:
        return (reply for _, reply in self._take(f"reply.{viewer}.", _REPLIES))

    def _put(self, name: str, message: msgspec.Struct) -> None:
        try:
            write_atomically(self.folder / name, msgspec.json.encode(message))
        except PermissionError:
            raise UserError("Only the run's owner can command it. You can still watch.") from None
        except OSError as error:
            raise UserError(f"Can't write to {self.folder}: {error.strerror}.") from None

    def _take(self, prefix: str, decoder: msgspec.json.Decoder[_T]) -> Iterator[tuple[str, _T]]:
        try:
            names = sorted(name for name in os.listdir(self.folder) if name.startswith(prefix))  # noqa: PTH208
        except OSError:
            return
        for name in names:
            # Renamed first, or a newer message of the same name could be deleted unread.
            taken = partial_path(self.folder / name)
            try:
                message = decoder.decode((self.folder / name).rename(taken).read_bytes())
            except (OSError, ValueError, RecursionError, msgspec.DecodeError):
                continue
            finally:
                with suppress(OSError):
                    taken.unlink()
            yield name.removeprefix(prefix), message

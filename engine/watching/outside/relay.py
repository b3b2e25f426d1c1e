"""From a command's supervisor to `run --headless`, by a pipe, so that no disk is in the way."""

import threading
import time
from collections.abc import Generator
from contextlib import suppress
from multiprocessing.connection import Connection

import msgspec

from tx_tui.engine.runs.status import Status

_MOST_BYTES = 64 << 20


class Started(msgspec.Struct, tag=True):
    """The supervisor is about to start the command."""


class Output(msgspec.Struct, tag=True):
    data: bytes


class Notice(msgspec.Struct, tag=True):
    """A line of our own, for stderr."""

    text: str


class Ended(msgspec.Struct, tag=True):
    status: Status
    uncharted_bytes: int = 0
    """How much output the supervisor has yet to read for metrics."""


Message = Started | Output | Notice | Ended
_MESSAGES: msgspec.msgpack.Decoder[Message] = msgspec.msgpack.Decoder(Message)


class Backlog:
    """Bytes on their way from one thread to another. Past 64 MB, `put` waits for `take`."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        self._size, self._is_bounded = 0, True
        self._waiting_since = 0.0
        self._changed = threading.Condition()

    def put(self, data: bytes, patience: float | None = None) -> bool:
        """Adds `data`, or drops it and returns False if no room comes in `patience` seconds."""
        with self._changed:
            left = None if patience is None else self._waiting_since + patience - time.monotonic()
            if has_room := self._changed.wait_for(self._has_room, left):
                self.add(data)
            return has_room

    def add(self, data: bytes) -> None:
        """Like `put`, but adds `data` at once, however full the backlog is."""
        with self._changed:
            if not self._chunks:
                self._waiting_since = time.monotonic()
            self._chunks.append(data)
            self._size += len(data)
            self._changed.notify_all()

    def take(self, timeout: float | None = None) -> list[bytes]:
        with self._changed:
            self._changed.wait_for(lambda: self._chunks, timeout)
            chunks, self._chunks, self._size = self._chunks, [], 0
            self._changed.notify_all()
            return chunks

    def lift_limit(self) -> None:
        with self._changed:
            self._is_bounded = False
            self._changed.notify_all()

    def _has_room(self) -> bool:
        return self._size < _MOST_BYTES or not self._is_bounded


class Relay:
    """The supervisor's end of the pipe. Without a listener or a `pipe`, messages are dropped."""

    def __init__(self, pipe: int | None) -> None:
        self.backlog = Backlog()
        self._connection = None if pipe is None else Connection(pipe, readable=False)
        self._sending = threading.Thread(target=self._send_backlog, daemon=True)
        self._send(msgspec.msgpack.encode(Started()))  # at once, as the command may kill us
        self._sending.start()

    def send(self, message: Message) -> None:
        """Sends a message. Only output ever waits for a slow listener."""
        if self._connection and isinstance(message, Output):
            self.backlog.put(msgspec.msgpack.encode(message))
        elif self._connection:
            self.backlog.add(msgspec.msgpack.encode(message))

    def close(self) -> None:
        """Returns when the listener has taken everything, or has gone."""
        self.backlog.add(b"")
        self._sending.join()

    def _send_backlog(self) -> None:
        while True:
            for encoded in self.backlog.take():
                if not encoded:
                    return
                self._send(encoded)

    def _send(self, encoded: bytes) -> None:
        try:
            if self._connection:
                self._connection.send_bytes(encoded)
        except OSError:
            self._connection = None


def receive(pipe: int) -> Generator[Message, None, None]:
    """Yields the supervisor's messages. It stops without `Ended` if the supervisor is killed."""
    with Connection(pipe, writable=False) as connection, suppress(EOFError, OSError):
        while True:
            yield _MESSAGES.decode(connection.recv_bytes())

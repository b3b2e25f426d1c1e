"""Starts the read-only engine and talks to it. This side imports no torch."""

import subprocess
import sys
import threading
from contextlib import suppress

import msgspec

from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.queries import Question, Refusal, Reply
from tx_tui.engine.runs.status import Activity


class EngineMessage(msgspec.Struct, frozen=True, omit_defaults=True):
    """A line from the engine."""

    activity: Activity | None = None
    reply: Reply | None = None


_OUTPUTS = msgspec.json.Decoder(EngineMessage)


class ReadOnlyLink:
    """The link to a read-only engine. One thread asks; any may close it or read `activity`."""

    def __init__(self, target: RunFolder | str) -> None:
        self._arguments = (
            ["model", target] if isinstance(target, str) else ["run", str(target.path.absolute())]
        )
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()
        self._closed = False
        self.activity: Activity | None = None

    def answer(self, question: Question) -> Reply:
        """Blocks until the reply has come. An engine that has died is started again."""
        try:
            with suppress(OSError, ValueError, msgspec.DecodeError):
                process = self._running()
                assert process.stdin and process.stdout
                process.stdin.write(msgspec.json.encode(question) + b"\n")
                process.stdin.flush()
                for output in map(_OUTPUTS.decode, process.stdout):
                    if output.reply:
                        return output.reply
                    self.activity = output.activity
            self._end()
            reason = "The process that holds the model ended, perhaps out of memory. Ask again."
            return Reply(question, Refusal(reason), question.step)
        finally:
            self.activity = None

    def interrupt(self) -> None:
        """Makes `answer` return at once, now and from now on."""
        with self._starting:
            self._closed = True
            if self._process:
                self._process.kill()

    def close(self) -> None:
        self.interrupt()
        self._end()

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process and self._process.poll() is None:
            return self._process
        self._end()
        self.activity = Activity("Loading the model")
        with self._starting:
            if self._closed:
                raise BrokenPipeError
            self._process = subprocess.Popen(
                # -P: nothing is imported from the working directory, which may be a stranger's.
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "tx_tui.engine.hosting.serving.read_only",
                    *self._arguments,
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the app to handle
            )
            return self._process

    def _end(self) -> None:
        with self._starting:
            process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()
            process.wait()

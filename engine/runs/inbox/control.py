"""What an engine has been asked to do, by viewers or by the process that hosts it."""

import signal
from collections import deque

from tx_tui.engine.runs.inbox.commands import Command, Stop
from tx_tui.engine.runs.inbox.mailbox import Mailbox


class Control:
    def __init__(self, mailbox: Mailbox, paused: bool) -> None:
        self._mailbox = mailbox
        self.paused = paused
        # Plain flags, as signal handlers set them.
        self.stop = False
        self.handover = False
        self.commands: deque[Command] = deque()
        """The commands that wait for a step boundary."""

    @property
    def leaving(self) -> bool:
        return self.stop or self.handover

    def stop_on_signals(self) -> None:
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, lambda *_: setattr(self, "stop", True))

    def listen(self) -> None:
        for command in self._mailbox.take_commands():
            if isinstance(command, Stop):
                self.stop = True
            else:
                self.commands.append(command)

"""Where alerts go: a URL or a command. Either may be a secret, so no message quotes it."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import PurePath
from urllib.parse import urlsplit

from tx_tui.corpora.errors import UserError

NOTIFY_VARIABLE = "TX_TUI_NOTIFY"
ALERTS_VARIABLE = "TX_TUI_RUN_HAS_ALERTS"
"""Set for a command of `tx-tui run`, which is not given the target itself."""
_SCHEME = re.compile(r"[a-z][a-z\d+.-]*://", re.IGNORECASE)
_PROGRAM = re.compile(r"[\w./+-]+")


def chosen_target() -> str:
    return os.environ.get(NOTIFY_VARIABLE, "").strip()


def choose_target(target: str) -> None:
    """Sets the target for the runs that this process starts. An empty one turns alerts off."""
    if target := target.strip():
        check_target(target)
    os.environ[NOTIFY_VARIABLE] = target


@contextmanager
def target_of_command(command: Sequence[str]) -> Iterator[list[str]]:
    """Chooses the target of `env TX_TUI_NOTIFY=…` for a while, and gives the command without it."""
    words, before = list(command), chosen_target()
    is_env = bool(words) and PurePath(words[0]).name == "env"
    settings = takewhile(lambda word: "=" in word or word.startswith("-"), command[1:])
    try:
        for word in settings if is_env else ():
            name, _, target = word.partition("=")
            if name == NOTIFY_VARIABLE:
                choose_target(target)
                words.remove(word)
        yield words
    finally:
        if chosen_target() != before:
            os.environ[NOTIFY_VARIABLE] = before


def is_url(target: str) -> bool:
    return bool(_SCHEME.match(target))


def check_target(target: str) -> None:
    if is_url(target):
        try:
            url = urlsplit(target)
            if url.scheme in ("http", "https") and url.hostname and url.port != 0:
                return
        except ValueError:
            pass
        raise UserError("The URL for alerts can't be used. Write it as https://HOST/PATH.")
    try:
        program = next(iter(shlex.split(target)), "")
    except ValueError:
        raise UserError("The command for alerts has an unclosed quote. Close it.") from None
    # Only a shell knows what it would make of anything but a plain name.
    is_plain = _PROGRAM.fullmatch(program) or re.fullmatch(r"[\w.+-]+@[\w.-]+", program)
    lookup = ["/bin/sh", "-c", 'command -v -- "$0"', program]
    if is_plain and subprocess.run(lookup, capture_output=True).returncode:
        raise UserError(
            "The target for alerts is no URL, and no command that can be found. Begin it with "
            "https://, or with a program such as `mail`."
        )

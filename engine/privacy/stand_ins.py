"""What stands in place of a hidden value: the same text for equal values, and another for others.

It is a keyed hash. The key never leaves the user's home, so nobody can test guesses against it.
"""

import hmac
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from tx_tui.corpora.common.atomic import FOLDER_MODE
from tx_tui.corpora.common.home import runs_dir

STAND_IN = re.compile(r"\(hidden(?:-[0-9a-f]{8})?\)")  # the first release stored no hash
_KEY_BYTES = 32


def stand_in(value: object) -> str:
    """Returns a value's stand-in. A stand-in stands for itself, so hiding twice changes nothing."""
    if STAND_IN.fullmatch(text := str(value)):
        return text
    key = _key(runs_dir().parent / "stand-ins.key")
    return f"(hidden-{hmac.digest(key, text.encode(errors='surrogatepass'), 'sha256').hex()[:8]})"


@cache
def _key(path: Path) -> bytes:
    """Reads or creates the hash key. If it can't be stored, it lasts only for this process."""
    with suppress(OSError):
        if len(key := path.read_bytes()[:_KEY_BYTES]) == _KEY_BYTES:
            return key
    with suppress(OSError):
        path.parent.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
        # Of several processes that begin at once, each appends a key, and all take the first.
        with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(os.urandom(_KEY_BYTES))
        return path.read_bytes()[:_KEY_BYTES]
    return os.urandom(_KEY_BYTES)

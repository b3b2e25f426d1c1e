"""A checksum of what a command reads besides its words, so that two experiments aren't averaged."""

import os
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from tx_tui.engine.config.script import is_output
from tx_tui.engine.privacy.credentials import is_secret
from tx_tui.engine.privacy.stand_ins import stand_in

_SOURCE = re.compile(r"\.(py|sh|ya?ml|json|jsonnet|toml|gin|cfg|ini|conf)$", re.IGNORECASE)
_MOST_SOURCE_BYTES = 1_000_000
# As Python, a shell and OmegaConf read one.
_VARIABLE = re.compile(rb"""(?:(?:environ(?:\.get)?|getenv)[\[(]\s*["']|\$\{?(?:oc\.env:)?)(\w+)""")
# These differ from job to job within one experiment.
_OF_THE_JOB = re.compile(
    r"(SLURM|PBS|LSB|SGE|JOB|MASTER|TORCHELASTIC|TX_TUI|SSH)_\w+|\w*(SEED|VISIBLE_DEVICES)"
    r"|((LOCAL|NODE|GROUP)_)?RANK|HOSTNAME|HOME|USER|PATH|(OLD)?PWD|TMPDIR|_"
)


def checksum(command: Sequence[str]) -> str:
    """Returns a checksum of a command's scripts and configs, and the variables they read."""
    sources = b"".join(_sources(command))
    names = sorted({name.decode() for name in _VARIABLE.findall(sources)} & os.environ.keys())
    # Anyone could test guesses of a value against a plain checksum, but not against a stand-in.
    variables = "".join(stand_in(f"{name}={os.environ[name]}") for name in names if _counts(name))
    return f"#{zlib.crc32(sources + variables.encode()):08x}" if sources else ""


def _counts(name: str) -> bool:
    return not (_OF_THE_JOB.fullmatch(name) or is_output(name) or is_secret(name, os.environ[name]))


def _sources(command: Sequence[str]) -> Iterator[bytes]:
    for before, word in pairwise(["", *command]):
        key, _, name = word.rpartition("=")
        if _SOURCE.search(name) and not is_output((key or before).lstrip("-+")):
            with suppress(OSError, ValueError):
                if (path := Path(name)).is_file() and path.stat().st_size <= _MOST_SOURCE_BYTES:
                    yield path.read_bytes()

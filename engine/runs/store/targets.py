"""Whether a name means a run or a pretrained model, and which."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.schema import PRETRAINED_PREFIX
from tx_tui.engine.runs.folder import CONFIG
from tx_tui.engine.runs.store.collection import find_run

ADAPTER_CONFIG = "adapter_config.json"
_PAIR_OPTION = re.compile(r"(.*?)\s+--pair[\s=]+(.*)", re.DOTALL)


class _HfConfig(msgspec.Struct):
    model_type: str


def split_pair(target: str) -> tuple[str, str | None]:
    """Splits `hf:NAME --pair de-en`, the app's name for a model, into the name and the pair."""
    match = _PAIR_OPTION.fullmatch(target)
    return (match[1], match[2]) if match else (target, None)


def hf_name(target: str) -> str | None:
    """The NAME of `hf:NAME`."""
    is_hf = target.lower().startswith(PRETRAINED_PREFIX)
    return target[len(PRETRAINED_PREFIX) :].strip() if is_hf else None


def local_model(name: str) -> Path | None:
    """The folder, if it has the config of a model or of an adapter."""
    with suppress(OSError, ValueError, RuntimeError):
        folder = Path(name).expanduser()
        if (folder / CONFIG).is_file() or (folder / ADAPTER_CONFIG).is_file():
            return folder
    return None


def is_pretrained(target: str | Path) -> bool:
    """Whether `target` is `hf:NAME` or a folder that `transformers` or `peft` wrote.

    A run wins over a folder of its name, such as `tx-tui export NAME NAME` leaves.
    """
    with suppress(UserError):
        find_run(target)
        return False
    name, _ = split_pair(str(target))
    with suppress(OSError, ValueError, RuntimeError, msgspec.DecodeError):
        if not ((folder := Path(name).expanduser()) / ADAPTER_CONFIG).is_file():
            msgspec.json.decode((folder / CONFIG).read_bytes(), type=_HfConfig)
        return True
    return hf_name(name) is not None

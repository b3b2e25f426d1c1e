"""The folder of a pretrained model, fetched from the Hugging Face Hub if need be."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Any

import huggingface_hub
import msgspec
from huggingface_hub import constants, errors
from huggingface_hub.utils.tqdm import tqdm

from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import Cancelled, UserError
from tx_tui.corpora.spec import Progress
from tx_tui.engine.config.schema import PRETRAINED_PREFIX
from tx_tui.engine.machine.system import usable_memory
from tx_tui.engine.runs.folder import CONFIG
from tx_tui.engine.runs.store.targets import ADAPTER_CONFIG, hf_name, local_model

_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
_TEMPLATE = "chat_template.jinja"
# No code and no pickles.
_SMALL_FILES = ("*.json", "vocab.txt", "merges.txt", "*.model", "*.spm", _TEMPLATE)
_TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.txt",
    "vocab.json",
    "spiece.model",
    "sentencepiece.bpe.model",
)
_LOOKUP_SECONDS = 10


class _Adapter(msgspec.Struct):
    base_model_name_or_path: Annotated[str, msgspec.Meta(min_length=1, max_length=1000)]
    revision: str | None = None


def model_folder(
    name: str, progress: Progress, check_config: Callable[[Path], object], with_weights: bool = True
) -> Path:
    """Returns the folder of a model, named as a folder, `hf:NAME` or `hf:NAME@REVISION`.

    A cached model needs no network. `check_config` gets a folder with just the config, and can
    raise to save the download.
    """
    repository = hf_name(name)
    if folder := local_model(repository or name):
        return _checked(folder, name)
    if repository is None:
        raise UserError(f"{name} has no {CONFIG}. Name a model's folder, or one as hf:NAME.")
    repository, _, revision = repository.partition("@")
    with _hub_errors(name):
        for file in ADAPTER_CONFIG, CONFIG:
            cached = huggingface_hub.try_to_load_from_cache(
                repository, file, None, revision or None
            )
            with suppress(UserError):
                if isinstance(cached, str):
                    return _with_template(_checked(Path(cached).parent, name), repository)
        progress("Looking up the model", 0, 0)
        folder = _download(name, repository, revision or None, progress, check_config, with_weights)
        return _checked(folder, name) if with_weights else folder


def base_of_adapter(folder: Path) -> str | None:
    """Names the model that the adapter in `folder` is for. None if it holds no adapter."""
    if not (folder / ADAPTER_CONFIG).is_file():
        return None
    try:
        adapter = msgspec.json.decode((folder / ADAPTER_CONFIG).read_bytes(), type=_Adapter)
    except (OSError, msgspec.DecodeError):
        raise UserError(
            f"{folder / ADAPTER_CONFIG} names no base model. Set its base_model_name_or_path."
        ) from None
    name = adapter.base_model_name_or_path
    # A relative path was written from where the training ran, which is often just above.
    for place in Path(), *folder.resolve().parents:
        if (place / name / CONFIG).is_file() and not (place / name / ADAPTER_CONFIG).exists():
            return str(place / name)
    if name.startswith(("/", ".", "~")) or name.count("/") > 1 or Path(name).exists():
        raise UserError(
            f"The base model of this adapter is not at {printable(name)}. Set "
            f"base_model_name_or_path in {folder / ADAPTER_CONFIG} to where it is."
        )
    return f"{PRETRAINED_PREFIX}{name}" + (f"@{adapter.revision}" if adapter.revision else "")


def _with_template(folder: Path, repository: str) -> Path:
    """Fetches a chat template that the cache lacks. The Hub is asked just once."""
    known = huggingface_hub.try_to_load_from_cache(repository, _TEMPLATE, None, folder.name)
    with suppress(Exception):  # without a network, the model is used as it is
        if known is None and b"ForCausalLM" in (folder / CONFIG).read_bytes():
            huggingface_hub.hf_hub_download(repository, _TEMPLATE, revision=folder.name)
    return folder


def _weight_files(folder: Path, has: Callable[[str], bool]) -> list[str]:
    """Lists the weights' files. The list is empty unless all of them are there, as safetensors."""
    files = [ADAPTER_WEIGHTS if has(ADAPTER_CONFIG) else _WEIGHTS]
    if files == [_WEIGHTS] and not has(_WEIGHTS):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            files = sorted(set(json.loads((folder / _INDEX).read_bytes())["weight_map"].values()))
    return files if all(str(file).endswith(".safetensors") and has(file) for file in files) else []


def _checked(folder: Path, name: str) -> Path:
    if not _weight_files(folder, lambda file: (folder / file).is_file()):
        raise _no_safetensors(name)
    if not (folder / ADAPTER_CONFIG).is_file() and not any(
        (folder / file).is_file() for file in _TOKENIZER_FILES
    ):
        raise UserError(f"{name} has no tokenizer. Save one beside the model.")
    return folder


def _no_safetensors(name: str) -> UserError:
    return UserError(
        f"{name} has no safetensors file, and tx-tui opens no pickles, as they can run code. "
        "Name a revision that has the file (hf:NAME@REVISION), or convert the model."
    )


def _download(
    name: str,
    repository: str,
    revision: str | None,
    progress: Progress,
    check_config: Callable[[Path], object],
    with_weights: bool,
) -> Path:
    info = huggingface_hub.HfApi().model_info(
        repository, revision=revision, files_metadata=True, timeout=_LOOKUP_SECONDS
    )
    sizes = {file.rfilename: file.size or 0 for file in info.siblings or []}
    files = [file for file in sizes if "/" not in file]
    config = next((file for file in (ADAPTER_CONFIG, CONFIG) if file in files), None)
    if config is None:
        raise UserError(f"{name} is not a `transformers` model: it has no {CONFIG}. Try another.")
    folder = Path(huggingface_hub.hf_hub_download(repository, config, revision=revision)).parent
    if config == CONFIG:
        check_config(folder)
    if _INDEX in files:
        huggingface_hub.hf_hub_download(repository, _INDEX, revision=info.sha)
    weights = _weight_files(folder, files.__contains__)
    if not weights:
        raise _no_safetensors(name)
    # The weights come last, so a folder that has them is whole.
    wanted = [f for f in files if any(fnmatch(f, pattern) for pattern in _SMALL_FILES)]
    wanted += weights * with_weights
    if (total := sum(sizes[file] for file in wanted)) > usable_memory().total:
        raise UserError(f"{name} takes {total / 1e9:.0f} GB, more than memory holds. Try another.")
    for file in wanted:
        bar = _reporting(progress, f"Downloading {printable(file)}")
        with _over_http():
            huggingface_hub.hf_hub_download(repository, file, revision=info.sha, tqdm_class=bar)
    return folder


@contextmanager
def _over_http() -> Iterator[None]:
    """Turns Xet off for a block: its threads can't be stopped, and it reports two rival counts."""
    before, constants.HF_HUB_DISABLE_XET = constants.HF_HUB_DISABLE_XET, True
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_XET = before


def _reporting(progress: Progress, what: str) -> Any:
    """Makes a progress bar's class that calls `progress` and draws nothing."""

    class SilentBar(tqdm):
        def __init__(self, *_: Any, initial: int = 0, total: int | None = None, **__: Any) -> None:
            super().__init__(disable=True)  # type: ignore[no-untyped-call]
            self._received, self._size = float(initial), total or 0

        def update(self, n: float | None = 1) -> None:
            self._received += n or 0
            progress(what, int(self._received), self._size)

    return SilentBar


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    """Turns the Hub client's errors into `UserError`s.

    They are neither quoted nor chained, as they can hold the user's token.
    """
    try:
        yield
    except (UserError, Cancelled):
        raise
    except errors.HFValidationError:
        reason = "is not a model's name. Write it as hf:google-t5/t5-small."
    except errors.RevisionNotFoundError:
        reason = "has no such revision. Check it on the model's page."
    except errors.HfHubHTTPError as error:
        reason = "is not on the Hub, or not open to you. Check the name, or set HF_TOKEN."
        if (status := error.response.status_code) not in (401, 403, 404):
            reason = f"could not be fetched: the Hub answered {status}. Try again later."
    except Exception as error:
        reason = f"could not be fetched ({type(error).__name__}). Check the network and HF_TOKEN."
        if isinstance(error, OSError) and error.filename:
            reason = f"could not be saved: {error.strerror}. Make room, or set HF_HOME."
    else:
        return
    raise UserError(f"{name} {reason}") from None

"""The folder of a pretrained model, fetched from the Hugging Face Hub if need be."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors
from huggingface_hub.utils.tqdm import tqdm

from tx_tui.corpora.errors import Cancelled, UserError
from tx_tui.corpora.printable import printable
from tx_tui.corpora.spec import Progress
from tx_tui.engine.config.system import usable_memory
from tx_tui.engine.runs.folder import CONFIG
from tx_tui.engine.runs.targets import hf_name, local_model

_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_SHARDS = "model-*-of-*.safetensors"
# No code and no pickles.
_SMALL_FILES = ("*.json", "vocab.txt", "merges.txt", "*.model", "*.spm")
_TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.txt",
    "vocab.json",
    "spiece.model",
    "sentencepiece.bpe.model",
)
_LOOKUP_SECONDS = 10


def model_folder(name: str, progress: Progress, check_config: Callable[[Path], object]) -> Path:
    """`name` is a folder, `hf:NAME` or `hf:NAME@REVISION`. A cached model needs no network.

    `check_config` gets a folder with just the config, and can raise to save the download.
    """
    repository = hf_name(name)
    if folder := local_model(repository or name):
        return _checked(folder, name)
    if repository is None:
        raise UserError(f"{name} has no {CONFIG}. Name a model's folder, or one as hf:NAME.")
    repository, _, revision = repository.partition("@")
    with _hub_errors(name):
        cached = huggingface_hub.try_to_load_from_cache(repository, CONFIG, None, revision or None)
        with suppress(UserError):
            if isinstance(cached, str):
                return _checked(Path(cached).parent, name)
        progress("Looking up the model", 0, 0)
        return _checked(_download(name, repository, revision or None, progress, check_config), name)


def _checked(folder: Path, name: str) -> Path:
    weights = {_WEIGHTS}
    if not (folder / _WEIGHTS).is_file():
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            weights = set(json.loads((folder / _INDEX).read_bytes())["weight_map"].values())
    if not all(
        str(file).endswith(".safetensors") and (folder / file).is_file() for file in weights
    ):
        raise _no_safetensors(name)
    if not any((folder / file).is_file() for file in _TOKENIZER_FILES):
        raise UserError(f"{name} has no tokenizer. Save one beside the model.")
    return folder


def _no_safetensors(name: str) -> UserError:
    return UserError(
        f"{name} has no {_WEIGHTS}, and tx-tui opens no pickled weights, as they can run code. "
        "Name a revision that has the file (hf:NAME@REVISION), or convert the model."
    )


def _download(
    name: str,
    repository: str,
    revision: str | None,
    progress: Progress,
    check_config: Callable[[Path], object],
) -> Path:
    info = huggingface_hub.HfApi().model_info(
        repository, revision=revision, files_metadata=True, timeout=_LOOKUP_SECONDS
    )
    sizes = {file.rfilename: file.size or 0 for file in info.siblings or []}
    files = [file for file in sizes if "/" not in file]
    weights = [_WEIGHTS] if _WEIGHTS in files else [f for f in files if fnmatch(f, _SHARDS)]
    if CONFIG not in files:
        raise UserError(f"{name} is not a `transformers` model: it has no {CONFIG}. Try another.")
    folder = Path(huggingface_hub.hf_hub_download(repository, CONFIG, revision=revision)).parent
    check_config(folder)
    if not weights:
        raise _no_safetensors(name)
    # The weights come last, so a folder that has them is whole.
    wanted = [f for f in files if any(fnmatch(f, pattern) for pattern in _SMALL_FILES)] + weights
    if (total := sum(sizes[file] for file in wanted)) > usable_memory().total:
        raise UserError(f"{name} takes {total / 1e9:.0f} GB, more than memory holds. Try another.")
    for file in wanted:
        bar = _reporting(progress, f"Downloading {printable(file)}")
        huggingface_hub.hf_hub_download(repository, file, revision=info.sha, tqdm_class=bar)
    return folder


def _reporting(progress: Progress, what: str) -> Any:
    """A progress bar's class that draws nothing."""

    class Bar(tqdm):
        def __init__(self, *_: Any, initial: int = 0, total: int | None = None, **__: Any) -> None:
            super().__init__(disable=True)  # type: ignore[no-untyped-call]
            self._received, self._size = float(initial), total or 0

        def update(self, n: float | None = 1) -> None:
            self._received += n or 0
            progress(what, int(self._received), self._size)

    return Bar


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    """The client's errors are neither quoted nor chained, as they can hold the user's token."""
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

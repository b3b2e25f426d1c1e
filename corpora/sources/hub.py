"""Datasets of the Hugging Face Hub, and folders laid out like them.

`datasets` finds each split's files. We read them ourselves, as it would turn `007` into 7 and
`NA` into nothing, and as its downloads can't be cancelled.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import datasets
import huggingface_hub
import tqdm

from tx_tui.corpora.common.home import cache_dir
from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import Cancelled, UserError
from tx_tui.corpora.limits import MAX_CORPUS_BYTES
from tx_tui.corpora.readers import files, registry
from tx_tui.corpora.readers.base import DatasetCard
from tx_tui.corpora.readers.decoding import check_encoding
from tx_tui.corpora.readers.files import SPLIT_NAMES
from tx_tui.corpora.sources.connection import (
    CHUNK_BYTES,
    TIMEOUT_SECONDS,
    Chunks,
    Unreachable,
    unreachable,
    without_login,
)
from tx_tui.corpora.sources.download import fetch_chunks
from tx_tui.corpora.sources.locations import split_hub
from tx_tui.corpora.spec import Progress

_READABLE = (*registry.TABLES, *registry.DOCUMENTS, *registry.ARCHIVES)
# The settings of a card that decide which cells a table has. Others concern their types.
_CSV_SETTINGS = (
    *("sep", "header", "names", "usecols", "index_col", "skiprows", "skipfooter", "nrows"),
    *("quotechar", "quoting", "escapechar", "doublequote", "comment", "on_bad_lines"),
)


class Dataset(NamedTuple):
    files: dict[str, list[Path]]  # by our splits
    card: DatasetCard
    other_splits: list[str]


def dataset(source: str, progress: Progress) -> Dataset:
    """Looks up a dataset, and downloads its files if need be."""
    progress("Looking up the dataset", 0, 0)
    _settle_libraries()
    with _hub_errors(source):
        found, card = _look_up(source)
        splits = _our_splits(found, source)
        places = [place for split in splits.values() for place in split]
        if odd := {files.format_suffix(Path(place)) for place in places} - set(_READABLE):
            raise UserError(
                f"{source} comes as {min(odd)} files, which tx-tui can't read: "
                "save its text as Parquet, JSON Lines or CSV"
            )
        paths = _download([place for place in places if "://" in place], source, progress)
    return Dataset(
        {name: [paths.get(each, Path(each)) for each in split] for name, split in splits.items()},
        card,
        [name for name in found if len(found) > 1 and name.lower() not in SPLIT_NAMES],
    )


def _settle_libraries() -> None:
    # tqdm's own lock starts a process where `spawn` is the rule, which fails inside Textual.
    tqdm.tqdm.set_lock(threading.RLock())
    # Nothing may be drawn over the app, and their warnings can quote a request.
    datasets.disable_progress_bars()
    for library in "datasets", "huggingface_hub":
        logging.getLogger(library).setLevel(logging.CRITICAL)
    # Two requests to other hosts, whose answers we don't need.
    datasets.config.USE_PARQUET_EXPORT = datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False


def _look_up(source: str) -> tuple[dict[str, list[str]], DatasetCard]:
    name, config = split_hub(source)
    if not Path(name).is_absolute():
        _check_reachable()
    elif any(Path(name, marker).is_file() for marker in ("dataset_dict.json", "state.json")):
        saved = datasets.load_from_disk(name, keep_in_memory=False)
        parts = saved if isinstance(saved, dict) else {"train": saved}
        stored = {split: [f["filename"] for f in part.cache_files] for split, part in parts.items()}
        return stored, DatasetCard()
    builder = datasets.load_dataset_builder(name, config, cache_dir=str(cache_dir() / "datasets"))
    found = builder.config.data_files or {}
    return {str(split): list(places) for split, places in found.items()}, _card(builder)


def _card(builder: Any) -> DatasetCard:
    config, features = builder.config, builder.info.features
    given = {name: getattr(config, name) for name in _CSV_SETTINGS if hasattr(config, name)}
    usual = type(config)()
    changed = {name: value for name, value in given.items() if value != getattr(usual, name)}
    return DatasetCard(
        # A tab alone says nothing: `datasets` sets it for every .tsv file.
        csv={} if changed == {"sep": "\t"} else changed,
        json_field=getattr(config, "field", None) or "",
        encoding=check_encoding(getattr(config, "encoding", None) or "utf-8"),
        features=features.to_dict() if features else {},
    )


def _check_reachable() -> None:
    """Fails at once without a network, where the libraries would keep trying for half a minute."""
    try:
        huggingface_hub.get_session().head(datasets.config.HF_ENDPOINT, timeout=TIMEOUT_SECONDS)
    except Exception as error:  # its type depends on their HTTP client
        raise unreachable(error, datasets.config.HF_ENDPOINT) from None


def _our_splits(found: dict[str, list[str]], source: str) -> dict[str, list[str]]:
    if len(found) == 1:
        return {"train": next(iter(found.values()))}
    named: dict[str, list[str]] = {}
    for name, places in found.items():
        named.setdefault(SPLIT_NAMES.get(name.lower(), ""), []).extend(places)
    splits = files.our_splits(named)
    if "train" not in splits:
        raise UserError(
            f"{source} has no train split, only {', '.join(found) or 'nothing'}: "
            "choose another configuration, or download a file and give its path"
        )
    return splits


def _download(places: list[str], source: str, progress: Progress) -> dict[str, Path]:
    if not all(place.startswith("hf://") for place in places):
        raise UserError(f"{source} keeps its files outside the Hub: give their URLs to --data")
    hub = huggingface_hub.HfFileSystem()
    sizes = {place: int(hub.info(place)["size"]) for place in places}
    done, total = 0, sum(sizes.values())
    if total > MAX_CORPUS_BYTES:
        raise files.too_large(source)

    def chunks(place: str) -> Chunks:
        with _hub_errors(source), hub.open(place, "rb", block_size=0) as file:  # as one stream
            while chunk := file.read(CHUNK_BYTES):
                yield chunk, sizes[place]

    def on_bytes(received: int, _: int) -> None:
        progress("Downloading", done + received, total)

    paths = {}
    for place in places:  # each names its commit, so a cached copy is never stale
        paths[place] = fetch_chunks(place, chunks(place), on_bytes)
        done += sizes[place]
    return paths


@contextmanager
def _hub_errors(source: str) -> Iterator[None]:
    """Turns the libraries' errors into `UserError`s, unchained, as they may hold the token."""
    try:
        yield
    except (UserError, Cancelled):
        raise
    except (ConnectionError, Unreachable) as error:
        remedy = getattr(error, "remedy", "")
        way_out = f"it {error}. {remedy}" if remedy else "check the network"
        raise UserError(
            f"Could not reach the Hub for {source}: {way_out}, "
            "or train on copy or numbers, which need no download"
        ) from None
    except datasets.exceptions.DatasetNotFoundError:
        raise UserError(
            f"{source} is not on the Hub, or not open to you: check the name, or set HF_TOKEN"
        ) from None
    except Exception as error:
        cause = without_login(str(error.__cause__ or error))
        if token := huggingface_hub.get_token():
            cause = cause.replace(token, "…")
        cause = " ".join(printable(cause.partition("Example of usage")[0]).split())[:300]
        raise UserError(
            f"Could not load {source} ({cause}): check it against hub:OWNER/NAME[:CONFIG]"
        ) from None

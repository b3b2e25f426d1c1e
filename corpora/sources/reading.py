"""What `--data` may name, and the one way in to reading any of it."""

import hashlib
import re
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.readers.decoding import check_encoding
from tx_tui.corpora.readers.file_reader import FileReader
from tx_tui.corpora.readers.files import reading
from tx_tui.corpora.record_types import record_type
from tx_tui.corpora.record_types.texts import add_texts
from tx_tui.corpora.records import Records, Text
from tx_tui.corpora.sources import generated, locations
from tx_tui.corpora.sources.catalog import CATALOG, Entry
from tx_tui.corpora.sources.download import fetch
from tx_tui.corpora.sources.locations import HUB_PREFIX
from tx_tui.corpora.spec import DataSpec, Kind, Progress, no_progress
from tx_tui.corpora.summary import counted

# Raise this whenever the same files would be read differently.
_READERS_VERSION = 8
_PAIR = re.compile(r"\w+-\w+")
_SPLITS = ("train", "val", "test")
_MULTI30K_FILES = {"multi30k": "{}.{}.gz", "multi30k-tok": "{}.lc.norm.tok.{}"}


def check_source(spec: DataSpec, kind: Kind) -> DataSpec:
    """The spec with absolute paths. Refuses what can be seen to be wrong without reading."""
    locations.refuse_secrets(spec.source)
    if not _PAIR.fullmatch(spec.pair):
        raise UserError(f"{spec.pair!r} is not a pair of languages: write it like de-en")
    wanted = record_type(kind)
    if spec.columns and len(spec.column_names) not in wanted.columns.counts:
        raise UserError(
            f"--columns {spec.columns} doesn't fit {wanted.description}: "
            f"name {wanted.columns.example}"
        )
    spec = msgspec.structs.replace(spec, encoding=check_encoding(spec.encoding))
    if spec.source.lower() in CATALOG and not Path(spec.source).exists():
        spec = msgspec.structs.replace(spec, source=spec.source.lower())
    if entry := CATALOG.get(spec.source):
        spec = msgspec.structs.replace(spec, pair=spec.pair.lower())
        _check_entry(entry, spec, kind)
        return spec
    is_hub = spec.source.startswith(HUB_PREFIX)
    source = locations.check_hub(spec.source) if is_hub else locations.absolute(spec, kind)
    return msgspec.structs.replace(spec, source=source)


def read(
    spec: DataSpec, kind: Kind, progress: Progress = no_progress, *, verbatim: bool = False
) -> Records[Any]:
    """Reads a source. With `verbatim`, a plain file is one text as written, not a text a line."""
    spec = check_source(spec, kind)
    wanted = record_type(kind)
    if entry := CATALOG.get(spec.source):
        records = wanted.converted(_read_entry(spec, entry.kind, progress, verbatim))
    else:
        records = _read_files(spec, kind, progress, verbatim)
    if not records.splits.get("train"):
        causes = "".join(
            f" ({counted(n, what)} dropped)" for what, n in records.dropped.most_common(1) if n
        )
        raise UserError(
            f"{spec.source} has no {wanted.description} in it{causes}: choose another source"
        )
    records.notes |= wanted.notes(records)
    return records


def fingerprint(spec: DataSpec, kind: Kind, progress: Progress) -> str:
    """Returns a string that changes whenever a source's content does, as far as we can tell."""
    if entry := CATALOG.get(spec.source):
        return repr(
            (_READERS_VERSION, spec.leiden, entry.held_out, [file.sha256 for file in entry.files])
        )
    digest = hashlib.sha256(repr((_READERS_VERSION, spec.language, spec.leiden)).encode())
    if spec.source.startswith(HUB_PREFIX):
        # Its other configurations may be far too large to read.
        for path in locations.hub_files(spec.source):
            with reading(path):
                digest.update(repr((path, path.stat().st_size, path.stat().st_mtime_ns)).encode())
        return digest.hexdigest()
    paths = locations.local_files(spec, kind, progress)
    for done, path in enumerate(paths):
        progress("Checking files", done, len(paths))
        with reading(path), path.open("rb") as file:
            digest.update(bytes(path) + hashlib.file_digest(file, "sha256").digest())
    digest.update(repr(locations.left_out(spec)).encode())  # the preview names them
    return digest.hexdigest()


def _read_files(spec: DataSpec, kind: Kind, progress: Progress, verbatim: bool) -> Records[Any]:
    wanted = record_type(kind)
    reader, choice = FileReader[Any](spec, wanted.columns, progress, verbatim), wanted.files(spec)
    if spec.source.startswith(HUB_PREFIX):
        from tx_tui.corpora.sources import hub

        found, reader.card, others = hub.dataset(spec.source, progress)
        splits = {name: reader.unpack(paths, choice) for name, paths in found.items()}
        reason = f"splits not named for training, validation or test ({', '.join(others)})"
        reader.records.dropped += Counter({reason: len(others)})
    else:
        paths = locations.local_files(spec, kind, progress)
        splits = wanted.files_by_split(reader.unpack(paths, choice))
        reader.records.dropped += locations.left_out(spec)
    for split, paths in splits.items():
        wanted.read(reader, paths, split)
    return reader.records


def _check_entry(entry: Entry, spec: DataSpec, kind: Kind) -> None:
    if entry.name not in (fitting := locations.catalog_names(kind)):
        raise UserError(
            f"{entry.name} has {record_type(entry.kind).description}, but this task needs "
            f"{record_type(kind).description}: choose {', '.join(fitting)} or a file"
        )
    if entry.languages and len(set(spec.languages) & set(entry.languages)) != 2:
        raise UserError(
            f"{entry.name} has no pair {spec.pair}: choose two of {', '.join(entry.languages)}"
        )


def _read_entry(spec: DataSpec, kind: Kind, progress: Progress, verbatim: bool) -> Records[Any]:
    if spec.source == "copy":
        return generated.copy_records()
    if spec.source == "dates":
        return generated.date_records()
    if spec.source == "numbers":
        return generated.number_records(*spec.languages)
    paths, wanted = fetch(spec.source, progress), record_type(kind)
    reader = FileReader[Any](
        DataSpec(source=spec.source, leiden=spec.leiden), wanted.columns, progress, verbatim
    )
    if pattern := _MULTI30K_FILES.get(spec.source):
        for split, stem in ("train", "train"), ("val", "val"), ("test", "test_2016_flickr"):
            sides = [paths[0].with_name(pattern.format(stem, side)) for side in spec.languages]
            wanted.read(reader, sides, split)
        reader.records.published = True
        return reader.records
    if spec.source == "shakespeare":
        return _shakespeare(paths[0], verbatim)
    if len(named := wanted.files_by_split(paths)) > 1:
        reader.spec = msgspec.structs.replace(reader.spec, columns=spec.columns)
        for split, own in named.items():
            wanted.read(reader, own, split)
        return reader.records
    split_of = CATALOG[spec.source].split_of
    train, val, test = ([path for path in paths if split_of(path) == name] for name in _SPLITS)
    if val:
        wanted.read(reader, train)
        wanted.read(reader, val, "val")
    else:
        *others, atticus = train
        wanted.read(reader, others)
        reader.records.focus = len(reader.records.splits.get("train", []))
        wanted.read(reader, [atticus])
    if test:
        wanted.read(reader, test, "test")
    return reader.records


def _shakespeare(path: Path, verbatim: bool) -> Records[Any]:
    """Reads Tiny Shakespeare. As in nanoGPT, the last tenth validates and nothing is dropped."""
    with reading(path):
        text = path.read_text("utf-8")
    records, cut = Records[Text](verbatim=verbatim, published=verbatim), int(0.9 * len(text))
    for split, start, end in ("train", 0, cut), ("val", cut, len(text)):
        part, first_line = text[start:end], text.count("\n", 0, start) + 1
        lines = enumerate([part] if verbatim else part.split("\n"), first_line)
        add_texts(records, split, (Text(line, ((0, f"{path.name}:{n}"),)) for n, line in lines))
    return records

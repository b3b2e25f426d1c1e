"""Users' files as text, within the limits."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MAX_CORPUS_BYTES, MAX_LINE_CHARACTERS

XML_SUFFIXES = (".xml", ".tei", ".xhtml")
HTML_SUFFIXES = (".html", ".htm", ".shtml")
DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
ARROW_SUFFIXES = (".parquet", ".arrow")
TABLE_SUFFIXES = (*DELIMITED_SUFFIXES, *JSON_SUFFIXES, *ARROW_SUFFIXES)
SPLIT_NAMES = {"train": "train", "test": "test"} | dict.fromkeys(
    ("val", "valid", "validation", "dev"), "val"
)

_WEB_PAGE = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<[!?][^>]*>\s*)*?<(?:!doctype html|html|head)\b", re.I
)


def too_large(name: object) -> UserError:
    return UserError(
        f"{name} takes the corpus over {MAX_CORPUS_BYTES // 10**6} MB, unpacked: bring a part of it"
    )


def format_suffix(path: Path) -> str:
    """The suffix in lower case, looking through `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_web_page(content: bytes) -> bool:
    return bool(_WEB_PAGE.match(content[:2048]))


def stem(path: Path) -> Path:
    """What parallel files have in common: `train` for `train.de.gz`."""
    return path.with_name(Path(path.name.lower().removesuffix(".gz")).stem)


def by_split(paths: list[Path]) -> dict[str, list[Path]]:
    """Files bring their own splits if each is named for one, like `train.csv` or `dev.de`."""
    splits: dict[str, list[Path]] = {}
    for path in paths:
        named = {SPLIT_NAMES.get(word) for word in re.split(r"[^a-z]", path.name.lower())}
        names = [name for name in named if name]
        if len(names) != 1:
            return {"train": paths}
        splits.setdefault(names[0], []).append(path)
    return splits if "train" in splits else {"train": paths}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file: fetch or pack it again") from error
    except OSError as error:
        raise UserError(f"{path} can't be read ({error.strerror}): check the file") from error


def read_bytes(path: Path, limit: int) -> bytes:
    """The file's content, unpacked if its name ends in `.gz`."""
    packed = path.suffix.lower() == ".gz"
    with reading(path), gzip.open(path) if packed else path.open("rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise too_large(path)
    return content


def decode(content: bytes, encoding: str, name: object) -> str:
    """The text without a BOM, and with `\\n` for every line end."""
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        raise UserError(
            f"{name}, line {line}: byte 0x{content[error.start]:02x} is not {encoding}. "
            "Name the file's encoding with --encoding, such as cp1252 or utf-16"
        ) from error
    if "\x00" in text:
        raise UserError(
            f"{name} is not {encoding} text, as it has NUL bytes: save it as plain text, "
            "or name its encoding with --encoding, such as utf-16-le"
        )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def split_lines(text: str, name: object) -> list[str]:
    """Unlike `str.splitlines`, it leaves U+2028, U+0085 and their like inside a line."""
    lines = text.split("\n")
    if max(map(len, lines)) > MAX_LINE_CHARACTERS:
        number = next(n for n, line in enumerate(lines, 1) if len(line) > MAX_LINE_CHARACTERS)
        raise UserError(
            f"{name}, line {number} has over {MAX_LINE_CHARACTERS:,} characters: break it up"
        )
    return lines

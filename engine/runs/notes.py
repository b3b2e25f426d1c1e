"""The note and the tags that a user gives a run. They are never shared."""

import re
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from tx_tui.corpora.common.atomic import write_atomically
from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import UserError, os_errors
from tx_tui.engine.runs.folder import RunFolder, encode_config, read_stored

_FILE = "note.json"
_LONGEST_NOTE, _LONGEST_TAG, _MOST_TAGS = 2000, 40, 50


class RunNote(msgspec.Struct, frozen=True):
    text: str = ""
    tags: tuple[str, ...] = ()

    def matches(self, text: str, tags: Iterable[str]) -> bool:
        return text.casefold() in self.text.casefold() and set(tags) <= set(self.tags)


def read_note(run: RunFolder) -> RunNote:
    with suppress(UserError):
        return _stored(run)
    return RunNote()


def _stored(run: RunFolder) -> RunNote:
    path = run.path / _FILE
    return read_stored(path, RunNote, "Mend it or delete it.") if path.exists() else RunNote()


def split_tags(typed: Iterable[str]) -> list[str]:
    """Splits tags at commas and spaces, in lower case and without a leading #."""
    words = re.split(r"[\s,]+", printable(" ".join(typed)).lower())
    return list(dict.fromkeys(filter(None, (word.lstrip("#") for word in words))))


def edit_note(
    run: RunFolder, note: str | None = None, add: Iterable[str] = (), remove: Iterable[str] = ()
) -> None:
    """Changes a run's note and tags. A tag that is both added and removed stays."""
    if run.is_packed:
        raise UserError(f"{run.name!r} is a pack, which can't be changed.")
    old, removed = _stored(run), split_tags(remove)
    note = old.text if note is None else printable(note).strip()
    tags = split_tags([*(tag for tag in old.tags if tag not in removed), *add])
    if len(note) > _LONGEST_NOTE:
        raise UserError(f"A note has at most {_LONGEST_NOTE:,} characters. Shorten it.")
    if len(tags) > _MOST_TAGS or any(len(tag) > _LONGEST_TAG for tag in tags):
        raise UserError(f"Give at most {_MOST_TAGS} tags, of at most {_LONGEST_TAG} characters.")
    with os_errors(f"Can't write in {run.path}"):
        write_atomically(run.path / _FILE, encode_config(RunNote(note, tuple(tags))), durable=True)

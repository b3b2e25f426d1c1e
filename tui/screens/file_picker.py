"""Choosing a file, a folder or two parallel files, by typing a part of a name or with arrows."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from rich.filesize import decimal
from textual.binding import Binding
from textual.content import Content

from tx_tui.corpora.common.printable import printable
from tx_tui.tui.shell.phrases import muted, plain
from tx_tui.tui.widgets.dialogs import Picker
from tx_tui.tui.widgets.rows import Row

_MOST_READ = 50_000
_MOST_SHOWN = 200
_ADDRESS = re.compile(r"(?:^|/)((?:https?://|hub:).+)")  # it may be pasted after the folder


class FilePicker(Picker):
    """Picks files.

    The field holds a path, and the list shows the entries that fit its last part.
    """

    BINDINGS = [Binding("tab", "mark", "mark")]

    def __init__(self, heading: str, advice: str, use: Callable[[list[str]], object]) -> None:
        super().__init__(heading, _typed(Path.cwd()))
        self._advice = advice
        self._use = use
        self._folder = Path.cwd()
        self._marked: list[Path] = []

    def _list(self) -> None:
        if address := _ADDRESS.search(self._field.value):
            self._rows.show({address[1]: Row([plain(address[1]), muted("download")])})
            self._note.update(muted(self._advice))
            return
        # As in a shell's prompt for a file, `//` and `/~` start the path anew.
        typed = self._field.value
        typed = typed[max(typed.rfind("//"), typed.rfind("/~")) + 1 :]
        folder, wanted = os.path.split(os.path.expanduser(typed))  # noqa: PTH111
        self._folder = Path(folder).absolute()
        note = muted(self._advice)
        rows = {}
        try:
            entries = _entries(self._folder, wanted)
        except (OSError, ValueError):
            note, entries = plain("✗ There is no such folder, or it can't be read.", "$error"), []
        else:
            if not wanted:
                rows["."] = Row([plain("./"), muted("this whole folder")])
                rows[".."] = Row([plain("../"), muted("up")])
            elif not entries:
                note = muted("No name here has that in it.")
        rows |= {path.name: self._row(path) for path in entries[:_MOST_SHOWN]}
        if len(entries) > _MOST_SHOWN:
            note = muted(f"The first {_MOST_SHOWN} of many. Type a part of the name.")
        if self._marked:
            note = plain(f"Marked: {', '.join(path.name for path in self._marked)}", "$accent")
        self._rows.show(rows)
        self._note.update(note)

    def _row(self, path: Path) -> Row:
        name, size = plain(path.name), Content()
        with suppress(OSError):
            if path.is_dir():
                name = plain(f"{path.name}/", "$primary")
            else:
                size = muted(decimal(path.stat().st_size))
        if path in self._marked:
            name = plain(f"{self._marked.index(path) + 1}: {name.plain}", "bold $accent")
        return Row([name, size])

    def action_mark(self) -> None:
        if self._rows.chosen not in (None, ".", ".."):
            path = self._folder / str(self._rows.chosen)
            (self._marked.remove if path in self._marked else self._marked.append)(path)
            self._list()

    def _take(self, name: str) -> None:
        path = Path(os.path.normpath(self._folder / name))
        if _ADDRESS.match(name):
            self.close_and(lambda: self._use([name]))
        elif name != "." and os.path.isdir(path):  # noqa: PTH112 (Path's raises where access is denied)
            self._field.value = _typed(path)
            self._field.action_end()
        else:
            paths = list(map(str, dict.fromkeys([*self._marked, path])))
            self.close_and(lambda: self._use(paths))


def _typed(folder: Path) -> str:
    return printable(str(folder)).rstrip("/") + "/"


def _entries(folder: Path, wanted: str) -> list[Path]:
    """Lists an exact name first, then folders, then files.

    Hidden ones show only if a dot is typed.
    """
    with os.scandir(folder) as scan:
        found = [
            (entry.name != wanted, not os.path.isdir(entry), entry.name.casefold(), entry.name)  # noqa: PTH112
            for entry in islice(scan, _MOST_READ)
            if wanted.casefold() in entry.name.casefold()
            and (wanted.startswith(".") or not entry.name.startswith("."))
            and entry.name == printable(entry.name)
        ]
    return [folder / name for *_, name in sorted(found)]

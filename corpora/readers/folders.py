"""Which of a folder's or an archive's files are the corpus."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.readers.files import format_suffix, stem
from tx_tui.corpora.readers.registry import ARCHIVES, TABLES, UNREADABLE

_ABOUT_THE_FOLDER = re.compile(
    r"(readme|licen[cs]e|copying|contributing|changelog|_about)(\.\w+)?|__cts__\.xml", re.I
)


def is_hidden(name: str) -> bool:
    """Whether a name is that of a hidden file, an Excel lock file, or macOS's part of a zip."""
    return name.startswith((".", "~$", "__MACOSX")) and name not in (".", "..")


def is_content(path: Path) -> bool:
    return not _ABOUT_THE_FOLDER.fullmatch(path.name)


@dataclass(frozen=True, kw_only=True)
class FileChoice:
    """The suffixes of the files that hold a type of record. Tables always do."""

    documents: tuple[str, ...] = ()
    parallel: tuple[str, ...] = ()  # of a source's file, and of its target's

    def belonging(self, paths: Iterable[Path]) -> list[Path]:
        suffixes = {*TABLES, *self.documents, *self.parallel}
        found = [
            path
            for path in filter(is_content, paths)
            # Collections such as 20 Newsgroups number their documents, and give them no suffix.
            if format_suffix(path) in suffixes or (self.documents and path.name.isdecimal())
        ]
        # A treebank comes with its statistics, and with its sentences once more as plain text.
        if treebanks := {stem(path) for path in found if format_suffix(path) == ".conllu"}:
            copies = {name.with_name(f"{name.name}.txt") for name in treebanks}
            found = [
                path
                for path in found
                if path.name != "stats.xml" and path.with_name(path.name.lower()) not in copies
            ]
        return found

    def in_order(self, paths: Iterable[Path]) -> list[Path]:
        """Sorts files by name. If there are parallel files, keeps only them, each source first."""
        paths, sides = sorted(paths), self.parallel
        parallel = [path for path in paths if format_suffix(path) in sides]
        if len(set(map(format_suffix, parallel))) == 2:
            return sorted(parallel, key=lambda path: (stem(path), sides.index(format_suffix(path))))
        return paths

    def check_found(self, paths: list[Path], name: object) -> None:
        if set(map(format_suffix, paths)) < set(self.parallel):
            raise UserError(
                f"{name} has no table, nor files that end in both {' and '.join(self.parallel)}: "
                "give their languages with --pair, or name the files themselves"
            )
        if not paths:
            raise UserError(
                f"{name} has no file that ends in {' '.join([*self.documents, *TABLES])}: "
                "name the files themselves"
            )


def left_out(paths: Iterable[Path]) -> Counter[str]:
    """Counts the documents and archives among `paths`, which a user might think were read."""
    reasons = dict.fromkeys(UNREADABLE, "which tx-tui can't read")
    reasons |= dict.fromkeys(ARCHIVES, "which tx-tui reads only when named")
    suffixes = sorted(filter(reasons.__contains__, map(format_suffix, paths)))
    return Counter(f"{suffix} files, {reasons[suffix]}" for suffix in suffixes)

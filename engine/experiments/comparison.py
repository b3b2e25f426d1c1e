"""Runs and logs side by side: how they differ, which are seeds of one variant, and their names."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.printable import printable
from tx_tui.corpora.summary import SplitSize, Summary
from tx_tui.engine.logs.history import History
from tx_tui.engine.privacy.credentials import hide_in_value
from tx_tui.engine.privacy.public import public_key, public_value
from tx_tui.engine.runs.folder import read_stored
from tx_tui.engine.runs.sweeps import membership

# Other tools give these a value of its own in every run.
_LABEL = re.compile(r"(^|[._])(name|id|dir|folder|output|logdir|outdir|timestamp|date)$")
_IS_MEANT = re.compile(r"model|data|arch|optim|sched|loss|task|env")
_VOCABULARY = re.compile(r"vocab|tokenizer")
_MOST_KEYS_IN_NAME = 3
_SHORT_ENOUGH = 14


class Basis(NamedTuple):
    """What a loss is a loss of."""

    task: str
    vocabulary: int
    validation: SplitSize | None


@dataclass(frozen=True, eq=False)
class Variant:
    """Runs that differ in their seed alone; mostly just one."""

    name: str
    histories: tuple[History, ...]


class _Manifest(msgspec.Struct):
    summary: Summary


def is_seed(key: str) -> bool:
    return re.search(r"(^|[._])seed(_everything)?$", key.lower()) is not None


def _is_label(key: str) -> bool:
    return bool(_LABEL.search(key.lower())) and not _IS_MEANT.search(key.lower())


def setting_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(setting_text, value))
    if isinstance(value, dict):
        return " ".join(f"{key} {part}" for key, part in value.items())
    if isinstance(value, float):
        return f"{value:.6g}"
    return str(value).lower() if isinstance(value, bool) else printable(str(value))


class Comparison:
    def __init__(self, histories: Sequence[History], *, is_public: bool = False) -> None:
        """With `is_public`, the names of variants are fit for a report."""
        self._is_public = is_public
        self.histories = list(histories)
        members = [membership(one.run) if one.run else None for one in histories]
        # Starting turns minutes into steps, so a sweep's runs are known by what it varied.
        is_sweep = all(members) and len({own.sweep for own in members if own}) == 1
        self.settings: dict[History, dict[str, Any]] = {
            history: {**own.varied, "seed": history.settings.get("seed")}
            if is_sweep and own
            else history.settings
            for history, own in zip(histories, members, strict=True)
        }
        known = [own for own in self.settings.values() if own]
        keys = dict.fromkeys(key for own in known for key in own)
        differing = (key for key in keys if len({repr(own.get(key)) for own in known}) > 1)
        self.keys = sorted(differing, key=lambda key: (_is_label(key), is_seed(key)))
        """The settings that differ, the most telling first."""
        self.titles = _short_keys(self.keys)
        if is_public:
            self.titles |= {key: public_key(key) for key in self.keys if public_key(key) != key}
        names = shortened([history.name for history in histories])
        self.names = dict(zip(histories, names, strict=True))
        self._telling = [key for key in self.keys if not is_seed(key) and not _is_label(key)]
        self._is_sweep = is_sweep
        self._summaries: dict[History, Summary] = {}

    def variants(self, by_seed: bool = False) -> list[Variant]:
        """With `by_seed`, each run is a variant of its own."""
        alike: dict[object, list[History]] = {}
        for history, own in self.settings.items():
            has_seed = any(map(is_seed, own))
            mark = repr([own.get(key) for key in self._telling]) if has_seed else history
            alike.setdefault(mark, []).append(history)
        groups: list[list[History]] = []
        for group in alike.values():
            seeds = {self._described(history, filter(is_seed, self.keys)) for history in group}
            groups += [group] if len(seeds) > 1 and not by_seed else [[one] for one in group]
        groups.sort(key=lambda group: self.histories.index(group[0]))

        keys = self._telling + [key for key in self.keys if is_seed(key) and by_seed]
        described = [self._described(group[0], keys) for group in groups]
        is_clear = len(self._telling) <= _MOST_KEYS_IN_NAME and len(set(described)) == len(groups)
        is_wanted = self._is_sweep or len(groups) < len(self.histories)
        return [
            Variant(text if is_clear and is_wanted and text else self._name(group), tuple(group))
            for group, text in zip(groups, described, strict=True)
        ]

    def _described(self, history: History, keys: Iterable[str]) -> str:
        own = self.settings[history]
        hide = public_value if self._is_public else hide_in_value
        shown = {key: _without_folders(hide(key, own[key])) for key in keys if key in own}
        return " ".join(f"{self.titles[key]}={setting_text(value)}" for key, value in shown.items())

    def _name(self, group: list[History]) -> str:
        names = [self.names[history] for history in group]
        return names[0] if len(names) == 1 else f"{names[0][: _in_common(names)] or names[0]}*"

    def summary(self, history: History) -> Summary | None:
        """Of its data. None for another tool's log, and until a run has prepared its data."""
        if history.run and history not in self._summaries:
            with suppress(UserError):
                manifest = read_stored(history.run.corpus_dir / "corpus.json", _Manifest)
                self._summaries[history] = manifest.summary
        return self._summaries.get(history)

    def basis(self, history: History) -> Basis | None:
        if not (summary := self.summary(history)):
            return None
        task = str(history.settings.get("task"))
        return Basis(task, summary.vocabulary_size, summary.splits.get("val"))

    def caveat(self, histories: Sequence[History]) -> str:
        """Why these runs' losses can't be compared, if so."""
        bases = {basis for history in histories if (basis := self.basis(history))}
        sizes = sorted({basis.vocabulary for basis in bases})

        def differs(pattern: re.Pattern[str] | str) -> bool:
            keys = [key for key in self.keys if re.search(pattern, key.lower())]
            known = [self.settings.get(history, {}) for history in histories]
            return any(len({repr(own[key]) for own in known if key in own}) > 1 for key in keys)

        if len({basis.task for basis in bases}) > 1:
            return "Losses don't compare: the tasks differ."
        if len(sizes) > 1:
            return f"Losses don't compare: vocabularies of {sizes[0]:,} to {sizes[-1]:,} tokens."
        if len(bases) > 1:
            return "Losses don't compare: the validation data differ."
        if not bases and differs(_VOCABULARY):
            return "Losses don't compare: the vocabularies differ."
        if differs("label_smoothing$"):
            return "Training losses don't compare: the label smoothing differs."
        return ""


def _without_folders(value: object) -> object:
    return re.sub(r"(?<![^,])~?/[^,]*/", "", value) if isinstance(value, str) else value


def _short_keys(keys: Sequence[str]) -> dict[str, str]:
    ends = [key.rpartition(".")[2] for key in keys]
    return {
        key: printable(end if ends.count(end) == 1 else key)
        for key, end in zip(keys, ends, strict=True)
    }


def shortened(names: Sequence[str]) -> list[str]:
    """Long names lose the whole words with which all of them begin and end."""
    if len(set(names)) < 2 or max(map(len, names)) <= _SHORT_ENOUGH:
        return list(names)
    parts = [re.split(r"([-_/ ]|\.(?=[a-z]))", name) for name in names]  # words and what joins them
    start = _in_common([own[:-1] for own in parts]) // 2 * 2
    end = _in_common([own[:start:-1] for own in parts]) // 2 * 2
    return [
        "".join(own[start : len(own) - end]) or name for own, name in zip(parts, names, strict=True)
    ]


def _in_common(sequences: Sequence[Sequence[str]]) -> int:
    """How many items all of them begin with."""
    return len([*takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))])

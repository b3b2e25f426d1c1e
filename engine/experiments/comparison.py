"""Runs and logs side by side: how they differ, which are seeds of one variant, and their names."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec

from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.summary import SplitSize, Summary
from tx_tui.engine.config.metric_words import words
from tx_tui.engine.config.script import is_output
from tx_tui.engine.experiments import seeds
from tx_tui.engine.experiments.ranking import main_loss, spec_of
from tx_tui.engine.experiments.seeds import COMMAND, is_seed
from tx_tui.engine.logs.history import History
from tx_tui.engine.privacy.credentials import hide_in_value
from tx_tui.engine.privacy.public import public_key, public_value
from tx_tui.engine.runs.folder import read_stored
from tx_tui.engine.runs.store.sweeps import membership

_VOCABULARY = re.compile(r"vocab|tokenizer")
# What a user can change in a run that has started.
_CHANGED_LATER = ("train.lr_scale", "train.extensions")
_UNITS = {"char": "character", "character": "character", "byte": "byte", "word": "word"}
_UNITS |= {"token": "token", "tok": "token"}
_MOST_KEYS_IN_NAME = 3
_SHORT_ENOUGH = 14


class Basis(NamedTuple):
    """What a loss was measured on. Losses compare only if this is the same."""

    task: str
    vocabulary: int
    validation: SplitSize | None


@dataclass(frozen=True, eq=False)
class Variant:
    """Runs that differ in their seed alone; mostly just one."""

    name: str
    histories: tuple[History, ...]


class _StoredSummary(msgspec.Struct):
    summary: Summary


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
        later = "seed", *_CHANGED_LATER
        self.settings: dict[History, dict[str, Any]] = {
            history: own.varied | {key: history.settings.get(key) for key in later}
            if is_sweep and own
            else seeds.facts_of(history)
            for history, own in zip(histories, members, strict=True)
        }
        _keep_differing_words(list(self.settings.values()))
        known = [own for own in self.settings.values() if own]
        keys = dict.fromkeys(key for own in known for key in own)
        differing = (key for key in keys if len({repr(own.get(key)) for own in known}) > 1)
        self.keys = sorted(differing, key=lambda key: (is_output(key), is_seed(key)))
        """The settings that differ, the most telling first."""
        self.titles = _short_keys(self.keys)
        if is_public:
            self.titles |= {key: public_key(key) for key in self.keys if public_key(key) != key}
        names = shortened([history.name for history in histories])
        self.names = dict(zip(histories, names, strict=True))
        self._telling = [key for key in self.keys if not is_seed(key) and not is_output(key)]
        self._is_sweep = is_sweep
        self._summaries: dict[History, Summary] = {}

    def variants(self, by_seed: bool = False) -> list[Variant]:
        """Groups the runs that differ only in their seed. With `by_seed`, each run stands alone."""
        alike: dict[object, list[History]] = {}
        for history, own in self.settings.items():
            data = None if self._is_sweep else self.summary(history)
            mark = seeds.experiment_of(own), data and (data.vocabulary_size, repr(data.splits))
            alike.setdefault(mark if seeds.seed_of(own) else history, []).append(history)
        groups: list[list[History]] = []
        for group in alike.values():
            # Two runs with one seed differ in something that we don't know.
            is_sure = len({seeds.seed_of(self.settings[one]) for one in group}) == len(group)
            groups += [group] if is_sure and not by_seed else [[one] for one in group]
        groups.sort(key=lambda group: self.histories.index(group[0]))

        shared = (key for key in self._telling if not self._varies_within(groups, key))
        keys = [key for key in shared if key != COMMAND]
        keys += [key for key in self.keys if is_seed(key) and by_seed]
        described = [self._described(group[0], keys) for group in groups]
        is_clear = len(self._telling) <= _MOST_KEYS_IN_NAME and len(set(described)) == len(groups)
        is_wanted = self._is_sweep or len(groups) < len(self.histories)
        names = [self._name(group) for group in groups]
        if len(set(names)) < len(names):
            names = ["+".join(self.names[one] for one in group) for group in groups]
        return [
            Variant(text if is_clear and is_wanted and text else name, tuple(group))
            for group, text, name in zip(groups, described, names, strict=True)
        ]

    def _varies_within(self, groups: Iterable[Sequence[History]], key: str) -> bool:
        return any(len({repr(self.settings[one].get(key)) for one in own}) > 1 for own in groups)

    def seed_note(self) -> str:
        """Says what was overlooked to take runs for seeds of one experiment. Empty if none were."""
        groups = [variant.histories for variant in self.variants()]
        keys = [self.titles[key] for key in self.keys if self._varies_within(groups, key)]
        return f"Averaged as seeds: runs that differ only in {', '.join(keys)}" if keys else ""

    def _described(self, history: History, keys: Iterable[str]) -> str:
        own = self.settings[history]
        hide = public_value if self._is_public else hide_in_value
        shown = {key: _without_folders(hide(key, own[key])) for key in keys if key in own}
        return " ".join(f"{self.titles[key]}={setting_text(value)}" for key, value in shown.items())

    def _name(self, group: list[History]) -> str:
        names = [self.names[history] for history in group]
        return names[0] if len(names) == 1 else f"{names[0][: _in_common(names)] or names[0]}*"

    def summary(self, history: History) -> Summary | None:
        """Returns the summary of a run's data.

        Another tool's log has none, nor has a run not yet prepared.
        """
        if history.run and history not in self._summaries:
            with suppress(UserError):
                manifest = read_stored(history.run.corpus_dir / "corpus.json", _StoredSummary)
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

        units = {history: _loss_unit(history) for history in histories}
        told = sorted({f"per {unit}" for unit in units.values() if unit})
        ours = [history for history in histories if spec_of(history)]
        others = [one for one in histories if one not in ours and _loss_name(one)]
        if len(told) > 1:
            return f"Losses don't compare: {' and '.join(told)}."
        if len({basis.task for basis in bases}) > 1:
            return "Losses don't compare: the tasks differ."
        if told == ["per character"] and not all(map(units.get, others)):
            return "Losses don't compare: one is per character, and most tools' are per token."
        if ours and others:
            return "Losses may not compare: not every run tells its vocabulary and data."
        if told == ["per character"] and bases:  # which is the same for any vocabulary
            summaries = filter(None, map(self.summary, histories))
            texts = {(*one.first_records, _validated(one)) for one in summaries}
            sizes, bases = sizes[:1], bases if len(texts) > 1 else {min(bases, key=repr)}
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


def _validated(summary: Summary) -> int:
    return summary.splits["val"].records if "val" in summary.splits else 0


def _loss_name(history: History) -> str | None:
    return main_loss(history, "val loss") or main_loss(history, "train loss")


def _loss_unit(history: History) -> str | None:
    """What the loss is a mean over. Another tool tells that in the loss's name, if at all."""
    if spec := spec_of(history):
        return "character" if spec.name == "gpt" else "token"
    return next((_UNITS[word] for word in words(_loss_name(history) or "") if word in _UNITS), None)


def _keep_differing_words(known: Sequence[dict[str, Any]]) -> None:
    """Cuts from the scripts' commands the words with which all of them begin and end."""
    scripts = [own for own in known if isinstance(own.get(COMMAND), tuple)]
    start = _in_common([own[COMMAND] for own in scripts])
    end = _in_common([own[COMMAND][start:][::-1] for own in scripts])
    for own in scripts:
        command = own.pop(COMMAND)
        if rest := command[start : len(command) - end]:
            own[COMMAND] = " ".join(rest)


def _short_keys(keys: Sequence[str]) -> dict[str, str]:
    ends = [key.rpartition(".")[2] for key in keys]
    return {
        key: printable(end if ends.count(end) == 1 else key)
        for key, end in zip(keys, ends, strict=True)
    }


def shortened(names: Sequence[str]) -> list[str]:
    """Cuts from long names the whole words with which all of them begin and end."""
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

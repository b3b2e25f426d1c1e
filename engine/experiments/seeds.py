"""All that is known of how a run was set up, and which runs are seeds of one experiment.

Everything counts but the seed and the few settings that only say where output goes. So a setting
that we don't understand keeps runs apart.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.script import is_output
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.attempts import attempts

COMMAND = "command"
"""The key of a script's words that no setting stands for, such as `-m big` or `good.yaml`."""

_SEED = re.compile(r"(^|[._-])seed(_everything)?$", re.IGNORECASE)
_OPTION = re.compile(r"(?P<sign>--?|\+{0,2})(?P<key>[A-Za-z][\w.-]*)(=(?P<value>.*))?", re.DOTALL)


def is_seed(key: str) -> bool:
    return _SEED.search(key) is not None


def facts_of(history: History) -> dict[str, Any]:
    """Returns a run's settings, and for a script its model's size, its code and its command."""
    facts = dict(history.settings)
    with suppress(UserError):
        if history.run and (script := history.run.script()):
            if parameters := history.run.status().parameters:
                facts.setdefault("parameters", parameters)
            if script.checksum:
                facts["script and config"] = script.checksum
            starts = (attempt.start() for attempt in attempts(history.run))
            if commits := dict.fromkeys(one.commit[:8] for one in starts if one and one.commit):
                facts["git commit"] = "+".join(commits)
            rest = tuple(_unexplained(script.command, facts))
            facts[COMMAND] = (str(facts[COMMAND]), *rest) if COMMAND in facts else rest
    return facts


def _unexplained(command: Sequence[str], facts: dict[str, Any]) -> Iterator[str]:
    """The words that are not an option whose value `facts` has. Seeds are added to `facts`."""
    words = list(command)
    while words:
        taken = [words.pop(0)]
        if option := _OPTION.fullmatch(taken[0]):
            key, value = option["key"], option["value"]
            is_known = key in facts or is_seed(key) or is_output(key)
            has_next = option["sign"].startswith("-") and words and not words[0].startswith("--")
            if value is None and is_known and has_next and facts.get(key) is not True:
                taken.append(value := words.pop(0))
            if value is not None and is_seed(key) and value.isdecimal():
                facts.setdefault(key, int(value))
            if value is not None and (is_output(key) or _stands_for(facts.get(key), value)):
                continue
        yield from taken


def _stands_for(setting: object, typed: str) -> bool:
    with suppress(ValueError):
        if isinstance(setting, int | float) and float(typed) == setting:
            return True
    return setting is not None and str(setting).lower() == typed.lower()


def seed_of(facts: Mapping[str, Any]) -> str:
    """Returns a run's seeds as one string, which is empty if no seed is known."""
    seeds = {key: value for key, value in facts.items() if _is_seed_value(key, value)}
    return repr(sorted(seeds.items())) if seeds else ""


def _is_seed_value(key: str, value: object) -> bool:
    return is_seed(key) and str(value).removeprefix("-").isdecimal()


def experiment_of(facts: Mapping[str, Any]) -> str:
    """Returns a key for the runs that differ only in their seed, even in a name like `a-seed3`."""
    rest = {
        key: value
        for key, value in facts.items()
        if not (_is_seed_value(key, value) or is_output(key))
    }
    text = repr(sorted(rest.items()))
    for seed in (value for key, value in facts.items() if _is_seed_value(key, value)):
        text = re.sub(rf"(?i)seed[-_=]?{seed}(?!\d)", "seed", text)
    return text

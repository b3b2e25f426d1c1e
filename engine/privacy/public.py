"""What may leave the machine: numbers, switches, and short plain words under harmless keys.

Every other value becomes a stand-in, so a secret of a kind that nobody foresaw stays here too.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from tx_tui.engine.privacy.credentials import (
    ASSIGNMENT,
    FLAG,
    hide_by_shape,
    hide_in_command,
    hide_in_value,
)
from tx_tui.engine.privacy.stand_ins import STAND_IN, stand_in
from tx_tui.engine.privacy.words import is_made_of_words, is_plain

_PERSONAL_KEY = re.compile(
    r"(^|[._-])(user|host|server|endpoint|url|uri|addr|address|ip|e?mail|account|entity)(_?name)?$"
    r"|^git commit$",
    re.IGNORECASE,
)
_NAME = re.compile(r"[\w@%()\[\]][\w@%()\[\]+. -]*(/[\w@%()\[\]][\w@%()\[\]+. -]*)*")
_ON_THE_HUB = re.compile(r"(hf|hub):\w[\w.-]*(/\w[\w.-]*)?(:[\w.-]+)*")
_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,17})?(e[-+]?\d{1,3})?", re.IGNORECASE)
_LARGEST_NUMBER, _LARGEST_SEED = 10**15, 2**64
_LANGUAGES = re.compile(r"[a-z]{2,3}(_[A-Za-z]{2,4})?-[a-z]{2,3}(_[A-Za-z]{2,4})?")
_SOURCES = ("data.source", "init_from")
_MOST_NAMED = 8


def public_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {public_key(key): public_value(key, value) for key, value in settings.items()}


def public_key(key: str) -> str:
    """Hides a key unless it is plain words. A script may key a dictionary by path, for instance."""
    return key if _NAME.fullmatch(key) and is_made_of_words(key) else stand_in(key)


def public_value(key: str, value: Any) -> Any:
    if key in _SOURCES and isinstance(value, str):
        return public_source(value)
    if isinstance(value, Mapping):
        return public_settings(value)
    if isinstance(value, list | tuple):
        return type(value)(public_value(key, item) for item in hide_in_value(key, value))
    if value is None or isinstance(value, bool) or value in ("", "…"):
        return value
    hidden = hide_in_value(key, value)  # so it has the stand-in that a run would store for it
    if hidden != value and isinstance(hidden, str):
        return stand_in(hidden)
    return value if _is_allowed(key, value) else stand_in(value)


def _is_allowed(key: str, value: object) -> bool:
    if _PERSONAL_KEY.search(key):
        return False
    if isinstance(value, int):
        return abs(value) < (_LARGEST_SEED if "seed" in key.lower() else _LARGEST_NUMBER)
    if isinstance(value, str):
        return bool(_NUMBER.fullmatch(value) or _LANGUAGES.fullmatch(value)) or is_plain(value)
    return isinstance(value, float)


def public_source(source: str) -> str:
    """Hides a source, unless it is a name in our catalogue or on the Hub.

    A plain file name stays.
    """
    is_on_hub = _ON_THE_HUB.fullmatch(source) and hide_by_shape(source) == source
    if is_on_hub or is_plain(source):
        return source
    if (hidden := STAND_IN.search(source)) and hidden.end() == len(source):  # it is from a pack
        start = source[: hidden.start()].strip()
        return source if is_plain(start) else stand_in(source)
    names = ",".join(PurePath(part).name for part in source.split(","))
    is_shown = "://" not in source and is_plain(names)
    return f"{names} {stand_in(source)}" if is_shown else stand_in(source)


def public_command(command: Sequence[str]) -> list[str]:
    """Hides a command's arguments unless a long option names them. Options keep their names."""
    words, key = list[str](), ""
    for word in hide_in_command(command):
        if (match := ASSIGNMENT.fullmatch(word)) and public_key(match[1]) == match[1]:
            words.append(word[: match.start(2)] + public_value(match[1], match[2]))
            key = ""
        elif _is_option(word):
            words.append(word)
            key = word.lstrip("-") if len(word) > 2 else ""
        else:
            is_program = is_plain(word) and (not words or word.endswith((".py", ".sh")))
            named = key or ("program" if is_program else "")
            words.append(public_value(named, word) if named else stand_in(word))
            key = ""
    return words


def _is_option(word: str) -> bool:
    """Whether a word is only an option's name. After one dash a value may follow: `-pPASSWORD`."""
    is_name = word.startswith("--") or len(word) == 2 or word.endswith("seed")
    return bool(FLAG.fullmatch(word)) and is_name and is_made_of_words(word)


def public_name(name: str) -> str:
    """Hides only credentials in a run's or a metric's name, since a chart needs its names."""
    return hide_by_shape(name)


def public_sentence(text: str) -> str:
    """Hides one of our messages unless all its words are plain: it may quote a path or an error."""
    words = (word.strip("`'\":;()%") for word in text.split())
    return text if all(map(is_plain, words)) else stand_in(text)


def hidden_keys(public: Mapping[str, Any]) -> list[str]:
    return [key for key, value in public.items() if STAND_IN.search(f"{key} {value}")]


def left_out_note(names: Iterable[str]) -> str:
    """One sentence for the user, or none if nothing was left out."""
    named = list(dict.fromkeys(names))
    if (more := len(named) - _MOST_NAMED) > 1:
        named[_MOST_NAMED:] = [f"and {more:,} more"]
    return f"Left out, as it may be private: {', '.join(named)}." if named else ""

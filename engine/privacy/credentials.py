"""Replaces what looks like a credential with a stand-in, before a run stores it.

The rest stays readable for the run's owner. What others get is decided in `public.py`.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tx_tui.engine.privacy.stand_ins import stand_in
from tx_tui.engine.privacy.words import looks_random

# The first are secret anywhere in a key. The second are also words of the trade, as in `key_dim`.
_SECRET = re.compile(r"secret|passw|passphrase|passcode|credential|api ?key|authoriz|webhook")
_MAYBE_SECRET = re.compile(
    r"\w*(token|key|pass|pwd|auth)|pw|psk|pat|pin|otp|jwt|sas|sig|signature|cred|cookie|bearer"
    r"|dsn|hook|login|notify"
)
_QUANTITY = {"max", "min", "num", "n", "per", "top"}
_KEY_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_HARMLESS = re.compile(r"|true|false|yes|no|none|null|auto|<[|/]?\w+\|?>|\[[A-Z]+\]", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?\d[\d_]{0,14}(\.\d*)?(e[-+]?\d{1,3}|[kmbt])?", re.IGNORECASE)

FLAG = re.compile(r"--?([A-Za-z][\w.-]*)")
ASSIGNMENT = re.compile(r"(?:--?|\+{0,2})([A-Za-z_][\w./-]*)=(.*)", re.DOTALL)
# `KEY=`, `"KEY": ` or `--KEY `, within a shell's command line, JSON or a header.
_NAMED = re.compile(
    r"""(?<![\w.-])(?:--?(?P<flag>[A-Za-z][\w.-]*)\s+(?!--)"""
    r"""|(?P<key>[\w.-]+)\\?["']?\s*[=:](?!//)\s*)"""
)
_VALUE = re.compile(
    r"""\\?"(?P<double>.*?)\\?"|'(?P<single>[^']*)'|\[(?P<list>[^\]]*)\]"""
    r"""|(?:(?:bearer|basic|token)\s+)?"""
    r"""(?P<bare>\(hidden[^)]*\)|[^\s"'}]+?(?=[,;&]\s*[\w"'.-]+[=:]|[\s"'}]|$))""",
    re.IGNORECASE,
)
_ADDRESS = re.compile(
    r"""(?<=://)(?:(?P<login>[^\s"']+)@)?(?P<place>[^\s"'?#]*)"""
    r"""(?:(?P<sign>[?#])(?P<query>[^\s"']+))?"""
)
_LOGIN = re.compile(
    r"(?<![^\s=])[\w.-]+:(?!//)(?P<password>[^\s@]+)@[\w.-]|\bBearer\s+(?P<token>[^\s\"']+)"
    r"|\s(?:-u|--user)\s+[\w.@-]+:(?P<curl>[^\s\"']+)"
    r"|\b(?:sshpass|login)\s(?:[^;&|]*\s)?-p\s+(?P<short>[^\s\"']+)"
    r"|\b(?:wandb|swanlab)\s+login\s+(?:--\w+\s+)*(?P<bare>[^\s\"';&|-][^\s\"';&|]*)"
)
_LOGIN_FLAGS = ("-u", "--user")  # curl's, which take NAME:PASSWORD
_BARE_KEY = re.compile(r"[A-Za-z][\w.]*")  # as in `--opts HUB.TOKEN x`, or `wandb login x`
_UNITS = ("token", "key")  # which are values too, as in `--level token data.txt`
_STRETCH = re.compile(r"(?<![\w+-])[\w+-]{12,}={0,2}", re.ASCII)
_ISSUED = re.compile(
    r"(hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[a-z]-|AKIA)(?=[a-z_-]*[A-Z\d])[\w-]{16,}=*"
    r"|[\da-fA-F]{8}(-[\da-fA-F]{4}){3}-[\da-fA-F]{12}"
    r"|(?=.*[A-Z])(?=.*\d)[A-Z\d]{4,5}(-[A-Z\d]{4,5}){3,}"  # a licence key
)
_REVISION = re.compile(r"(commit|revision|sha|hash)$", re.IGNORECASE)
_HEX = re.compile(r"[\da-f]+")


def is_secret(key: str, value: object) -> bool:
    """Whether its key says that a value is secret. `db_pass=1234` is; `max_tokens=512` is not."""
    if _HARMLESS.fullmatch(text := str(value)):
        return False
    words = [word.lower() for word in _KEY_WORD.findall(key)]
    if _SECRET.search(" ".join(words)):
        return True
    if _is_numeric(value) or _NUMBER.fullmatch(text):
        return _ends_in_secret(key) and _QUANTITY.isdisjoint(words)
    singulars = (word.removesuffix("s") for word in words)
    return any(map(_MAYBE_SECRET.fullmatch, [*words, *singulars]))


def _is_numeric(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    return isinstance(value, float)


def _ends_in_secret(key: str) -> bool:
    last = "".join(_KEY_WORD.findall(key)[-1:]).lower()
    return bool(_SECRET.search(last) or _MAYBE_SECRET.fullmatch(last))


def hide_in_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {hide_by_shape(key): hide_in_value(key, value) for key, value in settings.items()}


def hide_in_value(key: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        if all(isinstance(item, str) for item in value) and not is_secret(key, value):
            return hide_in_command(value)
        return [hide_in_value(key, item) for item in value]
    if is_secret(key, value):
        return stand_in(value)
    if not isinstance(value, str) or (_REVISION.search(key) and _HEX.fullmatch(value)):
        return value
    return hide_in_text(value)


def hide_in_command(command: Sequence[str]) -> list[str]:
    words, flag, logs_in = list[str](), "", False
    for word in command:
        if logs_in and word == "-p":  # as after `sshpass` or `docker login`
            words.append(word)
            flag, logs_in = "password", False
            continue
        is_value = bool(flag) and not word.startswith("--") and not (logs_in and word == "-u")
        if is_value and (is_secret(flag, word) or (flag in _LOGIN_FLAGS and ":" in word)):
            words.append(stand_in(word))
            flag = flag if flag.endswith("s") and not flag.endswith("ss") else ""  # a list follows
            continue
        if match := ASSIGNMENT.fullmatch(word):
            start = word[: match.start(2)]
            is_padded = looks_random(start) and not match[2].strip("=")  # Base64 ends in =
            hidden = hide_by_shape(start[:-1]) + "=" + hide_in_value(match[1], match[2])
            words.append(stand_in(word) if is_padded else hidden)
        else:
            words.append(hide_in_value(flag if is_value else "", word))
        is_key = _BARE_KEY.fullmatch(word) and _ends_in_secret(word) and word.lower() not in _UNITS
        flag = word if FLAG.fullmatch(word) or is_key else ""
        logs_in |= word.endswith(("sshpass", "login"))
    return words


def hide_in_text(text: str) -> str:
    """Hides secrets in a text that may hold keys and values, such as JSON or an error's message."""
    text, kept, done = hide_by_shape(text), list[str](), 0
    for named in _NAMED.finditer(text):
        key = named["flag"] or named["key"]
        is_prose = named[0].startswith(f"{key}:")  # as in `KeyError: 'x'`
        may_be = _ends_in_secret(key) if is_prose else is_secret(key, "x")
        if named.start() < done or not may_be or not (value := _VALUE.match(text, named.end())):
            continue
        start, end = value.span(value.lastgroup or 0)
        if is_secret(key, text[start:end]):
            kept += [text[done:start], stand_in(text[start:end])]
            done = end
    return "".join([*kept, text[done:]])


def hide_by_shape(text: str) -> str:
    """Hides an address's login and query, and long random strings, under whatever key."""
    text = _LOGIN.sub(_hide_group, _ADDRESS.sub(_hide_in_address, text))
    is_path = "/" in text and "://" not in text

    def hide_stretch(match: re.Match[str]) -> str:
        if is_path and _HEX.fullmatch(match[0]) and text[match.start() - 1] == "/":
            return match[0]  # a folder in a cache is named by its hash
        is_credential = looks_random(match[0]) or _ISSUED.fullmatch(match[0])
        return stand_in(match[0]) if is_credential else match[0]

    return _STRETCH.sub(hide_stretch, text)


def _hide_in_address(match: re.Match[str]) -> str:
    login = f"{stand_in(match['login'])}@" if match["login"] else ""
    query = match["sign"] + stand_in(match["query"]) if match["query"] else ""
    return login + match["place"] + query


def _hide_group(match: re.Match[str]) -> str:
    start, end = match.span(match.lastgroup or 0)
    text = match.string
    return text[match.start() : start] + stand_in(text[start:end]) + text[end : match.end()]

"""All that is known of one run, for `tx-tui show` and the app's page. It is for the run's owner."""

import shlex
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from tx_tui.corpora.common.printable import printable
from tx_tui.engine.config.scores import score_phrase
from tx_tui.engine.experiments.records import run_record
from tx_tui.engine.runs.attempts import Attempt, attempts
from tx_tui.engine.runs.folder import RunFolder

_OF_START = ("command", "folder", "commit", "dirty", "host", "job")


def page_record(run: RunFolder) -> dict[str, Any]:
    """The record that `runs` gives, with each attempt, and the newest one's facts at the top."""
    tried = [_attempt_record(attempt) for attempt in attempts(run)]
    facts = {key: tried[-1][key] if tried else None for key in _OF_START}
    if not facts["command"] and (script := run.script()):
        facts["command"] = list(script.command)
    return run_record(run) | facts | {"path": printable(str(run.path)), "attempts": tried}


def _attempt_record(attempt: Attempt) -> dict[str, Any]:
    start, status = attempt.start(), attempt.end() or attempt.run.status()
    began = datetime.fromtimestamp(start.time).astimezone() if start else None
    return {
        "started": began.isoformat(timespec="seconds") if began else None,
        "state": status.state,
        "step": status.step,
        "cause": status.cause,
        "exit_code": status.exit_code,
        **{key: getattr(start, key, None) for key in _OF_START},
    }


def page_lines(record: dict[str, Any]) -> list[tuple[str, str]]:
    """A heading and a text for each line. What is unknown has no line."""
    steps = f" of {record['steps']:,}" if record["steps"] else ""
    sections = {
        "State": [f"{record['state']} at step {record['step']:,}{steps}"],
        "Cause": [record["cause"]],
        "Warnings": [warning["text"] for warning in record["warnings"]],
        "Best": [", ".join(score_phrase(*score) for score in record["best"].items())],
        "Note": [record["note"]],
        "Tags": [" ".join(record["tags"])],
        "Command": [shlex.join(record["command"] or ())],
        "Folder": [record["folder"]],
        "Commit": [_commit(record)],
        "Host": [record["host"]],
        "Job": [record["job"]],
        "Sweep": [record["sweep"]],
        "Kept in": [record["path"]],
        "Attempts": list(_attempt_lines(record)),
        "Settings": [
            f"{key} = {value}" for key, value in record["settings"].items() if value != ""
        ],
    }
    return [
        ("" if at else heading, printable(text))
        for heading, texts in sections.items()
        for at, text in enumerate(filter(None, texts))
    ]


def _commit(facts: dict[str, Any]) -> str:
    state = {True: " (dirty)", False: " (clean)", None: ""}[facts["dirty"]]
    return f"{facts['commit']}{state}" if facts["commit"] else ""


def _attempt_lines(record: dict[str, Any]) -> Iterator[str]:
    """Yields a line for each attempt, with host, job and commit only if not the newest one's."""
    for number, one in enumerate(record["attempts"], 1):
        parts = [(one["started"] or "")[:16].replace("T", " ")]
        parts += [
            f"{key} {one[key]}" for key in ("host", "job") if one[key] not in (None, record[key])
        ]
        if one["commit"] and _commit(one) != _commit(record):
            parts.append(_commit(one | {"commit": one["commit"][:8]}))
        parts.append(f"{one['state']} at step {one['step']:,}")
        cause = one["cause"] if number < len(record["attempts"]) else ""
        yield f"{number}. {', '.join(filter(None, parts))}. {cause}".rstrip()

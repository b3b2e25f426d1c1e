"""A run's settings, status and events as a pack holds them. Only what is named here goes in."""

from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.script import ScriptConfig
from tx_tui.engine.config.settings import known_settings, with_changes
from tx_tui.engine.privacy.public import (
    hidden_keys,
    public_command,
    public_name,
    public_sentence,
    public_settings,
)
from tx_tui.engine.privacy.stand_ins import stand_in
from tx_tui.engine.runs import events
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.status import Status


class PublicRun:
    def __init__(self, run: RunFolder) -> None:
        self.left_out: list[str] = []
        """Names for what the methods have left out so far."""
        self._run = run
        self._script = run.script()
        self._name = cache(public_name)

    def config(self) -> RunConfig | ScriptConfig:
        settings = public_settings(self._run.settings())
        if script := self._script:
            command = tuple(public_command(script.command))
            self.left_out += hidden_keys({"parts of the command": command} | settings)
            self.left_out += ["what it printed"] * self._run.output_path.exists()
            self.left_out += ["the texts that it logged"] * self._run.texts_path.exists()
            checksum = script.checksum and stand_in(script.checksum)
            return ScriptConfig(
                task=script.task, command=command, settings=settings, checksum=checksum
            )
        # The other settings are numbers and choices of ours, or name a codec or two languages.
        texts = {key for key, setting in known_settings().items() if setting.is_text}
        texts -= {"data.encoding", "data.pair"}
        hidden = {key: settings[key] for key in hidden_keys(settings) if key in texts}
        self.left_out += hidden
        return with_changes(self._run.config(), hidden | {"device": "auto"})

    def status(self) -> Status:
        own = self._run.status()
        is_kept = own.diverged and not self._script and public_sentence(own.cause) == own.cause
        self.left_out += ["why it ended"] * bool(own.cause and not is_kept)
        return Status(
            state="stopped" if own.live or own.state == "interrupted" else own.state,
            step=own.step,
            steps=own.steps,
            device=own.device,
            precision=own.precision,
            parameters=own.parameters,
            lr=own.lr,
            best_step=own.best_step,
            best_scores={self._name(name): value for name, value in own.best_scores.items()},
            cause=own.cause if is_kept else "",
            diverged=own.diverged,
            progressed_at=own.progressed_at,
            exit_code=own.exit_code,
        )

    def event_lines(self, path: Path) -> bytes:
        lines = []
        for line in path.read_bytes().splitlines() if path.exists() else ():
            try:
                event = self._event(events.decoder.decode(line))
            except (ValueError, RecursionError, msgspec.DecodeError):
                continue  # a damaged line could hold anything
            if event:
                lines.append(events.encode(event))
        return b"".join(lines)

    def _event(self, event: events.Event) -> events.Event | None:
        match event:
            case events.Metrics(values=values):
                return replace(event, values={self._name(key): values[key] for key in values})
            case events.Mark(kind="note", text=text):
                if not self._script and public_sentence(text) == text:
                    return event
                self.left_out.append("notes on the charts")
            case events.Mark():
                return replace(event, text=self._name(event.text))
            case events.Reference() | events.Rewind():
                return event
        return None

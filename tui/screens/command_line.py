"""Palette entries for the commands that no view stands for.

Each runs the real command in a process of its own, so the app loads no model for it.
"""

import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding
from textual.widgets import Static

from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.tui.shell.background import in_background
from tx_tui.tui.shell.phrases import joined, muted, plain
from tx_tui.tui.widgets.dialogs import Dialog, LongText, Prompt

_MOST_LINES = 200
_SOURCE = "Name a file, a folder, a URL or a corpus."
_FOLDER = "Name a new or empty folder."


class CommandOutput(Dialog):
    """Shows what a command prints. Closing it interrupts the command, as Ctrl+C would."""

    BINDINGS = [Binding("escape", "close", "close")]

    def __init__(self, title: str, words: Sequence[str]) -> None:
        super().__init__(title)
        self._words = words
        self._printed = Static(classes="-unwrapped")
        self._state = Static(muted("Working… Esc cancels."))

    def compose_body(self) -> ComposeResult:
        with LongText():
            yield Static(muted(shlex.join(["tx-tui", *self._words])))
            yield from (self._state, self._printed)  # a long table would hide a state below it

    def on_mount(self) -> None:
        self.run_worker(self._work())

    async def _work(self) -> None:
        process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "tx_tui.tui", *self._words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        stream, lines = process.stdout, list[str]()
        assert stream
        try:
            while len(lines) < _MOST_LINES and (line := await in_background(stream.readline)):
                lines.append(line.rstrip().expandtabs())
                self._printed.update(joined("\n", map(plain, lines)))
            more = await in_background(lambda: sum(1 for _ in stream))
            failed = await in_background(process.wait)
        finally:
            process.send_signal(signal.SIGINT)  # which does nothing once it has ended
            threading.Thread(target=process.communicate, daemon=True).start()
        self._printed.set_class(not failed, "-unwrapped")  # a table scrolls, and an error wraps
        rest = f" The last {more:,} lines are left out here." * bool(more)
        self._state.update(
            plain(f"Failed.{rest}", "$error") if failed else plain(f"Done.{rest}", "$success")
        )


def _entry(app: App[None], title: str, *words: str) -> SystemCommand:
    return SystemCommand(title, "", lambda: app.push_screen(CommandOutput(title, words)))


def _asking(
    app: App[None], title: str, question: str, value: str, words: Callable[[str], list[str]]
) -> SystemCommand:
    """Returns an entry that first asks for the command's one argument."""

    def accept(typed: str) -> None:
        if not typed or "\0" in typed:
            raise UserError(question)
        app.call_later(app.push_screen, CommandOutput(title, words(typed)))

    return SystemCommand(title, "", lambda: app.push_screen(Prompt(title, question, value, accept)))


def commands_on_run(app: App[None], run: RunFolder) -> Iterator[SystemCommand]:
    """Yields the palette's commands for a run of one of our tasks, which is no script's."""
    path, config = str(run.path), run.config()
    yield _entry(app, "Evaluate on all the validation data", "eval", path)
    yield _entry(app, "Evaluate on the test data", "eval", path, "--split=test")
    asking = partial(_asking, app)
    yield asking("Evaluate on other data", _SOURCE, "", lambda at: ["eval", path, f"--data={at}"])

    def export(what: str, ending: str, *options: str) -> SystemCommand:
        words = ["export", *options, "--", path]
        return asking(f"Export {what}", _FOLDER, f"{run.name}-{ending}", lambda to: [*words, to])

    yield export("the model, for transformers", "model")
    yield export("the word vectors", "vectors", "--embeddings")
    if run.status().trainable:
        yield export("the LoRA adapter, for peft", "adapter", "--adapter")
    yield asking("Tokenize a text", "Type a text.", "", lambda text: ["tokenize", "--", path, text])
    yield _entry(app, "List the settings of this task", "settings", config.task)
    show = ["data", "show", f"--task={config.task}", "--"]
    yield asking("Data: show the texts of a source", _SOURCE, "", lambda source: [*show, source])


def commands_anywhere(app: App[None]) -> Iterator[SystemCommand]:
    yield _entry(app, "Data: list the corpora that are known by name", "data", "list")
    question = "Name a corpus from the list."
    yield _asking(
        app, "Data: download a corpus", question, "", lambda name: ["data", "fetch", "--", name]
    )
    yield _entry(app, "Doctor: report the device, cache and versions", "doctor")

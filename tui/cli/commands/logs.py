"""`open` and `metrics`."""

import csv
import sys
from collections import defaultdict
from collections.abc import Iterator
from time import sleep
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tx_tui.corpora.common.printable import spreadsheet_cell
from tx_tui.corpora.errors import UserError
from tx_tui.tui.cli import options
from tx_tui.tui.cli.output import note, say, say_json
from tx_tui.tui.cli.registry import Door, command
from tx_tui.tui.cli.screen import open_app

if TYPE_CHECKING:
    from tx_tui.engine.logs.formats.printed.shapes import ShapeReport
    from tx_tui.engine.logs.history import History

_FOLLOW_SECONDS = 0.5

StepColumn = Annotated[
    str | None,
    Option(metavar="NAME", help="The column, key or printed word that counts a log's steps."),
]
Patterns = Annotated[
    list[str] | None,
    Option(
        "--pattern",
        metavar="TEXT",
        help="What a printed line means, as in 'Up. {step} : Sen. {} : Cost {loss}'. "
        "Can be repeated.",
    ),
]


@command("open", Door.WATCH)
def open_targets(
    targets: options.Targets,
    ascii_only: options.Ascii = False,
    step_column: StepColumn = None,
    pattern: Patterns = None,
    rank: options.Rank = None,
    pair: options.ModelPair = None,
) -> None:
    """Attach to a run, or watch and compare runs and logs.

    `open hf:NAME` questions a pretrained model, and `open RUN hf:NAME` sets it beside a run.
    `-` reads a log from a pipe.
    """
    open_app(targets, ascii_only, step_column, pair, pattern or (), rank)


@command("metrics", Door.WATCH)
def metrics(
    target: options.RunOrLog,
    follow: Annotated[
        bool, Option("--follow", help="Go on printing until the run ends, or until Ctrl+C.")
    ] = False,
    step_column: StepColumn = None,
    pattern: Patterns = None,
    explain: Annotated[
        bool,
        Option("--explain", help="Each shape of printed line, and what was read from it, instead."),
    ] = False,
    as_json: Annotated[bool, Option("--json", help="With --explain: print JSON.")] = False,
    profile: Annotated[
        bool, Option("--profile", help="A run's samples of its layers and step times instead.")
    ] = False,
    texts: Annotated[
        bool, Option("--texts", help="The texts that a script logged instead, as JSON Lines.")
    ] = False,
) -> None:
    """Print every logged value as CSV: step,name,value.

    If a folder holds several logs, a fourth column names each row's log. `-` reads stdin.
    """
    from tx_tui.engine.logs.finding.discover import LogFinder
    from tx_tui.engine.logs.formats.printed.shapes import unread_notes

    if texts:
        if follow or explain or profile:
            raise UserError("--texts takes no --follow, --explain or --profile.")
        _print_texts(target)
        return
    if profile:
        from tx_tui.engine.runs.store.collection import find_run
        from tx_tui.engine.training.profiling.names import samples_of

        target = str(samples_of(find_run(target)))
    if (explain and follow) or (as_json and not explain):
        raise UserError("--json needs --explain, which reads a log once and takes no --follow.")
    finder = LogFinder([target], step_column, follow, pattern or (), any_text=explain)
    if explain:
        _explain(finder.histories, as_json)
        return
    if not finder.histories:
        note(f"Waiting. {finder.waiting_for}")
    while not finder.histories:
        sleep(_FOLLOW_SECONDS)
        finder.look()
    histories = finder.histories
    several = len(histories) > 1
    if several:
        note(f"{target} holds {len(histories)} logs. The column `log` tells them apart.")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["step", "name", "value"] + several * ["log"])
    printed: defaultdict[History, dict[str, float]] = defaultdict(dict)
    said: set[str] = set()
    while True:
        only_runs = all(each.run for each in histories)
        is_live = any(each.run and each.run.is_live() for each in histories)
        follow = follow and (is_live if only_runs else finder.is_open_ended)
        for history in histories:
            log = several * [spreadsheet_cell(history.name)]
            writer.writerows([*row, *log] for row in _new_rows(history, printed[history]))
            remarks = [*history.left_out, *history.notes, *history.standing_notes]
            remarks += unread_notes(history.shapes or (), "--explain lists all lines")
            for text in (f"{history.name}: {remark}" for remark in remarks):
                if text not in said:
                    said.add(text)
                    note(text)
        if not follow:
            break
        sys.stdout.flush()
        sleep(_FOLLOW_SECONDS)
        if finder.look():
            if several or len(finder.histories) == 1:
                histories = finder.histories
            else:
                note(f"{target} now holds {len(finder.histories)} logs. Run this again for all.")


def _print_texts(name: str) -> None:
    from tx_tui.engine.runs.store.collection import find_run
    from tx_tui.engine.watching.texts import LoggedTexts

    texts = LoggedTexts(find_run(name).texts_path)
    if not texts.load():
        note("The run has no texts. A script gives them to `log`, as it does numbers.")
    for step, own in sorted(texts.by_step.items()):
        for key, text in own.items():
            say_json({"step": step, "name": key, "text": text})


def _shapes_of(history: "History") -> "list[ShapeReport] | None":
    from tx_tui.engine.logs.formats.printed.script_output import output_of
    from tx_tui.engine.logs.history import History
    from tx_tui.engine.watching.joint import Joint

    if history.shapes is None:
        run = history.run
        if not (run and not Joint(run).requested and (output := output_of(run))):
            return None
        history = History(history.name, output)
    history.load()
    return history.shapes


def _explain(histories: list["History"], as_json: bool) -> None:
    logs = {one.name: shapes for one in histories if (shapes := _shapes_of(one)) is not None}
    if not logs:
        raise UserError(
            f"The metrics of {histories[0].name} don't come from printed lines. "
            "Leave out --explain to see them."
        )
    if as_json:
        say_json([{"log": name, **one._asdict()} for name in logs for one in logs[name]])
        return
    for name, shapes in logs.items():
        if len(logs) > 1:
            say(f"{name}:")
        if not shapes:
            note(f"{name} has no line with a number.")
        for shape in shapes:
            say(f"{shape.lines:>8,}×  {shape.shape}")
            say(f"{'!' * shape.missed:>9}  → {shape.reading}")
    if any(shape.missed for shapes in logs.values() for shape in shapes):
        note("To read a line marked !, write it as --pattern with {step} or {a name} for each #.")


def _new_rows(
    history: "History", last_steps: dict[str, float]
) -> Iterator[tuple[float, str, float]]:
    """Each metric's rows after its step in `last_steps`, which is brought up to date."""
    revision = history.revision
    history.load()
    if history.revision == revision:
        return
    before, cells = dict(last_steps), {name: spreadsheet_cell(name) for name in history.series}
    for step, name, value in history.rows():
        if name not in before or step > before[name]:
            last_steps[name] = step
            yield step, cells[name], value

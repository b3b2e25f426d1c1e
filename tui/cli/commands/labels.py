"""`label`."""

import csv
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tx_tui.corpora.errors import UserError
from tx_tui.tui.cli import options
from tx_tui.tui.cli.commands.questions import Lines, ModelOptions
from tx_tui.tui.cli.output import progress, say, say_json
from tx_tui.tui.cli.registry import Door, command

if TYPE_CHECKING:
    from tx_tui.engine import Model
    from tx_tui.engine.runs.queries.labels import Labelling

_SHOWN_LABELS = 5


@command("label", Door.LEARN)
def label(
    target: ModelOptions,
    lines: Lines,
    data: Annotated[
        str | None, Option(metavar="SOURCE", help="Label all of a file, folder or corpus instead.")
    ] = None,
    columns: options.Columns = None,
    language: options.Language = None,
    device: options.AnswerDevice = "cpu",
    as_json: options.Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print a row for each text or word.")] = False,
    as_conllu: Annotated[bool, Option("--conllu", help="Print a tagger's CoNLL-U.")] = False,
) -> None:
    """Classify texts, or tag their words.

    One line out for each line in. A long text is read in windows.
    """
    if as_json + as_csv + as_conllu > 1:
        raise UserError("--json, --csv and --conllu are three formats. Give one of them.")
    if data is not None and lines.text is not None:
        raise UserError("TEXT and --data both say what to label. Give one of them.")
    with target.model(device) as model:
        tags = model.label("").words is not None  # a wrong model is no line's fault
        if as_conllu and not tags:
            raise UserError("CoNLL-U has a tag for each word, and this is a classifier. Use --csv.")
        answers: Iterable[Labelling] = _of_lines(model, lines, placed=as_csv or as_conllu)
        if data is not None:
            reading = {"columns": columns, "encoding": lines.encoding, "language": language}
            with progress() as report:
                answers = model.label_source(data, progress=report, **reading)
        if as_csv:
            _write_csv(answers, tags)
        elif as_conllu:
            _write_conllu(answers, model.labels)
        else:
            for answer in answers:
                (_write_json if as_json else _write_plain)(answer)


def _of_lines(model: "Model", lines: Lines, placed: bool) -> Iterator["Labelling"]:
    from msgspec.structs import replace

    for batch in lines:
        found: Sequence[Labelling | None] = []
        with suppress(UserError):  # one by one, then, to find the line
            found = model.label(batch.values())
        found = found or [lines.answer(model.label, *line) for line in batch.items()]
        for (number, text), answer in zip(batch.items(), found, strict=True):
            answer = answer or model.label("")
            yield replace(answer, where=str(number), text=text) if placed else answer


def _write_json(answer: "Labelling") -> None:
    fields = {name: getattr(answer, name) for name in ("where", "text", "labels", "words")}
    say_json({name: value for name, value in fields.items() if value is not None})


def _write_plain(answer: "Labelling") -> None:
    tags = " ".join(f"{each.word}/{each.label}" for each in answer.words or ())
    labels = "  ".join(f"{it.label} {it.p:.1%}" for it in (answer.labels or [])[:_SHOWN_LABELS])
    say(*filter(None, [answer.where]), tags or labels)


def _write_csv(answers: Iterable["Labelling"], tags: bool) -> None:
    from tx_tui.corpora.common.printable import spreadsheet_cell

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["where", "word" if tags else "text", "label", "p"])
    for answer in answers:
        rows = [(each.word, each.label, each.p) for each in answer.words or ()]
        rows += [(answer.text or "", each.label, each.p) for each in (answer.labels or [])[:1]]
        for *texts, p in rows:
            writer.writerow([*map(spreadsheet_cell, [answer.where or "", *texts]), f"{p:.4f}"])


def _write_conllu(answers: Iterable["Labelling"], labels: Sequence[str]) -> None:
    from tx_tui.corpora.readers.text.conllu_output import (
        column_for,
        column_in,
        retagged,
        sentence_rows,
    )

    column = column_for(labels)
    whole = answers if isinstance(answers, list) else []  # typed lines are answered as they come
    own_column = column_in((line for answer in whole for line in answer.lines or ()), labels)
    for answer in answers:
        if answer.lines:
            for row in retagged(answer.lines, [it.label for it in answer.words or ()], own_column):
                say(*row)
        elif answer.words:
            words = [(each.word, each.label) for each in answer.words]
            for row in sentence_rows(answer.where or "", answer.text or "", words, column):
                say(*row)

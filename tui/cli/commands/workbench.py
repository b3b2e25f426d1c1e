"""`restore`, `scan` and `tokenize`."""

from dataclasses import asdict
from functools import partial
from typing import Annotated

from typer import Argument

from tx_tui.engine.api.defaults import FLAGS, MASK_CANDIDATES
from tx_tui.engine.config.scores import odds_phrase
from tx_tui.tui.cli import options
from tx_tui.tui.cli.commands.questions import Lines, ModelOptions
from tx_tui.tui.cli.output import note, progress, say, say_json, say_table
from tx_tui.tui.cli.registry import Door, command


@command("restore", Door.STUDY)
def restore(
    target: ModelOptions,
    lines: Lines,
    top: options.Top = MASK_CANDIDATES,
    device: options.AnswerDevice = "cpu",
    as_json: options.Json = False,
) -> None:
    """Suggest words for the gaps of a broken text.

    scri[..]s lacks two letters, scri[---] any number, [MASK] is one word, and [---] alone is one
    to three. Other Leiden marks are read too. One line out for each line in, with a tab between
    gaps; --json also has the text with the first choices in their brackets.
    """
    with target.model(device) as model:
        for gaps in lines.answers(partial(model.restore, top=top)):
            if as_json:
                say_json({"gaps": list(gaps), "edition": getattr(gaps, "edition", "")})
            else:
                listed = ("  ".join(f"{c.text} {c.p:.1%}" for c in gap) for gap in gaps)
                say(*(candidates or "(no word fits)" for candidates in listed))


@command("scan", Door.STUDY)
def scan(
    target: ModelOptions,
    source: Annotated[str, Argument(metavar="SOURCE", help="A file, folder, glob, URL or corpus.")],
    reading: options.Reading,
    top: options.Top = FLAGS,
    device: options.AnswerDevice = "cpu",
    as_json: options.Json = False,
) -> None:
    """Flag the suspect readings of a whole work.

    They are ranked by the odds of the best near spelling against the written word.
    """
    with target.model(device) as model, progress() as report:
        flags = model.scan(source, top=top, progress=report, **asdict(reading))
    if as_json:
        say_json(flags)
    elif flags:
        rows = ([f.where, f.word, f.suggestion, odds_phrase(f.odds), f.context] for f in flags)
        say_table([["WHERE", "WORD", "SUGGESTION", "ODDS", "CONTEXT"], *rows])
    else:
        note("No word has a likelier near spelling.")


@command("tokenize", Door.STUDY)
def tokenize(run: options.RunOrModel, lines: Lines, as_json: options.Json = False) -> None:
    """Show the tokens that a model reads a text as.

    One line out for each line in. ## stands where a word goes on.
    """
    with ModelOptions(run).model() as model:
        for tokens in lines.answers(model.tokenize):
            if as_json:
                say_json(tokens)
            else:
                say(" ".join(each.token for each in tokens))

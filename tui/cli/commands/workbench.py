"""`restore`, `scan`, `find` and `tokenize`."""

from dataclasses import asdict
from functools import partial
from typing import Annotated

from typer import Argument, Option

from tx_tui.corpora.errors import UserError
from tx_tui.engine.api.defaults import FLAGS, MASK_CANDIDATES, PASSAGES
from tx_tui.tui.cli import options
from tx_tui.tui.cli.commands.questions import Lines, ModelOptions
from tx_tui.tui.cli.output import note, progress, say, say_json, say_table
from tx_tui.tui.cli.registry import Door, command

Library = Annotated[
    str | None,
    Option(
        "--library",
        metavar="SOURCE",
        help="The texts that count as evidence, such as latin.  [default: the training text]",
        autocompletion=options.corpus_names,
    ),
]


@command("restore", Door.STUDY)
def restore(
    target: ModelOptions,
    lines: Lines,
    library: Library = None,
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
        with progress() as report:
            model.restore("", top=top, library=library, progress=report)  # which indexes it
        for gaps in lines.answers(partial(model.restore, top=top, library=library)):
            if as_json:
                say_json({"gaps": list(gaps), "edition": getattr(gaps, "edition", "")})
            else:
                listed = ("  ".join(f"{c.text} {c.p:.1%}" for c in gap) for gap in gaps)
                say(*(candidates or "(no word fits)" for candidates in listed))


@command("scan", Door.STUDY)
def scan(
    target: ModelOptions,
    source: Annotated[str, Argument(metavar="SOURCE", help="A file, folder, glob, URL or corpus.")],
    reading: options.ReadingOptions,
    library: Library = None,
    top: options.Top = FLAGS,
    device: options.AnswerDevice = "cpu",
    as_json: options.Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    as_apparatus: Annotated[
        bool, Option("--apparatus", help="Print the accepted and the likely flags, in text order.")
    ] = False,
) -> None:
    """Flag the suspect readings of a whole work.

    Likely slips come first, then one entry for each habit of spelling, then weak flags.
    """
    from tx_tui.engine.probes.library.flags import strength_phrase

    if as_json + as_csv + as_apparatus > 1:
        raise UserError("Give just one of --json, --csv and --apparatus.")
    with target.model(device) as model, progress() as report:
        flags = model.scan(source, top=top, library=library, progress=report, **asdict(reading))
    if as_json:
        say_json(list(flags))
    elif as_csv or as_apparatus:
        print(flags.csv if as_csv else flags.apparatus, end="")
    elif flags:
        rows = ([f.where, f.word, f.suggestion, strength_phrase(f), f.context] for f in flags)
        say_table([["WHERE", "WORD", "SUGGESTION", "STRENGTH", "CONTEXT"], *rows])
    else:
        note("No word has a likelier near spelling.")


@command("find", Door.STUDY)
def find(
    run: options.RunOrModel,
    text: Annotated[str, Argument(metavar="TEXT", help="A word or a phrase.")],
    library: Library = None,
    top: options.Top = PASSAGES,
    as_json: options.Json = False,
) -> None:
    """Show where a phrase is written, and then similar passages.

    Case and punctuation don't count. A similar passage is marked ~, and an occurrence that an
    editor has restored, or that is broken, is marked ?.
    """
    with ModelOptions(run).model() as model, progress() as report:
        found = model.find(text, top=top, library=library, progress=report)
    if as_json:
        say_json({"total": found.total, "unattested": found.unattested, "passages": found.passages})
    else:
        unattested = f", {found.unattested:,} of them restored or broken" * bool(found.unattested)
        note(f"{found.total:,} exact in {found.library}{unattested}")
        say_table([each.where, each.mark, each.text] for each in found.passages)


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

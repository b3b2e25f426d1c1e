"""`steps`, `lens` and `heads`."""

import math
from typing import Annotated

from typer import Argument, Option

from tx_tui.corpora.common.signs import show_spaces
from tx_tui.engine.api.defaults import MASK_CANDIDATES
from tx_tui.tui.cli import options
from tx_tui.tui.cli.commands.questions import ModelOptions
from tx_tui.tui.cli.output import say, say_json, say_table
from tx_tui.tui.cli.registry import Door, command

_SHOWN_COLUMNS = 8


@command("steps", Door.LEARN, order=60)
def steps(
    target: ModelOptions,
    text: Annotated[str, Argument(metavar="TEXT", help="A sentence to read or translate.")],
    head: Annotated[str, Option(metavar="LAYER.HEAD", help="The head; count from 1.")] = "1.1",
    as_json: options.Json = False,
) -> None:
    """Follow a text from its tokens through one head.

    Of a vector it prints the first numbers; --json has all.
    """
    with target.model() as model:
        stages = model.steps(text, head=head)
    if as_json:
        say_json({"stages": stages})
        return
    for stage in stages:
        say(f"{stage.name} {list(stage.shape) or ''}".strip())
        say(stage.does)
        most, digits = len(stage.columns) or _SHOWN_COLUMNS, 2 * (len(stage.shape) > 1)
        rows = [
            [label, *(f"{-math.inf if x is None else x: .{digits}f}" for x in row[:most])]
            + ["..."] * (len(row) > most)
            for label, row in zip(stage.rows, stage.values, strict=True)
        ]
        if rows:
            say_table([["", *stage.columns], *rows] if stage.columns else rows)
        say()


@command("lens", Door.LEARN, order=60)
def lens(
    target: ModelOptions,
    text: Annotated[str, Argument(metavar="TEXT", help="With a [MASK], if the model fills masks.")],
    top: options.Top = MASK_CANDIDATES,
    as_json: options.Json = False,
) -> None:
    """Show what each layer would answer if it were the last.

    The answer is the word at the first mask, or the next token.
    """
    with target.model() as model:
        layers = model.lens(text, top=top)
    if as_json:
        say_json({"layers": layers})
        return
    for depth, guesses in enumerate(layers, 1):
        say(f"layer {depth}", "  ".join(f"{show_spaces(c.token)} {c.p:.1%}" for c in guesses))


@command("heads", Door.LEARN, order=60)
def heads(
    target: ModelOptions,
    text: Annotated[
        str, Argument(metavar="TEXT", help="To rank on, if the model has no validation data.")
    ] = "",
    rank: Annotated[
        bool, Option("--rank", help="By how far the validation loss rises without each.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """List the heads, and the patterns that they follow."""
    with target.model() as model:
        found = model.heads(rank=rank, text=text)
    if as_json:
        say_json({"heads": found})
        return
    patterns = list(dict.fromkeys(name for each in found for name in each["scores"]))
    rows = (
        [
            each["head"],
            *([f"{each['rise']:+.4f}"] if rank else []),
            *(f"{each['scores'][p]:.0%}" if p in each["scores"] else "" for p in patterns),
            each["pattern"],
        ]
        for each in found
    )
    say_table([["HEAD", *["LOSS"] * rank, *map(str.upper, patterns), "PATTERN"], *rows])

"""`translate`, `fill-mask`, `generate`, `chat`, `neighbors`, `pca` and `attention`."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Exit, Option

from tx_tui.corpora.common.signs import LINE_BREAK, unshow_spaces
from tx_tui.corpora.errors import UserError
from tx_tui.engine.api.defaults import BEAM, MASK_CANDIDATES, NEIGHBORS, TEMPERATURE, WRITTEN_TOKENS
from tx_tui.tui.cli import options
from tx_tui.tui.cli.lines import batches
from tx_tui.tui.cli.output import note, progress, say, say_json, say_table
from tx_tui.tui.cli.registry import Door, command

if TYPE_CHECKING:
    from tx_tui.engine import Model

_T = TypeVar("_T")

Text = Annotated[str | None, Argument(metavar="TEXT", help="Without it, lines come from stdin.")]


@dataclass
class ModelOptions:
    """The model that a question is for."""

    run: options.RunOrModel
    step: options.Step = None
    without: options.Without = None

    @contextmanager
    def model(self, device: str = "cpu", pair: str | None = None) -> Iterator["Model"]:
        """Loads the model for a block, in which each unknown word is named once on stderr."""
        from tx_tui.engine import UnknownWordWarning, load

        with progress() as report:
            model = load(self.run, step=self.step, device=device, pair=pair, progress=report)
        with warnings.catch_warnings(action="default", category=UnknownWordWarning):
            warnings.showwarning = lambda message, *_, **__: note(str(message))
            yield model.without(self.without) if self.without else model


@dataclass
class Sampling:
    """How a model that writes draws its tokens."""

    tokens: Annotated[int, Option(metavar="N", help="How many to write.")] = WRITTEN_TOKENS
    temperature: Annotated[
        float, Option(metavar="T", help="The higher, the bolder; 0 is greedy.")
    ] = TEMPERATURE
    top_k: Annotated[
        int, Option(metavar="K", help="Draw among so many of the likeliest; 0 is all.")
    ] = 0
    seed: Annotated[int | None, Option(metavar="S", help="The same seed writes the same text.")] = (
        None
    )


@dataclass
class Lines:
    """The lines to answer. A refused one gets an empty answer, so that the rest stay aligned."""

    text: Text = None
    encoding: options.Encoding = None

    def __post_init__(self) -> None:
        self._batches = batches(self.text, self.encoding)
        self._is_single = self.text is not None and "\n" not in self.text.removesuffix("\n")
        self._any_refused = False

    def __iter__(self) -> Iterator[dict[int, str]]:
        """Batches of lines, by their numbers."""
        done = 0
        for batch in self._batches:
            yield dict(enumerate(batch, done + 1))
            sys.stdout.flush()
            done += len(batch)
        if self._any_refused:
            raise Exit(1)

    def answers(self, ask: Callable[[str], list[_T]]) -> Iterator[list[_T]]:
        ask("")  # a wrong model or number is no line's fault
        for batch in self:
            yield from (self.answer(ask, *line) or [] for line in batch.items())

    def answer(self, ask: Callable[[str], _T], number: int, line: str) -> _T | None:
        try:
            return ask(line)
        except UserError as error:
            if self._is_single:
                raise
            note(f"tx-tui: Line {number}: {error}")
            self._any_refused = True
            return None


@command("translate", Door.LEARN)
def translate(
    target: ModelOptions,
    lines: Lines,
    beam: options.Beam = BEAM,
    device: options.AnswerDevice = "cpu",
    pair: options.ModelPair = None,
) -> None:
    """Print one translated line for each line in."""
    with target.model(device, pair) as model:
        model.translate([], beam=beam)  # a wrong model or beam is no line's fault

        def ask(line: str) -> str:
            return model.translate(line, beam=beam)

        for batch in lines:
            written: Sequence[str | None] = []
            if len(batch) > 1:
                with suppress(UserError):  # one by one, then, to find the line
                    written = model.translate(batch.values(), beam=beam)
            for each in written or [lines.answer(ask, *line) for line in batch.items()]:
                say(each or "")


@command("fill-mask", Door.LEARN)
def fill_mask(
    target: ModelOptions,
    lines: Lines,
    top: options.Top = MASK_CANDIDATES,
    device: options.AnswerDevice = "cpu",
    as_json: options.Json = False,
) -> None:
    """Guess the word at each [MASK].

    One line out for each line in, with a tab between masks.
    """
    with target.model(device) as model:
        for masks in lines.answers(partial(model.fill_mask, top=top)):
            if as_json:
                say_json({"masks": masks})
            else:
                say(*("  ".join(f"{c.token} {c.p:.1%}" for c in mask) for mask in masks))


@command("generate", Door.LEARN)
def generate(
    target: ModelOptions,
    sampling: Sampling,
    text: Annotated[
        str, Argument(metavar="TEXT", help="To go on from. Without it, the model begins.")
    ] = "",
    as_json: options.Json = False,
) -> None:
    """Let a GPT write on from a text.

    Prints the text and what was added; --json has only what was added.
    """
    with target.model() as model:
        added = model.generate(text, **asdict(sampling))
    if as_json:
        say_json({"text": added})
        return
    _say_text(unshow_spaces(text) + added)


def _say_text(text: str) -> None:
    for line in text.splitlines():
        say(*line.split("\t"))


@command("chat", Door.LEARN)
def chat(
    target: ModelOptions,
    lines: Lines,
    sampling: Sampling,
    system: Annotated[str, Option(metavar="S", help="A system prompt.")] = "",
    base: Annotated[bool, Option("--base", help="Answer with the adapter off.")] = False,
    device: options.AnswerDevice = "cpu",
    as_json: options.Json = False,
) -> None:
    """Let a chat model answer a message.

    Each line of stdin is a conversation of its own, and its answer is one line.
    """
    with target.model(device) as model:

        def ask(message: str) -> list[str]:
            return [model.chat(message, system=system, base=base, **asdict(sampling))]

        for answer in map("".join, lines.answers(ask) if lines.text is None else [ask(lines.text)]):
            if as_json:
                say_json({"text": answer})
            else:
                _say_text((answer if lines.text else answer.replace("\n", LINE_BREAK)) + "\n")


@command("neighbors", Door.LEARN)
def neighbors(
    target: ModelOptions,
    word: Annotated[str, Argument(metavar="WORD", help="A word, or a sum such as 'a - b + c'.")],
    top: options.Top = NEIGHBORS,
    as_json: options.Json = False,
) -> None:
    """List the words nearest to a word, by cosine."""
    with target.model() as model:
        found = model.neighbors(word, top=top)
    if as_json:
        say_json(found)
    else:
        say_table(
            [near.token, f"{near.similarity:.3f}", f"seen {near.count:,}x" if near.count else ""]
            for near in found
        )


@command("pca", Door.LEARN)
def pca(
    target: ModelOptions,
    words: Annotated[
        list[str], Argument(metavar="WORD...", help="A single word brings its neighbours.")
    ],
    as_json: options.Json = False,
) -> None:
    """Project words on their two principal components."""
    with target.model() as model:
        projection = model.pca(words)
    if as_json:
        say_json({"points": projection.points, "explained": projection.explained})
    elif projection.points:
        heading = ["", *map("{} ({:.0%})".format, "xy", projection.explained)]
        say_table([heading, *([p.token, f"{p.x: .3f}", f"{p.y: .3f}"] for p in projection.points)])


@command("attention", Door.LEARN)
def attention(
    target: ModelOptions,
    text: Annotated[str, Argument(metavar="TEXT", help="A sentence to read or translate.")],
    as_json: options.Json = False,
    pair: options.ModelPair = None,
) -> None:
    """Print every head's attention weights for a text.

    Layers and heads count from 1, as in --without. In --json they are indices from 0.
    """
    with target.model(pair=pair) as model:
        maps = model.attention(text)
    if as_json:
        say_json({"maps": maps})
        return
    for each in maps:
        say(f"{each.kind} layer {each.layer + 1} head {each.head + 1}")
        rows = zip(each.rows, each.weights, strict=True)
        body = ([label, *(f"{weight:.2f}" for weight in row)] for label, row in rows)
        say_table([["", *each.columns], *body])
        say()

"""`eval` and `export`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from tx_tui.corpora.errors import UserError
from tx_tui.engine.api.defaults import BEAM
from tx_tui.engine.config.scores import score_phrase
from tx_tui.tui.cli import options
from tx_tui.tui.cli.output import note, progress, say, say_json, say_table
from tx_tui.tui.cli.registry import Door, command

if TYPE_CHECKING:
    from tx_tui.engine import Model


def _load_run(name: str, step: int | None, device: str = "cpu") -> "Model":
    """Loads a run, and refuses a pretrained model before it would be downloaded."""
    from tx_tui.engine import load
    from tx_tui.engine.runs.store.collection import find_run

    run = find_run(name)
    run.config()  # a script's run is refused here, without waiting for its answer
    return load(run.path, step=step, device=device)


@command("eval", Door.MANAGE)
def evaluate(
    run: options.Run,
    reading: options.ReadingOptions,
    split: Annotated[
        Literal["val", "test"], Option(metavar="val|test", help="The held-out text to score.")
    ] = "val",
    data: Annotated[
        str | None, Option(metavar="SOURCE", help="Score all of another text instead.")
    ] = None,
    beam: options.Beam = BEAM,
    step: options.Step = None,
    without: options.Without = None,
    device: options.AnswerDevice = "cpu",
    as_json: options.Json = False,
) -> None:
    """Score a run on a whole held-out split, or on another text."""
    with progress() as report:
        model = _load_run(run, step, device).without(without or ())
        result = model.evaluate(split, data=data, beam=beam, progress=report, **asdict(reading))
    if as_json:
        say_json(result)
        return
    say_table(
        score_phrase(key, value).split() if isinstance(value, float) else [key, str(value)]
        for key, value in result.items()
    )


@command("export", Door.MANAGE)
def export(
    run: options.Run,
    folder: Annotated[str, Argument(metavar="DIR", help="A new or empty folder.")],
    embeddings: Annotated[
        bool,
        Option("--embeddings", help="Write the word vectors instead, as word2vec text and TSV."),
    ] = False,
    adapter: Annotated[
        bool, Option("--adapter", help="Write only a LoRA run's adapter, for peft to load.")
    ] = False,
    step: options.Step = None,
) -> None:
    """Write a folder that stock transformers loads."""
    from tx_tui.engine.api.export.destination import free_folder

    if embeddings and adapter:
        raise UserError("An export is of --embeddings or of an --adapter. Give one of them.")
    free_folder(folder)  # before the seconds that loading takes
    model = _load_run(run, step)
    written = (
        model.export_embeddings(folder) if embeddings else model.export(folder, adapter=adapter)
    )
    note(f"Exported step {model.step:,} of {model.name}.")
    say(str(written))

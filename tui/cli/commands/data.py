"""`data list`, `fetch`, `show` and `preview`."""

from typing import Annotated

import typer

from tx_tui.engine.config.presets import task_info
from tx_tui.tui.cli import options, registry
from tx_tui.tui.cli.output import note, progress, say, say_json, say_table

app = typer.Typer(help="List, download and look at corpora.")
registry.app.add_typer(app, name="data", rich_help_panel=registry.Door.STUDY)

Source = Annotated[
    str,
    typer.Argument(metavar="SOURCE", help=options.SOURCE_HELP, autocompletion=options.corpus_names),
]


@app.command("list")
def list_catalog(as_json: options.Json = False) -> None:
    """List the corpora that are known by name."""
    from tx_tui.corpora.sources.catalog import CATALOG, is_cached

    if as_json:
        fields = ("name", "kind", "description", "size_bytes", "licence", "credit")
        say_json(
            [
                {field: getattr(entry, field) for field in fields} | {"cached": is_cached(name)}
                for name, entry in CATALOG.items()
            ]
        )
        return
    rows = [["NAME", "KIND", "DOWNLOAD", "CONTENT", "LICENCE"]]
    for name, entry in CATALOG.items():
        size = f"{entry.size_bytes / 1e6:.1f} MB" + (", cached" if is_cached(name) else "")
        download = "none" if entry.generated else size
        rows.append([name, entry.kind, download, entry.description, entry.licence])
    say_table(rows)


@app.command()
def fetch(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="From `tx-tui data list`.", autocompletion=options.corpus_names
        ),
    ],
) -> None:
    """Download a corpus into the cache, and print its files."""
    from tx_tui.corpora.sources import download

    with progress() as report:
        paths = download.fetch(name, report)
    for path in paths:
        say(str(path))
    if not paths:
        note(f"{name} is generated, and needs no download.")


@app.command()
@options.with_groups
def show(source: Source, task: options.TaskOption, reading: options.TrainingData) -> None:
    """Print every text, or tab-separated pair, one a line."""
    from tx_tui.corpora.record_types import record_type
    from tx_tui.corpora.sources.reading import read
    from tx_tui.corpora.summary import counted
    from tx_tui.engine.config.settings import build_config

    changes = options.given(reading) | {"data": source}
    with progress() as report:
        records = read(build_config(task, None, changes).data, task_info(task).kind, report)
    for record in records.all():
        say(*record_type(task_info(task).kind).shown(record))
    for label, text in records.notes.items():
        note(f"{label}: {text}.")
    for what, count in records.dropped.items():
        note(f"Dropped {counted(count, what)}.")


@app.command()
@options.with_groups
def preview(
    source: Source,
    task: options.TaskOption,
    reading: options.TrainingData,
    preset: options.Preset = None,
    assignments: options.Assignments = None,
) -> None:
    """Prepare a corpus as training would, and sum it up."""
    from tx_tui.engine.config.settings import parse_assignments
    from tx_tui.engine.hosting import preview
    from tx_tui.engine.hosting.origins import new_config

    flags = options.given(reading) | {"data": source}
    config = new_config(task, preset, parse_assignments(assignments or []) | flags)
    with progress() as report:
        summary = preview.preview(config, report)
    for line in summary.lines():
        say(line)

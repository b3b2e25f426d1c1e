"""`train`, `sweep`, `resume`, `stop` and `settings`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from tx_tui.corpora.errors import UserError
from tx_tui.engine.training import ranks
from tx_tui.tui.cli import options
from tx_tui.tui.cli.output import note, say, say_table
from tx_tui.tui.cli.registry import Door, command
from tx_tui.tui.cli.screen import has_screen

if TYPE_CHECKING:
    from tx_tui.engine.runs.folder import RunFolder
    from tx_tui.engine.runs.lease import Lease


@dataclass
class SettingOptions:
    """The settings that have an option of their own, beside those of `TrainingData`."""

    data: Annotated[
        str | None,
        Option(metavar="SOURCE", help=options.SOURCE_HELP, autocompletion=options.corpus_names),
    ] = None
    init_from: Annotated[
        str | None,
        Option("--from", metavar="RUN|hf:NAME", help="Start with this model and its tokenizer."),
    ] = None
    steps: Annotated[int | None, Option(metavar="N", help="Train for N steps.")] = None
    minutes: Annotated[float | None, Option(metavar="M", help="Train for about M minutes.")] = None
    seed: Annotated[
        int | None, Option(metavar="S", help="Fixes all randomness; of a sweep, the first seed.")
    ] = None
    device: options.Device = None
    nproc: options.Nproc = None


Config = Annotated[Path | None, Option(metavar="FILE.toml", help="Read settings from a file.")]


@command("train", Door.LEARN, order=0)
def train(
    task: options.Task,
    flags: SettingOptions,
    reading: options.TrainingData,
    hosting: options.Hosting,
    preset: options.Preset = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The run's name.  [default: TASK-N]")
    ] = None,
    config: Config = None,
    assignments: options.Assignments = None,
) -> None:
    """Start a run.

    Options win over --set, --set over --config, and that over the preset.
    """
    from tx_tui.engine.hosting.foreground import claim_new

    changes = _changes(config, assignments, options.given(flags, reading))
    _host(*claim_new(task, preset, name, changes), hosting, is_new=True)


@command("sweep", Door.LEARN, order=2)
def sweep(
    task: options.Task,
    name: Annotated[
        str, Option("--name", metavar="NAME", help="The sweep's name. Its runs are NAME-N.")
    ],
    flags: SettingOptions,
    reading: options.TrainingData,
    hosting: options.Hosting,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B", help="Try each of these values of a setting. Can be repeated."),
    ] = None,
    seeds: Annotated[
        int | None, Option(metavar="N", help="Run each combination with N seeds.")
    ] = None,
    preset: options.Preset = None,
    config: Config = None,
    assignments: options.Assignments = None,
) -> None:
    """Train every combination of some settings, over seeds.

    The runs take turns on a CPU, and take one each of the free GPUs. `open`, `stop`, `resume` and
    `report` take the sweep's name.
    """
    from tx_tui.engine.experiments.sweeps.grid import parse_grid, plan_sweep
    from tx_tui.engine.experiments.sweeps.launch import create_sweep
    from tx_tui.tui.cli.sweeps import host_sweep

    if ranks.under_torchrun():
        raise UserError("A sweep starts its own processes. Use --nproc N without torchrun.")
    grid, given = parse_grid(vary or []), options.given(flags, reading)
    if both := grid.keys() & {*_changes(None, assignments, given), *["preset"] * bool(preset)}:
        raise UserError(f"{min(both)} is both set and varied. Give one of them.")
    plan = plan_sweep(name, task, preset, _changes(config, assignments, given), grid, seeds)
    raise Exit(host_sweep(create_sweep(name, plan), hosting))


def _changes(
    config: Path | None, assignments: list[str] | None, flags: dict[str, Any]
) -> dict[str, Any]:
    from tx_tui.engine.config.settings import overlaid, parse_assignments, read_settings_file

    if "steps" in flags and "minutes" in flags:
        raise UserError("--steps and --minutes both set the run's length. Give one of them.")
    if not flags.get("minutes", 1) > 0:
        raise UserError(f"--minutes can't be {flags['minutes']:g}. Give a number above 0.")
    from_file = read_settings_file(config) if config else {}
    return overlaid(from_file, parse_assignments(assignments or []), flags)


@command("resume", Door.LEARN, order=1)
def resume(
    run: options.Run,
    hosting: options.Hosting,
    steps: Annotated[
        int | None, Option(metavar="N", help="End at step N; this extends a finished run.")
    ] = None,
    lr_factor: Annotated[
        float, Option(metavar="F", help="Multiply the learning rate by F from here on.")
    ] = 1.0,
    device: options.Device = None,
    nproc: options.Nproc = None,
) -> None:
    """Go on from a run's newest good checkpoint, or with a sweep."""
    from tx_tui.engine.hosting.foreground import claim_earlier
    from tx_tui.engine.runs.store.sweeps import find_sweep

    if folder := find_sweep(run):
        from tx_tui.tui.cli.sweeps import host_sweep

        if (steps, device, nproc, lr_factor) != (None, None, None, 1):
            raise UserError("A sweep goes on as it was planned. To change a run, resume that run.")
        raise Exit(host_sweep(folder, hosting))
    claimed = claim_earlier(run, steps=steps, lr_factor=lr_factor, device=device, nproc=nproc)
    _host(*claimed, hosting, is_new=False)


@command("stop", Door.MANAGE, order=1)
def stop(run: options.Run) -> None:
    """Save a live run or sweep and stop it; returns once it has."""
    from tx_tui.engine.hosting.launch import stop_run
    from tx_tui.engine.hosting.progress import outcome
    from tx_tui.engine.runs.store.collection import find_run
    from tx_tui.engine.runs.store.sweeps import find_sweep
    from tx_tui.engine.watching.command import stop_orphan

    if whole := find_sweep(run):
        from tx_tui.tui.cli import sweeps

        return sweeps.stop(whole)
    folder = find_run(run)
    was_live = folder.is_live() or stop_orphan(folder)
    stop_run(folder)
    status = folder.status()
    if not was_live:
        note(f"{folder.name} was not running.")
    elif status.state in ("failed", "interrupted"):
        raise UserError(f"{folder.name} ended before it could save. {status.cause}")
    say(outcome(folder, status))


@command("settings", Door.LEARN, order=3)
def settings(
    task: Annotated[str | None, Argument(metavar="TASK", help="Show this task's values.")] = None,
    preset: options.Preset = None,
) -> None:
    """List the settings that --set and --config can change."""
    from tx_tui.engine.config.fine_tuning import default_config, inherited
    from tx_tui.engine.config.presets import all_tasks
    from tx_tui.engine.config.settings import flat_settings, known_settings, task_settings

    names = [task] if task else [spec.name for spec in all_tasks()]
    configs = [default_config(name, preset or "quick") for name in names]
    values = [
        {key: flat[key] for key in task_settings(config.task).keys() - inherited(config)}
        for config, flat in zip(configs, map(flat_settings, configs), strict=True)
    ]

    def shown(value: object) -> str:
        if value is None:  # the task doesn't read it, or its pretrained model decides
            return "-"
        return f"{value:g}" if isinstance(value, float) else str(value).lower() or '""'

    rows = (
        [key, *(shown(each.get(key)) for each in values), setting.description]
        for key, setting in known_settings().items()
        if any(key in each for each in values)
    )
    say_table([["SETTING", *(config.task.upper() for config in configs), "MEANING"], *rows])


def _host(run: "RunFolder", lease: "Lease", hosting: options.Hosting, *, is_new: bool) -> None:
    if hosting.detach:
        from tx_tui.engine.hosting.launch import spawn
        from tx_tui.engine.hosting.progress import as_argument

        spawn(run, lease)
        note(f"Training in the background. Watch it: tx-tui open {as_argument(run)}")
        say(run.name)
    elif hosting.headless or ranks.under_torchrun() or not has_screen():
        from tx_tui.tui.cli.headless import train_headless

        raise Exit(train_headless(run, lease, is_new=is_new, ascii_only=hosting.ascii_only))
    else:
        from tx_tui.tui.app import run_app

        run_app(train=(run, lease), ascii_only=hosting.ascii_only)

"""The arguments and options that several commands share, and what a shell offers for them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import wraps
from inspect import Signature, signature
from typing import Annotated, Any

from typer import Argument, Option

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.spec import Leiden
from tx_tui.engine.config.presets import PRESETS, TASKS, task_names
from tx_tui.engine.training import ranks


def _run_names() -> list[str]:
    from tx_tui.engine.runs.store.collection import list_runs

    return [run.name for run in list_runs()]


def corpus_names() -> list[str]:
    from tx_tui.corpora.sources.catalog import CATALOG

    return list(CATALOG)


def _setting_keys() -> list[str]:
    from tx_tui.engine.config.settings import known_settings

    return [f"{key}=" for key in known_settings()]


def _about_run(metavar: str, meaning: str) -> object:
    return Argument(metavar=metavar, help=meaning, autocompletion=_run_names)


def _device(meaning: str) -> object:
    names = ["auto", "cpu", "cuda", "mps"]
    return Option(
        "--device", metavar="auto|cpu|cuda[:N]|mps", help=meaning, autocompletion=lambda: names
    )


_TASK_HELP = f"One of {', '.join(TASKS)}; cicero is another name for mlm."
SOURCE_HELP = "A name from `tx-tui data list`, a file, SRC,TGT, a folder, glob, URL or hub:NAME."

Task = Annotated[str, Argument(metavar="TASK", help=_TASK_HELP, autocompletion=task_names)]
TaskOption = Annotated[
    str, Option("--task", metavar="TASK", help=_TASK_HELP, autocompletion=task_names)
]
Run = Annotated[str, _about_run("RUN", "A run's name or folder.")]
RunOrModel = Annotated[
    str, _about_run("RUN", "A run's name or folder, hf:NAME, or a transformers folder.")
]
RunOrLog = Annotated[str, _about_run("RUN|LOG", "A run, another tool's log, or a folder of them.")]
Targets = Annotated[
    list[str], _about_run("RUN|LOG...", "Runs, other tools' logs, folders of them, or hf:NAME.")
]

Preset = Annotated[
    str | None,
    Option(
        "--preset",
        metavar="|".join(PRESETS),
        help="The recipe to start from.  [default: quick]",
        autocompletion=lambda: list(PRESETS),
    ),
]
Assignments = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting; `tx-tui settings` lists them. Can be repeated.",
        autocompletion=_setting_keys,
    ),
]
Pair = Annotated[
    str | None,
    Option("--pair", metavar="SRC-TGT", help="The two languages.  [default: de-en]"),
]
ModelPair = Annotated[
    str | None,
    Option("--pair", metavar="SRC-TGT", help="For a pretrained translator of many languages."),
]
Columns = Annotated[
    str | None, Option("--columns", metavar="A[,B]", help="The columns of a table to read.")
]
Encoding = Annotated[
    str | None,
    Option("--encoding", metavar="NAME", help="The encoding of the text.  [default: utf-8]"),
]
Language = Annotated[
    str | None,
    Option(
        "--language",
        metavar="CODE|all",
        help="Of editions and translations, which to read.  [default: the originals]",
    ),
]
LeidenOption = Annotated[
    Leiden | None,
    Option(
        "--leiden", metavar="auto|yes|no", help="Whether brackets are an editor's.  [default: auto]"
    ),
]
Device = Annotated[str | None, _device("Where to train; auto takes CUDA if there is any.")]
AnswerDevice = Annotated[str, _device("Where the model runs.")]
Nproc = Annotated[
    int | None, Option("--nproc", metavar="N", help="Share each batch among N devices.")
]
Headless = Annotated[bool, Option("--headless", help="Train here, without the app.")]
Detach = Annotated[bool, Option("--detach", help="Train in the background, and print the name.")]
Rank = Annotated[
    str | None,
    Option(metavar="[min:|max:]METRIC", help="Rank runs by this metric's lowest or highest value."),
]
Ascii = Annotated[bool, Option("--ascii", help="Draw without braille, blocks or box lines.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Step = Annotated[
    int | None, Option("--step", metavar="N", help="Use this kept checkpoint, not the best.")
]
Without = Annotated[
    list[str] | None,
    Option("--without", metavar="LAYER.HEAD,...", help="Switch these heads off; count from 1."),
]
Beam = Annotated[int, Option("--beam", metavar="N", help="The width of the search; 1 is greedy.")]
Top = Annotated[int, Option("--top", metavar="K", help="How many answers.")]


@dataclass
class ReadingOptions:
    """How a source's files are to be read."""

    columns: Columns = None
    encoding: Encoding = None
    language: Language = None
    leiden: LeidenOption = None


@dataclass
class TrainingData(ReadingOptions):
    pair: Pair = None


Notify = Annotated[
    str | None,
    Option(
        metavar="URL|COMMAND",
        help="Tell it when the run finishes, fails, diverges or stalls.  [default: $TX_TUI_NOTIFY]",
    ),
]


def take_notify(target: str | None) -> None:
    if target is not None:
        from tx_tui.engine.alerts.target import choose_target

        choose_target(target)


@dataclass
class Hosting:
    """Where training runs, and how it is shown."""

    headless: Headless = False
    detach: Detach = False
    ascii_only: Ascii = False
    notify: Notify = None

    def __post_init__(self) -> None:
        take_notify(self.notify)
        if self.headless and self.detach:
            raise UserError("--headless trains here, and --detach elsewhere. Give one of them.")
        if self.detach and ranks.under_torchrun():
            raise UserError("A run can't detach from torchrun. Use --nproc N --detach without it.")


def given(*groups: Any) -> dict[str, Any]:
    return {key: it for group in groups for key, it in asdict(group).items() if it is not None}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wraps a command for Typer, with the fields of its dataclass parameters after its own."""
    own = dict(signature(command).parameters)
    groups = {
        name: own.pop(name).annotation for name in [*own] if is_dataclass(own[name].annotation)
    }
    shared = [each for group in groups.values() for each in signature(group).parameters.values()]
    # But for its arguments, such as RUN, which come first.
    spread = [each for each in shared if each.default is each.empty] + [*own.values()]
    spread += [each for each in shared if each.default is not each.empty]

    @wraps(command, assigned=("__doc__", "__name__"))
    def call(**values: object) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    call.__signature__ = Signature([each.replace(kind=each.KEYWORD_ONLY) for each in spread])  # type: ignore[attr-defined]
    return call

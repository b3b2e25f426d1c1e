"""The model card. It is meant to be published, so it names no path and no URL of the user's."""

import json
from importlib import metadata

from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.corpora.sources.locations import HUB_PREFIX
from tx_tui.engine.config.fine_tuning import inherited, is_pretrained_model
from tx_tui.engine.config.schema import PRETRAINED_PREFIX, RunConfig
from tx_tui.engine.config.scores import SHARES, TITLES
from tx_tui.engine.config.settings import flat_settings, task_settings
from tx_tui.engine.privacy.public import hidden_keys, left_out_note, public_settings, public_source
from tx_tui.engine.tasks.task import AnyTask
from tx_tui.engine.training.weights import StoredModel

_LOCAL_SETTINGS = ("init_from", "data.source", "device", "nproc", "train.minutes")


def model_card(name: str, stored: StoredModel, adapter: bool = False) -> str:
    task, config = stored.task, stored.task.config
    parameters = sum(weight.numel() for weight in stored.model.parameters())
    made, knowledge = "trained from scratch", "It knows nothing beyond the text described below."
    if config.init_from:
        origin = public_source(config.init_from).removeprefix(PRETRAINED_PREFIX)
        made = f"fine-tuned from `{printable(origin)}`"
        knowledge = "That model's data and licence count too, beside those below."
    sections = [
        f"---\nlibrary_name: {'peft' if adapter else 'transformers'}\n"
        f"pipeline_tag: {task.card.pipeline_tag}\ntags: [tx-tui]\n---",
        f"# {printable(name)}",
        f"{task.card.model_kind} of {parameters:,} "
        f"parameters, {made} with tx-tui {metadata.version('tx-tui')} (task "
        f"`{config.task}`). These are its weights at step {stored.checkpoint.step:,} of "
        f"{config.train.steps:,}. {knowledge}",
        "## Use",
        *(
            ["This is a LoRA adapter. Its base is loaded too, if `peft` is installed."]
            if adapter
            else []
        ),
        f"```python\n{(adapter and task.card.adapter_usage) or task.card.usage}\n```",
        _limits(task),
        "## Data and licence",
        _data(task),
        "## Scores",
        _scores(stored),
        "## Settings",
        _settings(config),
    ]
    return "\n\n".join(sections) + "\n"


def _limits(task: AnyTask) -> str:
    reads = "was fine-tuned on" if is_pretrained_model(task.config.model) else "reads"
    notes = [f"The model {reads} at most {task.config.model.context} tokens at once."]
    if task.tokenizer.splits_with_nltk:
        notes.append(
            "Its training text was split into words by nltk, which this tokenizer only "
            "approximates. For the very same ids, pass a list of words with "
            "`is_split_into_words=True`."
        )
    return " ".join([*notes, task.card.caveat]).rstrip()


def _data(task: AnyTask) -> str:
    spec, summary = task.config.data, task.corpus.summary
    hub_name = spec.source.removeprefix(HUB_PREFIX)
    if entry := CATALOG.get(spec.source):
        source = f"`{entry.name}`: {entry.description}" + bool(entry.languages) * f" ({spec.pair})"
    elif hub_name != spec.source and public_source(spec.source) == spec.source:
        source = f"`{hub_name}` on the Hugging Face Hub"
    else:
        source = "the trainer's own files"
    lines = [
        f"Source: {source}",
        *(
            f"Split `{name}`: {size.records:,} {summary.kind}, {size.tokens:,} tokens"
            for name, size in summary.splits.items()
        ),
        f"Licence of the data: {summary.licence or 'not known to tx-tui; check it before sharing'}",
        *([f"Credit: {summary.credit}"] if summary.credit else []),
    ]
    return "\n".join(f"- {printable(line)}" for line in lines)


def _scores(stored: StoredModel) -> str:
    task, size = stored.task, stored.task.config.train.validation_size
    scores = stored.checkpoint.scores or task.evaluate(stored.model, "val", size).scores
    scores = {f"val/{name.removeprefix('val/')}": value for name, value in scores.items()}
    titles = {"val/loss": "Loss"} | TITLES | {key: f"{TITLES[key]} (share)" for key in SHARES}
    rows = (f"| {title} | {scores[key]:.4g} |" for key, title in titles.items() if key in scores)
    heading = f"On the validation split, with up to about {size:,} {task.card.examples}."
    return "\n".join([heading, "", "| Score | Value |", "|---|---|", *rows])


def _settings(config: RunConfig) -> str:
    values = public_settings(flat_settings(config))
    left_out = inherited(config).union(_LOCAL_SETTINGS)
    hidden = [key for key in hidden_keys(values) if key not in left_out]
    left_out.update(hidden)
    keys = ["task", "preset", *(key for key in task_settings(config.task) if key not in left_out)]
    lines = "\n".join(f"{key} = {json.dumps(values[key])}" for key in keys)
    origin = " --from MODEL" if config.init_from else ""
    text = f"As a file for `tx-tui train {config.task}{origin} --data SOURCE --config FILE.toml`."
    if config.train.lr_scale != 1 or config.train.extensions:
        text += " The learning rate or the length was changed along the way."
    text = f"{text} {left_out_note(hidden)}".rstrip()
    return f"{text}\n\n```toml\n{lines}\n```"

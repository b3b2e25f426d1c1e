"""Gives a new run its own copy of the weights and the tokenizer that it starts from."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import safetensors.torch

from tx_tui.corpora.common.atomic import write_atomically
from tx_tui.corpora.prepare import tokenize_with
from tx_tui.corpora.spec import Progress
from tx_tui.corpora.tokenization.corpus import Corpus, TokenizedCorpus
from tx_tui.corpora.tokenization.tokenizer import Tokenizer
from tx_tui.engine.config.fine_tuning import is_pretrained_model, public_origin
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schema import PRETRAINED_PREFIX, RunConfig
from tx_tui.engine.runs.checkpoint_index import INITIAL_WEIGHTS, WEIGHTS, checkpoint_path
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.runs.store.collection import find_run
from tx_tui.engine.runs.store.sweeps import kept_origin
from tx_tui.engine.training.weights import choose_checkpoint, load_model

_Tokenize = Callable[[Tokenizer, int], TokenizedCorpus]


def copy_origin(config: RunConfig, journal: Journal, corpus: Path, progress: Progress) -> RunConfig:
    """Writes the weights and the settled config to the run, and its corpus to `corpus`."""
    base, step, notes = None, 0, {"From": public_origin(config.init_from)}
    kept = kept_origin(journal.run, config.init_from)
    if not config.init_from.startswith(PRETRAINED_PREFIX):
        base = RunFolder(kept) if kept else find_run(config.init_from)
        step = choose_checkpoint(base, None, task_info(base.config().task).ranking).step
        notes = {"From": f"{base.name}, step {step:,}"}

    def tokenize(tokenizer: Tokenizer, context: int) -> TokenizedCorpus:
        tokenizer.context = context
        return tokenize_with(tokenizer, config.data, task_info(config.task).kind, notes, progress)

    if base and not is_pretrained_model(config.model):
        tokenized, weights = _take_own(base, step, tokenize)
    else:
        taken = _take_pretrained(config, base, step, kept, corpus, notes, tokenize, progress)
        config, tokenized, weights = taken
    journal.write(lambda run: write_atomically(run.path / INITIAL_WEIGHTS, weights, durable=True))
    journal.write(lambda run: run.write_config(config))
    tokenized.save(corpus)
    return config


def _weights(run: RunFolder, step: int) -> bytes:
    return (checkpoint_path(run.checkpoints_dir, step) / WEIGHTS).read_bytes()


def _take_own(base: RunFolder, step: int, tokenize: _Tokenize) -> tuple[TokenizedCorpus, bytes]:
    """Takes the tokenizer and weights of one of our runs.

    The output layer is left behind if the new run's labels are not the old one's.
    """
    before, weights = Corpus.load(base.corpus_dir), _weights(base, step)
    tokenized = tokenize(before.tokenizer, base.config().model.context)
    if tokenized.summary.labels != before.summary.labels:
        tensors = safetensors.torch.load(weights).items()
        body = {name: tensor for name, tensor in tensors if not name.startswith("output.")}
        weights = safetensors.torch.save(body)
    return tokenized, weights


def _take_pretrained(
    config: RunConfig,
    base: RunFolder | None,
    step: int,
    kept: Path | None,
    corpus: Path,
    notes: dict[str, str],
    tokenize: _Tokenize,
    progress: Progress,
) -> tuple[RunConfig, TokenizedCorpus, bytes]:
    """Returns the config with the model's sizes, its corpus, and the weights that it trains."""
    from tx_tui.engine.backbones.hf import label_head, lora, origin
    from tx_tui.engine.backbones.hf.blueprint import Blueprint
    from tx_tui.engine.backbones.hf.tokenizer import PretrainedTokenizer

    def settled(blueprint: Blueprint) -> tuple[RunConfig, TokenizedCorpus]:
        sized = origin.with_true_sizes(config, blueprint)
        notes.update(origin.fit_for_task(sized, blueprint))
        return sized, tokenize(PretrainedTokenizer(blueprint, {}), sized.model.context)

    if base and base.config().train.lora == config.train.lora and not origin.gets_new_head(config):
        for file in lora.BASE_FILES if config.train.lora else ():
            shutil.copyfile(base.corpus_dir / file, corpus / file)
        return *settled(Blueprint.load(base.corpus_dir)), _weights(base, step)
    if base:
        stored = load_model(base, step)
        model, tokenizer, name = *stored.task.backbone.stock(stored.model, beam=1), ""
    else:
        model, tokenizer, name = origin.fetch(config, progress, kept)
    weights = b"" if config.train.lora else origin.checkpoint_weights(model)
    sized, tokenized = settled(Blueprint.of(model, tokenizer))
    if origin.gets_new_head(config):
        model = label_head.with_head(model, tokenized.summary, config.seed)
        weights = weights and origin.checkpoint_weights(model)
        own = PretrainedTokenizer(Blueprint.of(model, tokenizer), tokenized.tokenizer.counts)
        tokenized = replace(tokenized, tokenizer=own)
    if config.train.lora:
        lora.store_base(model, corpus, name)
    return sized, tokenized, weights

"""Gives a new run its own copy of the weights and the tokenizer that it starts from."""

from pathlib import Path

from tx_tui.corpora.atomic import write_atomically
from tx_tui.corpora.prepare import tokenize_with
from tx_tui.corpora.spec import Progress
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.corpora.tokenization.tokenizer import Tokenizer
from tx_tui.engine.config.fine_tuning import is_pretrained_model, public_origin
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schema import PRETRAINED_PREFIX, RunConfig
from tx_tui.engine.runs.checkpoint_index import INITIAL_WEIGHTS, WEIGHTS, checkpoint_path
from tx_tui.engine.runs.collection import find_run
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.runs.sweeps import kept_origin
from tx_tui.engine.training.weights import choose_checkpoint


def copy_origin(config: RunConfig, journal: Journal, corpus: Path, progress: Progress) -> RunConfig:
    """Writes the weights and the settled config to the run, and its corpus to `corpus`."""
    tokenizer: Tokenizer
    folder, notes = None, {"From": public_origin(config.init_from)}
    kept = kept_origin(journal.run, config.init_from)
    if not config.init_from.startswith(PRETRAINED_PREFIX):
        base = RunFolder(kept) if kept else find_run(config.init_from)
        step = choose_checkpoint(base, None, task_info(base.config().task).ranking).step
        weights = (checkpoint_path(base.checkpoints_dir, step) / WEIGHTS).read_bytes()
        folder, notes = base.corpus_dir, {"From": f"{base.name}, step {step:,}"}
        tokenizer = Corpus.load(folder).tokenizer
    if is_pretrained_model(config.model):
        from tx_tui.engine.backbones.hf import origin
        from tx_tui.engine.backbones.hf.blueprint import Blueprint
        from tx_tui.engine.backbones.hf.tokenizer import PretrainedTokenizer

        if folder:
            blueprint = Blueprint.load(folder)
        else:
            blueprint, weights = origin.fetch(config, progress, kept)
        config = origin.with_true_sizes(config, blueprint)
        notes |= origin.set_direction(config, blueprint)
        tokenizer = PretrainedTokenizer(blueprint, {})
    journal.write(lambda run: write_atomically(run.path / INITIAL_WEIGHTS, weights, durable=True))
    journal.write(lambda run: run.write_config(config))
    kind = task_info(config.task).kind
    tokenize_with(tokenizer, config.data, kind, notes, progress).save(corpus)
    return config

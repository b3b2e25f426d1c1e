"""From a prepared run folder to a running loop."""

from contextlib import nullcontext, suppress

from msgspec.structs import replace

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.spec import Progress
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine.config import sizing
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.runs.checkpoint_index import INITIAL_WEIGHTS, Checkpoint
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.inbox.control import Control
from tx_tui.engine.runs.journal import Journal
from tx_tui.engine.tasks.task import make_task
from tx_tui.engine.training import ranks
from tx_tui.engine.training.device import gpu_problem
from tx_tui.engine.training.distributed import Instruction, ProcessGroup, torchrun_group
from tx_tui.engine.training.follower import send_task, share_state
from tx_tui.engine.training.length import settle_length
from tx_tui.engine.training.running.loop import Loop
from tx_tui.engine.training.saving import checkpoints
from tx_tui.engine.training.trainer import Trainer
from tx_tui.engine.training.weights import inherit_weights, read_tensors, weights_of


def train(config: RunConfig, journal: Journal, control: Control, progress: Progress) -> None:
    status = journal.status
    corpus = Corpus.load(journal.run.corpus_dir)
    with (
        torchrun_group() if ranks.under_torchrun() else nullcontext(ProcessGroup()) as group,
        group.hardware(config).activated() as hardware,
    ):
        status.device = (
            hardware.name if group.size == 1 else f"{group.size} x {hardware.device.type}"
        )
        status.precision = hardware.precision
        progress("Building the model", 0, 0)
        micro_batches = sizing.micro_batches_that_fit(
            config, corpus.summary, hardware.free_memory(), group.size
        )
        if config.train.minutes or config.train.max_epochs:
            settled = settle_length(
                make_task(config, corpus), hardware, micro_batches, group.size, progress
            )
            config = replace(config, train=settled)
            journal.write(lambda run: run.write_config(config))

        task = make_task(config, corpus)
        if group.size > 1:
            send_task(group, task)
        trainer = Trainer(task, hardware, group)
        start, notes = journal.write(lambda run: checkpoints.restore(run.checkpoints_dir, trainer))
        is_new = start is None
        if is_new and config.init_from:
            start = journal.write(lambda run: _save_inherited(run, trainer))
        journal.write(lambda run: (run.path / INITIAL_WEIGHTS).unlink(missing_ok=True))
        if group.size > 1:
            share_state(trainer)

        status.step, status.steps = start.step if start else 0, config.train.steps
        status.parameters = sum(parameter.numel() for parameter in trainer.model.parameters())
        if config.train.lora:
            status.trainable = sum(weight.numel() for weight in weights_of(trainer.model).values())
        journal.rewind(start.step if start and not is_new else -1)
        if is_new:
            journal.log(*task.references())
            notes += task.notes()
        if is_new and config.train.checkpoint_gb:
            notes.append(_disk_use(trainer))
        for note in notes:
            journal.mark("note", note)
        if config.device == "auto" and (problem := gpu_problem()):
            journal.mark("note", f"{problem} (`tx-tui doctor` repeats this.)")
        if micro_batches > trainer.micro_batches:
            trainer.micro_batches = micro_batches
            journal.mark(
                "note", f"To fit in memory, each batch runs in {micro_batches} micro-batches"
            )
        Loop(trainer, start or Checkpoint(), journal, control).run()
        with suppress(RuntimeError):  # all is saved, so a rank that has gone no longer matters
            group.broadcast(Instruction.END)


def _save_inherited(run: RunFolder, trainer: Trainer) -> Checkpoint:
    """Saves the inherited weights as step 0, so that the run needs no second copy of them."""
    config = trainer.task.config
    if not (run.path / INITIAL_WEIGHTS).exists():
        raise UserError(
            f"No checkpoint of this run is whole. Start a new one with --from {config.init_from}."
        )
    if (run.path / INITIAL_WEIGHTS).stat().st_size:  # a new adapter inherits nothing
        inherit_weights(trainer.model, read_tensors(run.path / INITIAL_WEIGHTS))
    record = Checkpoint()
    checkpoints.save(run.checkpoints_dir, trainer.state, record, task_info(config.task).ranking)
    return record


def _disk_use(trainer: Trainer) -> str:
    kept, resumable = checkpoints.allowance(trainer)
    weights, optimizer = checkpoints.file_sizes(trainer)
    gigabytes = (kept * weights + resumable * optimizer) / 1e9
    is_over = gigabytes > trainer.task.config.train.checkpoint_gb
    why = "more than train.checkpoint_gb, but the least" if is_over else "see train.checkpoint_gb"
    return f"At most {kept} checkpoints are kept, in {gigabytes:.2g} GB ({why})"

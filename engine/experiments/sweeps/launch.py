"""Creating, starting and stopping a sweep."""

import shutil
import time

import msgspec

from tx_tui.corpora.common.atomic import FILE_MODE, FOLDER_MODE, drafting, write_atomically
from tx_tui.corpora.common.home import runs_dir
from tx_tui.corpora.errors import UserError, os_errors
from tx_tui.engine.alerts.launch import start_sentinel
from tx_tui.engine.experiments.results import state_of
from tx_tui.engine.experiments.sweeps.origins import keep_origin
from tx_tui.engine.hosting.foreground import check_device
from tx_tui.engine.hosting.launch import stop_run
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.folder import encode_config
from tx_tui.engine.runs.inbox.commands import Stop
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.store.collection import check_new_name, create_run
from tx_tui.engine.runs.store.sweeps import MEMBERSHIP, PLAN, Plan, SweepFolder

_PATIENCE_SECONDS = 120


def create_sweep(name: str, plan: Plan) -> SweepFolder:
    """Creates a sweep's folder, after refusing whatever can be refused.

    `claim_sweep` adds the runs.
    """
    sweep = SweepFolder(runs_dir() / name)
    if SweepFolder.is_sweep(sweep.path) and not sweep.members() and not sweep.is_live():
        shutil.rmtree(sweep.path, ignore_errors=True)  # its runs were deleted by hand
    for each in name, *(trial.name for trial in plan.trials):
        check_new_name(each)
    by_hardware = {(one.config.device, one.config.nproc): one.config for one in plan.trials}
    for config in by_hardware.values():
        check_device(config)
    with os_errors(f"Can't write {sweep.path}"), drafting(runs_dir() / "new") as draft:
        draft.mkdir(FOLDER_MODE, parents=True)
        write_atomically(draft / PLAN, encode_config(plan), durable=True)
        SweepFolder(draft).log_path.touch(FILE_MODE)
        for origin in {trial.config.init_from for trial in plan.trials} - {""}:
            keep_origin(SweepFolder(draft), origin)
        draft.rename(sweep.path)
    return sweep


def claim_sweep(sweep: SweepFolder) -> Lease:
    """Takes a sweep's lease, and creates those of its runs that are not there."""
    plan = sweep.plan()
    if sweep.is_live():
        raise UserError(
            f"Sweep {sweep.name!r} is already running. "
            "Watch it with `tx-tui open`, or end it with `tx-tui stop`."
        )
    with sweep.claiming() as lease:
        members = sweep.members()
        for trial in plan.trials:
            if trial.membership.place not in members:
                own = msgspec.structs.replace(trial.membership, sweep=sweep.name)
                create_run(trial.config, trial.name, files={MEMBERSHIP: encode_config(own)})
    start_sentinel(sweep, lease)
    return lease


def spawn_sweep(sweep: SweepFolder, lease: Lease) -> None:
    """Runs a sweep in its own process session, which outlives this process and its terminal."""
    lease.pass_to_module("tx_tui.engine.experiments.sweeps.scheduler", sweep.log_path)


def stop_sweep(sweep: SweepFolder) -> None:
    """Stops a sweep, and returns once its runs have saved and stopped."""
    if sweep.is_live():
        sweep.mailbox.send(Stop())
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while sweep.is_live():
        if time.monotonic() > deadline:
            raise UserError(f"Sweep {sweep.name!r} has not answered. It will stop when it wakes.")
        time.sleep(0.05)
    for run in sweep.members().values():
        stop_run(run)


def is_settled(status: Status) -> bool:
    """Whether a run needs no other turn: it has finished, or has diverged and would again."""
    return status.state == "finished" or status.diverged


def states_of(sweep: SweepFolder) -> list[str]:
    """Returns each run's state. One whose loss blew up has diverged, even if it got to the end."""
    states = []
    for history in map(History.of_run, sweep.members().values()):
        history.load()
        states.append(state_of(history))
    return states

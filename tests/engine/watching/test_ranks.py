import subprocess
import sys

import pytest
import torch

from tests.engine.watching.loops import history_of, logged
from tests.waiting import wait_until
from tx_tui.engine.runs.inbox import commands
from tx_tui.engine.runs.store.collection import list_runs

SCRIPT = """
import itertools, sys, torch
from torch import distributed
from tx_tui.engine import watch

rank, folder, watchers = int(sys.argv[1]), sys.argv[2], int(sys.argv[3])
distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
run = watch("ddp", model=model, optimizer=optimizer) if rank < watchers else None
try:
    for step in itertools.count(1) if watchers == 2 else range(1, 30):
        loss = (model(torch.randn(8, 4)) - torch.randn(8, 1)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        distributed.all_reduce(loss.detach())
        if run:
            run.log(step, {"loss": loss})
except KeyboardInterrupt:
    pass
torch.save([step, model.module.weight.tolist()], f"{folder}/{rank}.pt")
distributed.destroy_process_group()
"""


@pytest.fixture
def start(tmp_path):
    ranks = []

    def start(watchers):
        for rank in "01":
            words = [sys.executable, "-c", SCRIPT, rank, tmp_path, str(watchers)]
            ranks.append(subprocess.Popen(words))

    def results():
        assert [rank.wait() for rank in ranks] == [0, 0]
        return [torch.load(tmp_path / f"{rank}.pt") for rank in "01"]

    yield start, results
    for rank in ranks:
        rank.kill()


@pytest.mark.quality
def test_ranks_pause_change_their_rate_and_stop_together(start):
    start[0](watchers=2)
    (run,) = wait_until(list_runs)
    wait_until(lambda: "rate" in run.status().abilities)
    run.mailbox.send(commands.Pause())
    wait_until(lambda: run.status().state == "paused")
    paused_at = run.status().step
    run.mailbox.send(commands.ScaleLearningRate(0.5))
    run.mailbox.send(commands.Continue())
    wait_until(lambda: run.status().step > paused_at + 10)
    run.mailbox.send(commands.Stop())
    first, second = start[1]()
    assert first == second
    rates = logged("ddp", "train/lr")
    assert (rates[paused_at], rates[paused_at + 1]) == (0.01, 0.005)
    assert run.status().state == "stopped"
    assert history_of("ddp", profile=True).series


@pytest.mark.quality
def test_a_watch_on_rank_zero_alone_hangs_nothing(start):
    start[0](watchers=1)
    first, second = start[1]()
    assert first == second
    assert len(logged("ddp", "loss")) == 29

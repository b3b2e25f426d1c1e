"""Real torchrun processes, talking through gloo on loopback."""

import os
import socket
import subprocess
import sys
import time

import psutil
import pytest

from tests.engine import small
from tests.waiting import wait_until
from tx_tui.engine.hosting.launch import claim, spawn, stop_run
from tx_tui.engine.runs import lease
from tx_tui.engine.runs.inbox import commands
from tx_tui.engine.runs.queries import Question, Translate

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")

# Five rows a batch, so the ranks have unequal shares. Adam's epsilon is large, or it would turn
# the rounding noise in gradients that should be zero into whole steps.
SETTINGS = {"batch_size": 5, "accumulate": 2, "eps": 1e-4}


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


def assert_like_one_process(run, steps):
    alone = small.train(small.new_run(**SETTINGS, steps=steps))
    assert run.status().state == "finished", run.status().cause
    for name in "train/loss", "train/grad_norm", "val/loss":
        assert small.curve(run, name) == pytest.approx(small.curve(alone, name), rel=2e-3)


@pytest.mark.slow
def test_two_ranks_pause_answer_lose_a_rank_and_resume_as_one(monkeypatch):
    monkeypatch.setenv("TX_TUI_RANK_TIMEOUT", "4")
    run = small.new_run(**SETTINGS, steps=60, nproc=2, validations=3)
    spawn(run, claim(run))
    try:
        wait_until(lambda: run.status().step > 0 or not run.status().live)
        run.mailbox.send(commands.Pause())
        wait_until(lambda: run.status().state not in ("preparing", "training"))
        assert (run.status().state, run.status().device) == ("paused", "2 x cpu")

        paused_at = time.monotonic()  # the pause must outlast a rank's wait for an order
        wait_until(lambda: time.monotonic() - paused_at > 5 or not run.status().live)
        run.mailbox.ask("viewer", Question("slot", Translate("3 5 7")))
        (reply,) = wait_until(lambda: list(run.mailbox.take_replies("viewer")))
        assert reply.answer.hypotheses
        assert run.status().state == "paused"

        leader = psutil.Process(lease.holder(run.lock_dir).pid)
        torchrun = leader.parent()
        (follower,) = (child for child in torchrun.children() if child != leader)
        follower.kill()
        wait_until(lambda: not torchrun.is_running() and not leader.is_running())
    finally:
        stop_run(run)
    assert run.status().state == "failed"
    assert "Another rank" in run.status().cause
    assert_like_one_process(small.train(run, nproc=1), steps=60)


@pytest.mark.quality
def test_two_nodes_share_nothing_but_the_network(tmp_path, home):
    run = small.new_run(**SETTINGS)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    nodes = [
        subprocess.Popen(
            [*torchrun, f"--node-rank={node}", "-m", "tx_tui.tui", "resume", run.name],
            env=os.environ | {"TX_TUI_HOME": str(node_home)},
            cwd=tmp_path,
        )
        for node, node_home in enumerate([home, tmp_path / "empty"])
    ]
    try:
        assert [node.wait(180) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.terminate()
    assert run.status().device == "2 x cpu"
    assert_like_one_process(run, steps=40)

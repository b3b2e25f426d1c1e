import os
import sys

import pytest
import torch

from tests.engine import small
from tx_tui.engine.training import trainer
from tx_tui.engine.training.acceleration import threads
from tx_tui.engine.training.device import Hardware

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it is for GNU OpenMP")


@pytest.fixture
def policy(monkeypatch):
    """On two threads. Each reading is a second later, and finds others on `policy.taken` cores."""
    policy, usual = threads.WaitPolicy(), torch.get_num_threads()
    policy.taken, policy.processors = 0, 2
    readings = [threads._Usage(-1e9, 0)]

    def read(processors):
        readings.append(threads._Usage(readings[-1].clock + 1, readings[-1][1] + policy.taken))
        return readings[-1]

    monkeypatch.setattr(threads, "_read_usage", read)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(policy.processors)))
    monkeypatch.setattr(trainer, "WAIT_POLICY", policy)
    torch.set_num_threads(2)
    policy.adapt()
    yield policy
    policy._spin()
    torch.set_num_threads(usual)


def test_threads_sleep_only_while_others_take_cores_that_they_need(policy):
    for processors, taken, sleeps in (2, 0.1, 0), (2, 0.6, 1), (2, 0, 0), (4, 2, 0), (4, 2.5, 1):
        policy.processors, policy.taken = processors, taken
        policy.adapt()
        assert policy.sleeps == sleeps
    assert 2 + len(policy._idle_teams) > 4, "OpenMP has more threads than there are processors"


def test_a_change_of_policy_changes_no_bit(policy):
    task, weights = small.task_for(batch_size=128, width=32, dropout=0.1), {}
    for policy.taken in 0, 1:
        stepping = trainer.Trainer(task, Hardware(torch.device("cpu"), "fp32"))
        stepping.step(1, 0.01)
        weights[policy.sleeps] = stepping.model.state_dict()
    torch.testing.assert_close(weights[True], weights[False], rtol=0, atol=0)

import threading

import torch

from tests.engine import small
from tests.waiting import wait_until
from tx_tui.engine import load
from tx_tui.engine.hosting.launch import EngineThread, claim
from tx_tui.engine.tasks.seq2seq.task import CopyTask


def test_loading_neither_draws_from_the_shared_state_nor_rewinds_it(monkeypatch):
    run = small.train(small.new_run(steps=1))
    torch.manual_seed(0)
    expected = [torch.rand(1).item() for _ in range(2)]
    drawn, real = [], CopyTask.new_model

    def new_model(task):
        model = real(task)
        other = threading.Thread(target=lambda: drawn.append(torch.rand(1).item()))
        other.start()
        other.join()
        return model

    monkeypatch.setattr(CopyTask, "new_model", new_model)
    torch.manual_seed(0)
    load(run.path).translate("1 2 3")
    assert [*drawn, torch.rand(1).item()] == expected


def test_runs_with_dropout_train_in_threads_as_they_do_alone():
    settings = [{"dropout": 0.3, "steps": 12, "seed": seed} for seed in (0, 1)]
    alone = [small.train(small.new_run(**each)) for each in settings]
    runs = [small.new_run(**each) for each in settings]
    engines = [EngineThread(run, claim(run)) for run in runs]
    wait_until(lambda: load(alone[0].path) and not any(engine.alive for engine in engines))
    for run, expected in zip(runs, alone, strict=True):
        small.assert_same(run, expected)

from types import SimpleNamespace

import pynvml

from tx_tui.engine.experiments.sweeps import cards, scheduler
from tx_tui.engine.experiments.sweeps.grid import plan_sweep
from tx_tui.engine.experiments.sweeps.launch import claim_sweep, create_sweep
from tx_tui.engine.runs.status import Status


def test_each_free_card_trains_one_run_at_a_time(monkeypatch):
    free, training, turns = ["A", "B"], {}, []

    class Worker:
        alive = True

        def __init__(self, card, log_path):
            self.card = card

        def train(self, run, lease):
            assert self.card not in training
            training[self.card] = run, lease

        def close(self):
            pass

    def end_all():
        turns.append({card: run.name for card, (run, _) in training.items()})
        free[:] = ["C"]  # ours are busy, and another job has ended
        while training:
            run, lease = training.popitem()[1]
            run.write_status(Status(state="failed" if run.name == "s-1" else "finished"))
            lease.release()

    for name, value in {"Worker": Worker, "free_cards": free.copy, "_CARD_SECONDS": 0}.items():
        monkeypatch.setattr(scheduler, name, value)
    sweep = create_sweep("s", plan_sweep("s", "copy", None, {}, {}, seeds=5))
    scheduler.Scheduler(sweep, claim_sweep(sweep)).run(end_all)
    assert turns[:2] == [{"A": "s-1", "B": "s-2"}, {"A": "s-3", "B": "s-4", "C": "s-5"}]
    assert not sweep.is_live()


def test_a_card_with_a_job_or_with_its_memory_taken_is_not_free(monkeypatch):
    used, jobs = [1, 1, 60, 2], [[], ["job"], [], []]
    driver = {
        "Count": lambda: 4,
        "HandleByIndex": int,
        "MemoryInfo": lambda card: SimpleNamespace(used=used[card], total=80),
        "ComputeRunningProcesses": jobs.__getitem__,
        "UUID": "GPU-{}".format,
    }
    for name, function in driver.items():
        monkeypatch.setattr(pynvml, f"nvmlDeviceGet{name}", function)
    monkeypatch.setattr(cards, "training_card", object)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert cards.free_cards() == ["GPU-0", "GPU-3"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2, 1")
    assert cards.free_cards() == ["2", "1"]

import pytest
import torch

from tests.engine import small
from tx_tui.engine.hosting.launch import EngineThread, claim

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device"),
]


@pytest.fixture(params=["copy", "cicero"])
def settings(request, tmp_path):
    data = {"data": small.write_text(tmp_path / "text.txt")} if request.param == "cicero" else {}
    return {"task": request.param, "width": 32} | data


@pytest.mark.parametrize("precision", ["fp32", "auto", "fp16"])
def test_the_engine_thread_trains_on_a_card_as_on_the_cpu(settings, precision):
    run = small.new_run(**settings, device="cuda", precision=precision)
    EngineThread(run, claim(run)).wait()
    assert run.status().state == "finished", run.status().cause
    expected = small.curve(small.train(small.new_run(**settings)), "val/loss")
    assert small.curve(run, "val/loss") == pytest.approx(expected, rel=0.1)


def test_a_checkpoint_moves_between_card_and_cpu(settings):
    run = small.train(small.new_run(**settings, device="cuda"))
    for steps, device in (60, "cpu"), (80, "cuda"):
        status = small.train(run, steps=steps, device=device).status()
        assert (status.state, status.step, status.device.partition(":")[0]) == (
            "finished",
            steps,
            device,
        )
    assert not [text for kind, text in small.marks(run) if kind == "note"]

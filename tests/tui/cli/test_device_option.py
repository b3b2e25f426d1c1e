import pytest

from tx_tui.engine.training import device


@pytest.mark.parametrize(
    ("command", "run", "text"),
    [("eval", "copier", []), ("translate", "copier", ["3 5"]), ("fill-mask", "fable", ["[MASK]"])],
)
def test_a_device_that_is_absent_or_unknown_is_refused(
    tx, trained, monkeypatch, command, run, text
):
    monkeypatch.setattr(device, "_count_cards", lambda: 0)
    monkeypatch.setattr(device, "gpu_problem", lambda: None)
    assert "no CUDA device" in tx(command, trained(run), *text, "--device", "CUDA").err
    assert "no device 'tpu'" in tx(command, trained(run), *text, "--device", "tpu").err

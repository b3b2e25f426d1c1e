"""The step benchmark compares like with like."""

import pytest

from benchmarks import contenders
from tests.engine import small
from tx_tui.engine.training.device import choose_hardware


@pytest.mark.parametrize("contender", [contenders.ours, contenders.plain, contenders.stock])
@pytest.mark.parametrize("name", ["copy", "cicero"])
def test_every_contender_trains_on_the_same_tokens(contender, name, tmp_path):
    data = small.write_text(tmp_path / "text.txt") if name == "cicero" else "copy"
    task = small.task_for(name, preset="textbook", data=data)
    steps = contender(task, choose_hardware("cpu", "fp32"))
    assert [next(steps), next(steps)] == [task.batch(step).tokens for step in (1, 2)]

"""The views with real engines behind them."""

import pytest

from tests.tui.widgets.playground.fakes import seeded
from tests.tui.widgets.playground.stage import visit
from tx_tui.engine.config.settings import build_config
from tx_tui.engine.hosting.launch import EngineThread, claim
from tx_tui.engine.runs.store.collection import create_run

SMALL = {"train.steps": 6, "train.validations": 2, "train.validation_size": 8, "device": "cpu"}
ODD = ("", "[MASK] [MASK] [/x] \x1b[1m ἀνάθημα 漢字 👩‍👩‍👧 e\u0301 CAESAR " * 3)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["copy", "cicero"])
async def test_every_view_answers_its_opening_example_and_survives_odd_input(task, tmp_path):
    changes = SMALL | {
        "train.batch_size": 4,
        "width": 16,
        "heads": 2,
        "layers": 2,
        "feed_forward": 32,
    }
    if task == "cicero":
        words = "si tu vales bene est ego quidem valeo et te valde amo".split()  # noqa: SIM905
        lines = (" ".join(seeded(line).choices(words, k=9)) for line in range(200))
        (tmp_path / "letters.txt").write_text("\n".join(lines))
        changes["data.source"] = str(tmp_path / "letters.txt")
    run = create_run(build_config(task, changes=changes))
    EngineThread(run, claim(run)).wait()

    async with visit(run) as visitor:
        visitor.playground.follow(run.status())
        assert sorted(visitor.playground.view.own.past) == [c.step for c in run.checkpoints()]
        visitor.playground.replay_step = 0
        for index, tab in enumerate(visitor.playground.tabs):
            if index:
                await visitor.show(index)
            for view in tab.views:
                await visitor.settle()
                assert view.own.answer is not None, view.own.note
                assert "step 0 · replay" in visitor.screen
                opening = view.pin
                for text in ODD if view.inputs else ():
                    await visitor.enter(text)
                    assert {line[-1] for line in visitor.screen.splitlines()} <= set("╮│╯")
                if view.inputs:
                    view.inputs.pins.append(opening)
                await visitor.press("o")

import asyncio

import numpy as np
import pytest
from textual.app import App, active_app

from tests import waiting
from tests.engine.logs.made_up import append, history_of, log, points, run_with
from tests.tui.palette import choose
from tests.tui.screen_text import shown
from tx_tui.engine.logs import tail
from tx_tui.engine.logs.finding.discover import open_histories
from tx_tui.engine.logs.history import History
from tx_tui.engine.runs.events import Metrics
from tx_tui.tui.app import TxTuiApp
from tx_tui.tui.screens.monitor import MonitorScreen
from tx_tui.tui.widgets.charts import live
from tx_tui.tui.widgets.charts.board import ChartBoard


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(live, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(live, "_DRAWING_SHARE", 1)
    monkeypatch.setattr(live, "_CELLS_PER_SECOND", 1e9)


class BoardApp(App):
    def __init__(self, *histories):
        super().__init__()
        self.board = ChartBoard(histories)
        self.updates = 0

    def compose(self):
        yield self.board

    def on_chart_board_updated(self):
        self.updates += 1


async def until(condition):
    await waiting.until(condition, lambda: shown(active_app.get()))


def steps(first, last):
    return (
        Metrics(n, n * 3, n * 1000, {"train/loss": 9 - n / 100, "train/lr": 1e-3})
        for n in range(first, last + 1)
    )


async def test_the_three_charts_grow_with_the_run_and_rest_with_it(monkeypatch):
    run = run_with()
    history = History.of_run(run)
    app = BoardApp(history)
    async with app.run_test(size=(38, 19)) as pilot:
        await until(lambda: "nothing logged yet" in shown(app))
        assert all(title in shown(app) for title in ("Loss", "Learning rate", "Tokens/s"))
        before = app.updates
        log(run, *steps(1, 100), Metrics(100, 300, 10**5, {"val/loss": 8.25}))
        await until(lambda: "train 8  ● val 8.25" in shown(app) and app.updates > before)
        await pilot.pause()

        polls, frames = [], []
        monkeypatch.setattr(history, "poll", lambda: polls.append(1))
        monkeypatch.setattr(app.board, "show", frames.append)
        await until(lambda: len(polls) > 3)
        assert not frames


async def test_a_long_log_loads_in_slices(monkeypatch):
    monkeypatch.setattr(tail, "CHUNK_BYTES", 2000)
    history = History.of_run(run_with(*steps(1, 500)))
    seen = set()

    def loaded():  # runs only while the board leaves the event loop free
        seen.add(history.last_step)
        return history.caught_up

    app = BoardApp(history)
    watching = asyncio.create_task(waiting.until(loaded))
    async with app.run_test():
        await watching
        await until(lambda: "train 4 " in shown(app) and "loading" not in shown(app))
    assert seen - {0, 500}


async def test_axes_log_scale_replay_and_resizing():
    app = BoardApp(History.of_run(run_with(*steps(1, 100))))
    async with app.run_test() as pilot:
        await choose(pilot, "X axis")
        assert "╰tokens" in shown(app) and "100k" in shown(app)
        await choose(pilot, "X axis")
        await pilot.press("y")
        assert "╰time" in shown(app) and "5m" in shown(app) and "log└" in shown(app)
        app.board.replay_step = 50
        await until(lambda: "replay: step 50" in shown(app) and "train 8.5" in shown(app))
        for size in ((3, 2), (200, 60), (20, 8)):
            await pilot.resize_terminal(*size)
        await until(lambda: shown(app).endswith("╯"))


async def test_a_replay_shows_no_value_from_a_later_step():
    validations = [Metrics(n, n, n, {"val/loss": loss}) for n, loss in [(10, 7.5), (100, 6.5)]]
    app = BoardApp(History.of_run(run_with(*validations)))
    async with app.run_test():
        for step, loss in [(99, 7.5), (100, 6.5)]:
            app.board.replay_step = step
            await until(lambda step=step: f"replay: step {step}" in shown(app))
            assert f"val {loss}" in shown(app)


async def test_the_cursor_finds_a_spike_among_100_000_points_and_reads_it_exactly():
    values = np.random.default_rng(0).normal(3, 0.01, 100_000)
    values[96_543 - 1] = 7.123456789
    app = BoardApp(history_of(points("loss", values)))
    async with app.run_test() as pilot:
        seen = []
        for _ in range(5):
            await pilot.press("left")
            seen.append(shown(app))
        assert any("7.123456789" in text and "step 96,543" in text for text in seen)
        at = int(app.board.view.cursor)
        await pilot.press("shift+right")
        assert f"step {at + 1:,}" in shown(app) and str(values[at]) in shown(app)
        await pilot.click(offset=(42, 5))
        assert app.board.view.cursor == pytest.approx(50_000, abs=2000)
        await pilot.press("escape")
        assert app.board.view.cursor is None


async def test_zoom_and_pan_stay_inside_the_run():
    app = BoardApp(history_of(points("loss", np.linspace(9, 1, 800))))
    async with app.run_test() as pilot:
        for keys, window in [
            ("+ +", (600, 800)),
            ("right", (600, 800)),
            ("left left", (500, 700)),
            ("-", (400, 800)),
            ("-", None),
            ("+ escape", None),
        ]:
            for key in keys.split():
                pans = key in ("left", "right")
                await (choose(pilot, f"Pan the charts {key}") if pans else pilot.press(key))
            assert app.board.view.zoom == window


async def test_any_metric_can_be_charted():
    names = ["loss", "acc[/x]", *(f"layer{n}/norm" for n in range(6))]
    app = BoardApp(history_of(*(points(name, [1, 2]) for name in names)))
    async with app.run_test() as pilot:
        await pilot.press("/", *"ACC", "enter")
        await until(lambda: shown(app).startswith("╭ acc[/x] 2 "))
        await pilot.press("/", *"norm", "enter")
        await until(lambda: "layer3/norm" in shown(app) and "page 1/2" in shown(app))
        await pilot.press("pagedown")
        assert "layer5/norm" in shown(app)
        await pilot.press("/", *"yy", "enter")
        assert "No metric has that name" in shown(app)
        await pilot.press("escape", "escape")
        assert shown(app).startswith("╭ Loss") and not app.board.view.log


async def test_the_monitor_follows_another_tools_log_and_warns(tmp_path):
    path = tmp_path / "[b]log.csv"
    path.write_text("step,loss\n1,2.5\n2,2.25\n")
    app = TxTuiApp(histories=open_histories([str(path)]), ascii_only=True)
    async with app.run_test() as pilot:
        await until(lambda: "loss 2.25" in shown(app) and "[b]log.csv" in shown(app))
        append(path, b"3,nan\n")
        await until(lambda: all(word in shown(app) for word in ("Diverged", "X NaN", "growing")))
        await pilot.press("q")
    assert app.return_code == 0


async def test_overlaid_runs_with_the_settings_that_differ():
    run_with(*steps(1, 100), name="slow", lr=0.001)
    run_with(*steps(1, 50), name="fast", lr=0.02)
    app = TxTuiApp(histories=[history_of(points("loss", [1]))])
    async with app.run_test() as pilot:
        await pilot.pause()
        below = app.screen
        await app.push_screen(MonitorScreen(open_histories(["slow", "fast"])))
        await until(lambda: "b fast train 8.5" in shown(app) and "8.500" in shown(app))
        rows = [line.strip("│ ").split()[:4] for line in shown(app).splitlines()]
        assert rows.index(["a", "slow", "8.000", "0.001"]) < rows.index(
            ["b", "fast", "8.500", "0.02"]
        )
        assert "seed" not in shown(app)
        await pilot.press("tab", "down", "x")
        await until(lambda: "- fast" in shown(app) and "b fast train" not in shown(app))
        await pilot.press("escape")
        assert app.screen is below


@pytest.mark.parametrize(("count", "beside"), [(2, False), (12, True)])
async def test_only_a_long_table_takes_width_from_the_charts(count, beside):
    app = TxTuiApp(histories=open_histories([run_with().name for _ in range(count)]))
    async with app.run_test(size=(160, 48)):
        await until(lambda: "Runs" in shown(app) and "Loss" in shown(app))
        await until(lambda: (app.screen.board.size.width < 160) == beside)


async def test_a_second_training_loss_is_not_drawn_as_a_validation():
    app = BoardApp(history_of(points("loss_step", [3, 2, 1]), points("loss_epoch", [2.5])))
    async with app.run_test():
        await until(lambda: "─ loss_step 1  ◆ loss_epoch 2.5" in shown(app))
        assert "●" not in shown(app)

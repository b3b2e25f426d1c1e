from tests import waiting
from tests.tui.driving import using
from tests.tui.screen_text import shown
from tx_tui.engine.logs.finding.discover import LogFinder
from tx_tui.tui.app import TxTuiApp
from tx_tui.tui.screens import monitor
from tx_tui.tui.widgets.charts import live


async def test_an_empty_folder_waits_and_logs_join_it(tmp_path, monkeypatch):
    monkeypatch.setattr(monitor, "LOOK_SECONDS", 0.02)
    monkeypatch.setattr(live, "POLL_SECONDS", 0.02)
    (folder := tmp_path / "work").mkdir()
    app = TxTuiApp(finder=LogFinder([str(folder)], wait=True))

    async def shows(*texts):
        await waiting.until(lambda: all(text in shown(app) for text in texts), lambda: shown(app))

    async with app.run_test() as pilot:
        await shows("Waiting for a log")
        (folder / "a.csv").write_text("epoch,loss\n0.1,2.5\n0.2,2.25\n")
        await shows("a.csv · epoch 0.2", "loss 2.25", "0.14")
        await pilot.press("left")
        (folder / "b.csv").write_text("epoch,loss\n0.1,3\n")
        await shows("2 runs", "b b.csv", "tab focus")
        assert app.screen.board.view.cursor == 0.2


async def test_the_command_line_and_a_key_say_what_ranks_the_runs(tmp_path):
    for name, value in ("low", 1), ("high", 2):
        (tmp_path / f"{name}.csv").write_text(f"step,val_odd\n1,{value}\n2,{value}.5\n")
    finder = LogFinder([str(tmp_path / "low.csv"), str(tmp_path / "high.csv")])
    async with using(histories=finder.histories, finder=finder, rank="max:odd") as user:
        await user.sees("highest first", "2.500 @2")
        assert user.text.index("2.500 @2") < user.text.index("1.500 @2")
        await user.press("tab", "b", *"min", "enter")
        await user.sees("lowest first", "1.000 @1")
        assert user.text.index("1.000 @1") < user.text.index("2.000 @1")

from tests import waiting
from tests.tui.screen_text import shown
from tx_tui.engine.logs.discover import LogFinder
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

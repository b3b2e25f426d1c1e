from tests.tui.driving import untrained_run, using
from tx_tui.engine.config.settings import build_config
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.runs.store.collection import list_runs
from tx_tui.tui.screens.monitor import MonitorScreen


def names():
    return {run.name for run in list_runs()}


async def test_runs_are_listed_and_filtered():
    untrained_run("latin", "cicero", state="finished", best_scores={"val/top1": 0.251})
    untrained_run("german", "translate", best_scores={"val/bleu": 36.42})
    async with using() as user:
        await user.sees("latin", "german")
        rows = [" ".join(line.strip("│ ").split()) for line in user.lines]
        assert any(
            row.startswith("latin ✓ finished mlm top-1 25.1% step 10 just now") for row in rows
        )
        assert any(
            row.startswith("german ■ stopped translate BLEU 36.4 step 10 just now") for row in rows
        )

        await user.press("slash", *"x FIN")
        await user.sees("Runs 0 of 2")
        await user.press("home", "delete", "enter")
        await user.sees("Runs 1 of 2", "latin")
        assert "german" not in user.text
        await user.press("escape")
        await user.sees("german")
    assert names() == {"latin", "german"}


async def test_runs_come_first_and_get_the_room():
    for number in range(15):
        untrained_run(f"run-{number:02}")
    async with using() as user:
        await user.sees(*(f"run-{number:02}" for number in range(15)), "tab start something")
        await user.sees("Learn", "Study a text", "Restore, Scan, Find", "Watch your own training")
        assert "Runs 15" in user.lines[1]
        await user.press("end", "down")
        await user.sees("Runs 15", "Put German numbers into English", "enter start", "tab runs")
        await user.press("up")
        await user.sees("enter open", "run-07", "run-14")


async def test_rename_refuses_a_bad_name_and_delete_asks_first():
    untrained_run("old")
    async with using() as user:
        await user.sees("old")
        await user.command("Rename the run")
        await user.sees("A new name")
        await user.fill("../[/x]")
        await user.press("enter")
        await user.sees("'../[/x]' can't name a run")
        await user.fill("new")
        await user.press("enter")
        await user.sees("│ new ")
        assert names() == {"new"}

        await user.press("delete")
        await user.sees("Delete new")
        await user.press("enter")
        await user.no_longer_sees("Delete new")
        assert names() == {"new"}
        await user.press("delete", "y")
        await user.no_longer_sees("Runs")
        await user.sees("enter start")
    assert names() == set()


async def test_a_live_run_is_neither_renamed_nor_deleted():
    run = untrained_run("busy", state="training")
    Lease.claim(run.lock_dir)
    async with using() as user:
        await user.sees("● training", "10%")
        await user.press("delete", "y")
        await user.command("Rename the run")
        await user.until(lambda: user.text.count("'busy' is live") == 2)
    assert names() == {"busy"}


async def test_a_damaged_run_says_so_and_can_be_deleted():
    run = untrained_run("broken")
    (run.path / "config.json").write_text("{")
    run.path.rename(run.path.with_name("[bold]\x1b[31mbroken"))
    async with using() as user:
        await user.sees("[bold][31mbroken", "unreadable")
        await user.press("enter", "s", "r")
        await user.until(lambda: len(user.app.screen.query("Toast")) == 3)
        assert all("damaged" in str(toast.render()) for toast in user.app.screen.query("Toast"))
        assert "\x1b" not in user.text
        await user.press("delete", "y")
        await user.until(lambda: not names())


async def test_starting_again_fills_in_the_settings_that_were_changed():
    config = build_config("translate", "best", {"data": "numbers", "lr": 0.002, "layers": 3})
    untrained_run("tuned", config=config)
    async with using() as user:
        await user.sees("tuned")
        await user.press("s")
        await user.sees("Settings: Numbers", "‹best›", "Peak rate 0.002", "More model.layers=3")
        assert user.app.screen.form.draft.config() == config


async def test_marked_runs_are_overlaid():
    untrained_run("slow", config=build_config("copy", changes={"lr": 0.0001}))
    untrained_run("fast", config=build_config("copy", changes={"lr": 0.02}))
    async with using(size=(120, 36)) as user:
        await user.sees("slow", "fast")
        await user.press("space", "space", "enter")
        await user.sees(" lr ", "0.0001", "0.02")
        assert isinstance(user.app.screen, MonitorScreen)
        await user.press("escape")
        await user.sees("Runs 2")

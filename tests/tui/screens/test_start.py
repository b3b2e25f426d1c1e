import pytest

from tests.tui.driving import TINY, untrained_run, using
from tx_tui.engine.config import estimate
from tx_tui.engine.config.presets import PRESETS
from tx_tui.engine.machine import gpus
from tx_tui.engine.runs.collection import list_runs
from tx_tui.tui.shell import key_order
from tx_tui.tui.widgets.start.lessons import LESSONS
from tx_tui.tui.widgets.start.settings_form import SettingsForm

PAIRS = [(f"der hund {n} läuft", f"the dog {n} runs") for n in range(40)]


@pytest.fixture
def data(tmp_path, monkeypatch):
    folder = tmp_path / "my [bold] data"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


async def test_every_lesson_shows_what_it_teaches_its_data_and_its_time(monkeypatch):
    monkeypatch.setattr(estimate, "estimate_seconds", lambda config: config.train.steps / 10)
    monkeypatch.setattr(gpus, "training_card", lambda device: None)
    async with using() as user:
        await user.sees("generated   about 20 s", "200 steps · about 20 s")
        assert user.text.count("about ") == 6
        for lesson in LESSONS:
            assert any(lesson.title in line and lesson.teaches in line for line in user.lines)
        assert user.text.count("generated") == 2
        assert user.text.count(" MB ") == 3
        assert "…" not in user.text
        assert "CPU" not in user.text
        assert user.lines[-1].startswith(" enter start")
        assert user.lines[-1].rstrip().endswith("? help  q quit")

        await user.press("left")
        await user.sees("‹textbook›", "2 layers of width 512 · 400 steps", "generated   about 40 s")
        await user.pilot.resize_terminal(160, 48)
        await user.sees("All settings", "model.feed_forward", "picture captions")


async def test_a_gpu_brings_the_large_preset_and_its_own_times(monkeypatch):
    monkeypatch.setattr(estimate, "estimate_seconds", lambda config: 30)
    card = gpus.Card("H100", 90, 580)
    monkeypatch.setattr(gpus, "training_card", lambda device: None if device == "cpu" else card)
    async with using() as user:
        await user.sees("times are a guess for your GPU", "about 30 s on the GPU", " large ")
        await user.pilot.press("right", "right")
        await user.sees("‹large›", PRESETS["large"])
        await user.pilot.press("right")
        await user.sees("‹textbook›", PRESETS["textbook"])
        user.app.screen.query_one(SettingsForm).set_field("device", "cpu")
        await user.sees("steps · about 30 s on the CPU")


async def test_a_wrong_setting_is_named_in_place_and_starts_nothing():
    async with using() as user:
        await user.sees("✓")
        theme = user.app.theme
        await user.press("tab", "down", "down", *"qt?[/x]")
        await user.sees("train.steps can't be 'qt?[/x]'")
        assert user.app.theme == theme
        await user.press("enter")
        await user.app.workers.wait_for_complete()
        assert list_runs() == []

        await user.fill("25")
        await user.sees("✓", "25 steps")
        await user.press("tab", "5")
        await user.sees("Both steps and minutes are given")


async def test_any_setting_can_be_picked_from_the_list():
    async with using() as user:
        await user.sees("✓")
        await user.press("a")
        await user.sees("All settings")
        user.app.screen.all_settings.choose("model.layers")
        await user.press("enter")
        await user.sees("More model.layers=1")
        await user.press("backspace", "5")
        await user.sees("5 layers of width 64")


async def test_parallel_files_are_picked_previewed_and_trained_on(data):
    for side, name in enumerate(["[red]satz.de", "[red]satz.en"]):
        (data / name).write_text("".join(f"{pair[side]}\n" for pair in PAIRS))
    async with using() as user:
        await user.sees("✓")
        await user.press("up", "up", "up")
        await user.sees("Settings: Your pairs")
        user.app.screen.query_one(SettingsForm).set_field("more", f"{TINY} steps=2")
        await user.press("enter")
        await user.sees("[red]satz.de", "[red]satz.en")
        await user.press(*"satz", "tab", "down", "enter")
        await user.sees("Preview", "läuft → the dog", "Vocabulary", "enter train")
        assert list_runs() == []

        await user.press("enter")
        await user.sees("translate-1", "finished")
    (run,) = list_runs()
    assert run.config().data.source == f"{data}/[red]satz.de,{data}/[red]satz.en"


async def test_the_preview_names_a_wrong_encoding_and_the_field_mends_it(data):
    rows = "".join(f"{source};{target}\n" for source, target in [("de", "en"), *PAIRS])
    (data / "pairs.csv").write_text(rows, encoding="cp1252")
    async with using() as user:
        await user.sees("✓")
        await user.press("f")
        await user.sees("pairs.csv")
        await user.press(*"csv", "enter")
        await user.sees("✗", "--encoding")
        assert "enter train" not in user.text

        await user.press("escape")
        await user.sees("Settings: Your pairs")
        user.app.screen.query_one(SettingsForm).set_field("data.encoding", "cp1252")
        await user.press("enter")
        await user.sees("läuft → the dog")


async def test_the_picker_walks_folders_and_survives_a_wrong_path(data):
    (data / "inner").mkdir()
    (data / "inner" / "pliny.txt").write_text("salve")
    (data / ".hidden").touch()
    async with using() as user:
        await user.press("up", "up", "enter")
        await user.sees("inner/")
        assert ".hidden" not in user.text
        await user.press(*"inn", "enter")
        await user.sees("pliny.txt", "5 bytes")
        await user.fill("/no/such\0/folder/")
        await user.sees("There is no such folder")
        await user.press("enter", "tab", "escape")
        await user.sees("Settings: Your text")


async def test_the_theme_is_kept_for_the_next_start():
    async with using() as user:
        assert user.app.current_theme.dark
        await user.press("t")
    async with using() as user:
        assert not user.app.current_theme.dark


async def test_without_colour_the_cursors_still_show(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")

    def marked(how):
        segments = (segment for strip in user.strips for segment in strip)
        return "".join(text for text, style, _ in segments if style and getattr(style, how))

    async with using() as user:
        await user.press("down")
        await user.until(lambda: marked("underline").startswith("Numbers"))
        await user.press("ctrl+p")
        await user.until(lambda: "Go to the next panel" in marked("underline"))
        await user.press("escape", "tab", "tab", *"xyz", "left")
        await user.until(lambda: marked("reverse") == "z")


async def test_a_burst_of_keys_takes_effect_in_order():
    async with using() as user:
        await user.sees("✓")
        for key in ["tab", "down", "down", "q", "backspace", "7", "t", "home", "1", "end"]:
            user.app.simulate_key(key)
        await user.sees("Steps 17t")


async def test_keys_after_enter_has_closed_a_dialog_wait_for_no_timeout(monkeypatch):
    monkeypatch.setattr(key_order, "_TIMEOUT_SECONDS", 1000)
    untrained_run("kept")
    async with using() as user:
        await user.sees("✓", "kept")
        for key in ["b", "x", "enter", "escape", "tab", "down", "down", "1", "7"]:
            user.app.simulate_key(key)
        await user.sees("Steps 17", "kept")

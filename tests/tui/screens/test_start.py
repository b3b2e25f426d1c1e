import re
import subprocess
import sys

import pytest

from tests.engine import small
from tests.tui.driving import TINY, untrained_run, using
from tx_tui.engine.config import estimate
from tx_tui.engine.config.presets import PRESETS
from tx_tui.engine.config.settings import build_config
from tx_tui.engine.machine import gpus
from tx_tui.engine.runs.store.collection import list_runs
from tx_tui.tui.shell import key_order
from tx_tui.tui.shell.host import Host
from tx_tui.tui.widgets.start.lessons import LESSONS
from tx_tui.tui.widgets.start.settings_form import SettingsForm

PAIRS = [(f"der hund {n} läuft", f"the dog {n} runs") for n in range(40)]


@pytest.fixture
def data(tmp_path, monkeypatch):
    folder = tmp_path / "my [bold] data"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def started(monkeypatch):
    """The runs that would have been trained."""
    runs = []
    monkeypatch.setattr(Host, "start", lambda _, run, lease: (runs.append(run), lease.release()))
    return runs


async def test_a_newcomer_sees_three_doors_a_few_lessons_and_no_settings(monkeypatch):
    monkeypatch.setattr(estimate, "estimate_seconds", lambda config: config.train.steps / 20)
    monkeypatch.setattr(gpus, "training_card", lambda device: None)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *names: None)
    async with using() as user:
        await user.sees("about 35 s", "13 MB to get", "Enter trains it")
        await user.sees("Learn", "Study a text", "Restore", "Scan", "Find", "Watch your own")
        assert user.text.count("about ") == 4
        assert not re.search("(?i)seed|device|rate|preset|runs|…", user.text)
        assert user.lines[-1].startswith(" enter start")

        await user.choose("Chat")
        await user.sees("272 MB to get", "Enter fetches HuggingFaceTB/")
        for lesson in LESSONS:
            assert any(lesson.title in line and lesson.teaches in line for line in user.lines)
        await user.choose("Tags")
        await user.sees("Train Cicero first")

        await user.choose("Copy")
        await user.press("s", "left")
        await user.sees("‹textbook›", "2 layers of width 512 · 400 steps · about 20 s", "Seed")
        await user.press("escape")
        await user.sees("Study a text")
        await user.press("s")
        await user.sees("‹textbook›")


def test_the_first_paint_needs_no_torch_numpy_or_form():
    code = "import sys, tx_tui.tui.app, tx_tui.tui.screens.start; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not modules & {"torch", "numpy", "huggingface_hub", "tx_tui.tui.screens.new_run"}


async def test_one_key_trains_the_first_lesson(started):
    async with using() as user:
        await user.press("enter")
        await user.sees("translate-1")
    assert [run.config() for run in started] == [
        build_config("translate", None, {"data": "numbers"})
    ]


async def test_without_a_bert_studying_offers_to_train_one(started):
    untrained_run("no-checkpoint", "cicero")
    async with using() as user:
        await user.choose("Scan")
        await user.sees("Scan needs a BERT")
        await user.press("enter")
        await user.sees("Train on Cicero", "Train on your own text")
        await user.press("enter")
        await user.sees("cicero-1")
        assert user.app.screen.opening_view == "Scan"
    assert [run.config() for run in started] == [build_config("cicero")]


async def test_with_a_bert_studying_opens_restore(tmp_path):
    text = small.write_text(tmp_path / "mine.txt", 100)
    bert = small.train(small.new_run("cicero", data=text, steps=2, validations=1))
    untrained_run("newer", state="finished")
    async with using() as user:
        await user.choose("Restore")
        await user.sees(f"Enter opens Restore with your BERT, {bert.name}.")
        await user.press("enter")
        await user.sees("Words that fit a gap")
        assert (user.app.screen.run, user.app.focused.TITLE) == (bert, "Restore")


async def test_a_script_is_run_and_a_log_is_opened(data):
    (data / "metrics.csv").write_text("step,wobble\n1,3\n2,2\n")
    async with using() as user:
        await user.choose("Open a log")
        await user.press("enter")
        await user.sees("metrics.csv")
        await user.press(*"csv", "enter")
        await user.sees("wobble")
        await user.press("escape")
        await user.sees("Study a text")
        await user.press("up", "enter")
        await user.sees("Which command")
        for wrong, cause in ("echo 'a", "nothing closes"), ("pyhton a.py", "is no program"):
            await user.fill(wrong)
            await user.press("enter")
            await user.sees(cause)
        assert list_runs() == []
        await user.fill("echo 'step 1 loss 2.5'")
        await user.press("enter")
        await user.sees("echo-1", "finished")
    assert list(list_runs()[0].script().command) == ["echo", "step 1 loss 2.5"]


async def test_a_gpu_brings_the_large_preset_and_its_own_times(monkeypatch):
    monkeypatch.setattr(estimate, "estimate_seconds", lambda config: 30)
    card = gpus.Card("H100", 90, 580)
    monkeypatch.setattr(gpus, "training_card", lambda device: None if device == "cpu" else card)
    async with using() as user:
        await user.sees("times are a guess for your GPU")
        await user.press("s")
        await user.sees("about 30 s on the GPU", " large ")
        await user.pilot.press("right", "right")
        await user.sees("‹large›", PRESETS["large"])
        await user.pilot.press("right")
        await user.sees("‹textbook›", PRESETS["textbook"])
        user.app.screen.query_one(SettingsForm).set_field("device", "cpu")
        await user.sees("steps · about 30 s on the CPU")


async def test_a_wrong_setting_is_named_in_place_and_starts_nothing():
    async with using() as user:
        await user.press("s")
        await user.sees("✓")
        theme = user.app.theme
        await user.press(*["down"] * 3, *"qt?[/x]")
        await user.sees("train.steps can't be 'qt?[/x]'")
        assert user.app.theme == theme
        await user.press("enter")
        await user.app.workers.wait_for_complete()
        assert list_runs() == []

        await user.fill("25")
        await user.sees("✓", "25 steps")
        await user.press("tab", "5")
        await user.sees("Both steps and minutes are given")


async def test_any_setting_can_be_picked_from_the_list(monkeypatch):
    async with using() as user:
        await user.press("s")
        await user.sees("✓", "All settings")
        await user.press("shift+tab")
        user.app.screen.all_settings.choose("model.layers")
        # On a slow terminal, the next key comes before the next refresh.
        monkeypatch.setattr(user.app.screen, "_invoke_later", lambda *_: None)
        await user.press("enter")
        await user.sees("More model.layers=2")
        await user.press("backspace", "5")
        await user.sees("5 layers of width 64")


async def test_parallel_files_are_picked_previewed_and_trained_on(data):
    for side, name in enumerate(["[red]satz.de", "[red]satz.en"]):
        (data / name).write_text("".join(f"{pair[side]}\n" for pair in PAIRS))
    async with using() as user:
        await user.choose("Your data")
        await user.press("enter")
        await user.sees("[red]satz.de", "[red]satz.en")
        await user.press(*"satz", "tab", "down", "enter")
        await user.sees("This looks like sentence pairs", "✓ Translator", "✓ GPT")
        await user.press("enter")
        await user.sees("Preview", "esc settings")
        await user.press("escape")
        await user.no_longer_sees("Preview")
        user.app.screen.query_one(SettingsForm).set_field("more", f"{TINY} steps=2")
        await user.press("enter")
        await user.sees("Preview", "läuft → the dog", "Vocabulary", "enter train")
        assert list_runs() == []

        await user.press("enter")
        await user.sees("translate-1", "finished")
        await user.press("escape")
        await user.sees("Runs 1", "enter open")
    (run,) = list_runs()
    assert run.config().data.source == f"{data}/[red]satz.de,{data}/[red]satz.en"


async def test_the_preview_names_a_wrong_encoding_and_the_field_mends_it(data):
    rows = "".join(f"{source};{target}\n" for source, target in [("de", "en"), *PAIRS])
    (data / "pairs.csv").write_text(rows, encoding="cp1252")
    async with using() as user:
        await user.choose("Your data")
        await user.press("enter")
        await user.sees("pairs.csv")
        await user.press(*"csv", "enter")
        await user.sees("No model can read this yet", "✗ Translator", "--encoding")
        await user.press("enter")
        await user.sees("Preview", "--encoding")
        assert "enter train" not in user.text

        await user.press("escape")
        await user.sees("Settings: Translator")
        user.app.screen.query_one(SettingsForm).set_field("data.encoding", "cp1252")
        await user.press("enter")
        await user.sees("läuft → the dog")


async def test_the_picker_walks_folders_and_survives_a_wrong_path(data):
    (data / "inner").mkdir()
    (data / "inner" / "pliny.txt").write_text("salve")
    (data / ".hidden").touch()
    async with using() as user:
        await user.choose("Your data")
        await user.press("enter")
        await user.sees("inner/")
        assert ".hidden" not in user.text
        await user.press(*"inn", "enter")
        await user.sees("pliny.txt", "5 bytes")
        await user.fill("/no/such\0/folder/")
        await user.sees("There is no such folder")
        await user.press("enter", "tab")
        await user.fill(f"{data}/hub:some/name")
        await user.sees("download")
        assert user.app.screen._rows.chosen == "hub:some/name"


async def test_another_task_than_the_suggested_one_can_be_chosen(data):
    small.write_text(data / "mine.txt", 100)
    async with using() as user:
        await user.choose("Your data")
        await user.press("enter", *"mine", "enter")
        await user.sees("This looks like running text", "✓ BERT", "✗ Classifier")
        await user.press("down", "enter")
        await user.sees("Preview", "enter train")
        await user.press("escape")
        await user.sees("Settings: GPT")


async def test_the_theme_is_kept_for_the_next_start():
    async with using() as user:
        assert user.app.current_theme.dark
        await user.command("Theme")
    async with using() as user:
        assert not user.app.current_theme.dark


async def test_without_colour_the_cursors_still_show(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")

    def marked(how):
        """In the top lines, as a scrollbar below them is drawn in reverse."""
        segments = (segment for strip in user.strips[:9] for segment in strip)
        return "".join(text for text, style, _ in segments if style and getattr(style, how))

    async with using() as user:
        await user.press("down")
        await user.until(lambda: marked("underline").lstrip().startswith("Shakespeare"))
        await user.press("ctrl+p")
        await user.until(lambda: "Change the lesson's settings" in marked("underline"))
        await user.press("escape", "s", "tab", *"xyz", "left")
        await user.until(lambda: marked("reverse") == "z")


async def test_the_cursor_stays_where_it_was_moved_just_as_the_list_is_redrawn():
    async with using() as user:
        await user.sees("Numbers")
        doors = user.app.screen.doors
        doors.action_cursor_down()
        doors.fit_into(0, may_fold=False)
        assert doors.chosen == doors.lesson.title == "Shakespeare"


async def test_a_burst_of_keys_takes_effect_in_order():
    async with using() as user:
        await user.press("s")
        await user.sees("✓")
        for key in ["down", "down", "down", "q", "backspace", "7", "t", "home", "1", "end"]:
            user.app.simulate_key(key)
        await user.sees("Steps 17t")


async def test_keys_after_enter_has_closed_a_dialog_wait_for_no_timeout(monkeypatch):
    monkeypatch.setattr(key_order, "_TIMEOUT_SECONDS", 1000)
    untrained_run("kept")
    async with using() as user:
        await user.sees("kept")
        for key in ["delete", "enter", "slash", "k", "e"]:
            user.app.simulate_key(key)
        await user.sees("│ ke ", "Runs 1 of 1")

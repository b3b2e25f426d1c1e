"""The parts of the app's screens that need no screen."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.segment import Segment

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.presets import PRESETS
from tx_tui.engine.config.settings import build_config
from tx_tui.tui.screens.dashboards.controls import rate_factor
from tx_tui.tui.shell.ascii import AsciiFilter
from tx_tui.tui.shell.phrases import bar, clock, joined, plain, rough_time
from tx_tui.tui.widgets.start.draft import RunDraft, draft_like
from tx_tui.tui.widgets.start.lessons import LESSONS, lesson_of

CHANGES = st.fixed_dictionaries(
    {},
    optional={
        "steps": st.integers(1, 10**6),
        "lr": st.floats(1e-9, 10),
        "seed": st.integers(0, 99),
        "dropout": st.floats(0, 0.9),
        "max_epochs": st.integers(0, 50),
        "lowercase": st.booleans(),
        "optimizer": st.sampled_from(["muon", "adamw"]),
    },
)
ASCII = AsciiFilter()


@given(
    st.sampled_from([each for each in LESSONS if each.featured]),
    st.sampled_from(list(PRESETS)),
    CHANGES,
)
def test_the_fields_for_a_run_give_its_settings_again(lesson, preset, changes):
    source = {"data": lesson.source} if lesson.source else {}
    config = build_config(lesson.task, preset, changes | source)
    assert lesson_of(config) == lesson
    assert draft_like(config, lesson).config() == config


@pytest.mark.parametrize("start", [0, 0.3, 0.55])
def test_the_fields_for_a_run_keep_its_masking(start):
    config = build_config("cicero", changes={"mask_rate": 0.2, "mask_start": start, "width": 128})
    assert draft_like(config, lesson_of(config)).config() == config


@pytest.mark.parametrize("task", ["copy", "translate", "cicero"])
def test_the_fields_for_a_run_on_own_data_give_its_settings_again(tmp_path, task):
    (path := tmp_path / "my 'data'.csv").write_text("a,b\n")
    columns = "the text" if task == "cicero" else "the source,the target"
    config = build_config(task, changes={"data": str(path), "columns": columns})
    assert draft_like(config, lesson_of(config)).config() == config


def test_an_open_quote_is_a_message():
    with pytest.raises(UserError, match="quote"):
        RunDraft(LESSONS[0], typed={"more": "columns='a"}).config()


@pytest.mark.parametrize(
    ("typed", "factor"), [("x0.5", 0.5), ("X2", 2), ("×.1", 0.1), ("* 3", 3), ("1e-3", 0.25)]
)
def test_a_rate_or_a_factor_is_read(typed, factor):
    assert rate_factor(typed, rate=4e-3) == pytest.approx(factor)


@pytest.mark.parametrize("typed", ["", "x", "0", "x0", "-1", "nan", "xinf", "1e300", "half"])
def test_an_impossible_rate_is_refused(typed):
    with pytest.raises(UserError, match="above 0"):
        rate_factor(typed, rate=4e-3)


def test_ascii_replaces_every_box_block_and_braille_glyph_and_keeps_letters():
    glyphs = "".join(map(chr, [*range(0x2190, 0x2C00)])) + "·…‹›"
    (drawn, letters) = ASCII.apply([Segment(glyphs), Segment("ἀνάθημα läuft 東")], None)
    assert drawn.text.isascii()
    assert len(drawn.text) == sum(map(cell_len, glyphs))
    assert letters.text == "ἀνάθημα läuft 東"


@given(st.integers(0, 10**9), st.integers(0, 10**9), st.integers(0, 200))
def test_a_bar_keeps_its_width_and_is_full_only_at_the_end(done, total, width):
    drawn = bar(done, total, width).plain
    assert len(drawn) == width + 5
    assert drawn.endswith("100%") == (0 < total <= done)


def test_joined_text_knows_its_width():
    separator, parts = plain(" · "), [plain("東京"), plain("ab")]
    assert [part.cell_length for part in (separator, *parts)] == [3, 4, 2]
    assert joined(separator, parts).cell_length == 9


def test_times_read_as_people_say_them():
    assert [clock(seconds) for seconds in (0, 59.6, 3725)] == ["0:00", "1:00", "1:02:05"]
    said = [rough_time(seconds) for seconds in (1, 42, 57, 290, 7000, 400_000)]
    assert said == ["5 s", "45 s", "1 min", "5 min", "2 h", "5 days"]

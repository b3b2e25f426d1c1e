import json
import re

import pytest

from tests.conftest import SHARED
from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.fine_tuning import default_config
from tx_tui.engine.config.presets import PRESETS, TASKS, preset_config, task_info
from tx_tui.engine.tasks.tour import EXAMPLE, TourStop, read_tour

NOTEBOOK_CELLS = 76  # and an empty one at the end
SOURCES = (None, "numbers", "mine.txt")
PAGE = """# Smudges

Not a stop.

## One
> view: Guesses · input: a: b · only: data.source = cicero, latin

Two
lines.

## Two
> view: Charts · unless: data.word_ends = true

More.

## One
> view: Guesses · only: task = mlm and preset = quick

For other texts.
"""


def tours(task, which="tour"):
    configs = (default_config(task, preset, source) for preset in PRESETS for source in SOURCES)
    return [read_tour(getattr(task_info(task), which), config) for config in configs]


def cells_of(stop):
    for span in filter(None, stop.cells.split(", ")):
        first, _, last = span.partition("-")
        yield from range(int(first), int(last or first) + 1)


def test_a_page_gives_the_stops_that_suit_the_run(tmp_path):
    page = tmp_path / "tour.md"
    page.write_text(PAGE, "utf-8")
    one = TourStop("One", "Two lines.", "Guesses", input="a: b", only="data.source = cicero, latin")
    assert read_tour(page, preset_config("cicero")) == [one]
    (other,) = read_tour(page, preset_config("cicero", source="mine.txt"))
    assert other.text == "For other texts."
    assert len(read_tour(page, preset_config("cicero", "textbook", "mine.txt"))) == 1
    assert [stop.title for stop in read_tour(page, preset_config("gpt"))] == ["Two"]


@pytest.mark.parametrize(
    "fault", [("view:", "veiw:"), ("data.source", "data.sauce"), ("> view: Charts · ", ""), None]
)
def test_a_faulty_page_is_named(tmp_path, fault):
    page = tmp_path / "tour.md"
    if fault:
        page.write_text(PAGE.replace(*fault), "utf-8")
    with pytest.raises(UserError, match=r"tour\.md can't be read"):
        read_tour(page, preset_config("cicero"))


def test_no_cell_of_the_notebook_is_left_out_of_any_bert_run():
    for stops in tours("cicero", "teachers_tour"):
        covered = {cell for stop in stops for cell in cells_of(stop)}
        assert covered == set(range(1, NOTEBOOK_CELLS + 1))


def test_the_notebook_has_those_cells():
    notebook = SHARED / "reference" / "bert-notebook.ipynb"
    if not notebook.exists():
        pytest.skip("the course notebook is absent")
    cells = json.loads(notebook.read_text("utf-8"))["cells"]
    filled = [number for number, cell in enumerate(cells, 1) if cell["source"]]
    assert filled == list(range(1, NOTEBOOK_CELLS + 1))


@pytest.mark.parametrize("task", TASKS)
def test_a_first_tour_is_short_and_goes_from_doing_to_explaining(task):
    for stops in tours(task):
        text = " ".join(stop.text for stop in stops)
        assert len(stops) <= 12
        assert stops[0].input and "{edit}" in stops[1].text
        assert text.index("{edit}") < text.index("loss") < text.index("*transformer*")
        assert "nats" in text and not re.search(r"\bbits?\b", text)


def test_every_stop_is_for_some_run():
    written = {stop for task in TASKS for stop in read_tour(task_info(task).tour)}
    assert written == {stop for task in TASKS for stops in tours(task) for stop in stops}


def test_a_text_of_ones_own_gets_no_latin():
    stops = read_tour(task_info("cicero").tour, preset_config("cicero", source="mine.txt"))
    assert {stop.input for stop in stops} == {"", EXAMPLE}
    assert [stop for stop in stops if "Cicero" in stop.text] == []

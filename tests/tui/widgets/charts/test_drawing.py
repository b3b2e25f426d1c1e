import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from tests.engine.logs.made_up import history_of, points
from tx_tui.engine.runs.events import Mark, Reference
from tx_tui.tui.widgets.charts.pages import paginate
from tx_tui.tui.widgets.charts.render.chart import draw_chart
from tx_tui.tui.widgets.charts.render.panels import Panel, metric_panel, overview
from tx_tui.tui.widgets.charts.render.plot import Plot
from tx_tui.tui.widgets.charts.render.ticks import duration, exact, short
from tx_tui.tui.widgets.charts.render.trace import reduce
from tx_tui.tui.widgets.charts.render.view import ChartView, extent


def drawn(*histories, size=(60, 16), metric=None, **view):
    view, runs = ChartView(**view), dict(enumerate(histories))
    overlaid = len(runs) > 1
    panel = metric_panel(runs, metric, overlaid) if metric else overview(runs, overlaid)[0]
    window = view.zoom or extent((curve.series for curve in panel.curves), view.axis)
    rows = draw_chart(panel, view, window, *size, main=True).canvas.rows(view.ascii_only)
    return ["".join(text for text, _ in row) for row in rows]


def dotted_columns(line):
    return [x for x, character in enumerate(line) if "\u2801" <= character <= "\u28ff"]


def y_labels(lines):
    return {row: line[1 : line.index("┤")].strip() for row, line in enumerate(lines) if "┤" in line}


@given(
    st.lists(st.tuples(st.integers(1, 50), st.floats(-1e6, 1e6)), min_size=2, max_size=200),
    st.integers(2, 40),
)
def test_each_column_keeps_its_lowest_and_highest_value(moves, width):
    steps, values = np.cumsum([move for move, _ in moves]), np.array([v for _, v in moves])
    low, high = steps[0] - 0.123, steps[-1] + 0.456  # no step on a column's edge
    columns = {}
    for step, value in zip(steps, values, strict=True):
        columns.setdefault(round((step - low) / (high - low) * (width - 1)), []).append(value)
    trace = reduce(steps, values, (low, high), width, log=False)
    assert trace.columns.tolist() == list(columns)
    assert trace.lows.tolist() == [min(column) for column in columns.values()]
    assert trace.highs.tolist() == [max(column) for column in columns.values()]


def test_a_line_crosses_a_window_that_holds_no_point():
    trace = reduce(np.array([0, 100]), np.array([0.0, 50.0]), (20, 40), 10, log=False)
    assert (trace.columns.tolist(), trace.means.tolist()) == ([0, 9], [10, 20])


def test_smoothing_removes_noise_and_keeps_a_slope_to_its_ends():
    steps = np.arange(200)
    straight = 10 - steps / 40
    assert reduce(steps, straight, (0, 199), 200, False).smoothed(8) == pytest.approx(
        straight, 1e-4
    )
    noisy = straight + np.random.default_rng(0).normal(0, 0.3, 200)
    assert np.std(reduce(steps, noisy, (0, 199), 200, False).smoothed(8) - straight) < 0.1


@pytest.mark.parametrize("smoothing", ["off", "light", "strong"])
def test_one_spike_in_100_000_points_reaches_the_top_at_its_place(smoothing):
    values = np.ones(100_000)
    values[75_000] = 8
    lines = drawn(history_of(points("loss", values)), smoothing=smoothing)
    (row,) = (row for row, label in y_labels(lines).items() if label == "8")
    left = lines[row].index("┤") + 1
    assert dotted_columns(lines[row])[0] == pytest.approx(left + 0.75 * (59 - left), abs=1.5)


@given(st.floats(-1e5, 1e5), st.floats(1e-3, 1e9), st.integers(6, 50))
def test_y_labels_are_evenly_spaced_and_true(start, rise, height):
    history = history_of(points("loss", [start, start + rise]))
    labels = y_labels(drawn(history, size=(70, height)))
    prefixes = str.maketrans({"k": "e3", "M": "e6", "G": "e9"})
    values = [float(label.translate(prefixes)) for label in labels.values()]
    assert len(values) >= 2
    assert len({below - above for above, below in pairwise(labels)}) == 1
    assert np.diff(values) == pytest.approx(values[1] - values[0], rel=1e-2)
    assert start - rise <= values[-1] < values[0] <= start + 3 * rise


def test_a_log_scale_straightens_a_decay_and_labels_powers():
    lines = drawn(history_of(points("loss", 10.0 ** -np.arange(10))), log=True, size=(60, 22))
    assert {"1e-9", "1e-3", "0.1"} & set(y_labels(lines).values())
    middles = [np.mean(dotted_columns(line)) for line in lines if dotted_columns(line)]
    assert np.ptp(np.diff(middles[1:-1])) <= 1.5


def test_values_off_the_scale_are_marked_and_explained():
    history = history_of(points("loss", [3, math.nan, 2, math.inf, 1, -math.inf, 0, 1]))
    lines = drawn(history, log=True)
    assert lines[1].index("×") < lines[1].index("↑")
    assert lines[-3].count("↓") == 2
    assert "× NaN  ↑ inf  ↓ 0 or less" in "".join(lines)


def test_reference_best_checkpoint_marks_and_replay_stand_at_their_places():
    history = history_of(
        points("val/loss", [8, 4, 6], [0, 50, 100]),
        Reference(0, "val/loss", 7.0, "word frequencies"),
        Mark(0, "best", ""),
        Mark(50, "best", ""),
        Mark(50, "lr", "halved"),
    )
    lines = drawn(history, replay_step=50)
    rows = {label: row for row, label in y_labels(lines).items()}
    assert "┄ word frequencies" in lines[(rows["6"] + rows["8"]) // 2]
    assert lines[rows["4"]].index("★") == lines[-2].index("l") == lines[3].index("┃")
    assert "".join(lines).count("★") == 1
    assert "halved" in "".join(drawn(history, cursor=50))


def test_the_cursor_says_when_a_value_is_from_another_step():
    history = history_of(points("loss", [1, 2.5, 3]), points("val_loss", [4.5], [3]))
    assert "loss 2.5  ● val_loss 4.5 @3 " in drawn(history, cursor=2)[0]


def test_overlaid_runs_are_told_apart_without_colour():
    high, low = (
        history_of(points("loss", np.full(99, v)), name=n) for n, v in (("x", 2), ("y", 1))
    )
    lines = drawn(high, low)
    assert "a x loss 2  b y loss 1" in lines[0]
    rows_of = {c: [row for row, line in enumerate(lines[1:-1]) if c in line] for c in "ab"}
    assert rows_of["a"] < rows_of["b"]
    assert len(rows_of["a"]) == len(rows_of["b"]) == 1


@given(
    st.lists(st.floats() | st.sampled_from([0, 1e-9, 1e6, 1e300, 5e-324]), min_size=1, max_size=60),
    st.sampled_from(["loss", "[/x][bold]", "損失" * 20, "e\u0301\x1b[31m", "👩‍🔬", "\u0301", ""]),
    st.tuples(st.integers(1, 70), st.integers(1, 20)),
    st.sampled_from([0, -5, 2**52]),
    st.fixed_dictionaries(
        {"log": st.booleans(), "ascii_only": st.booleans(), "cursor": st.sampled_from([None, 3])}
    ),
)
def test_any_values_and_names_fill_the_frame_exactly(values, name, size, first_step, view):
    history = history_of(points(name, values, first_step + np.arange(len(values))))
    (name,) = history.series
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        lines = drawn(history, size=size, metric=name, **view)
    assert [cell_len(line) for line in lines] == [size[0]] * size[1]
    assert "\x1b" not in "".join(lines)
    if view["ascii_only"] and name.isascii():
        assert "".join(lines).isascii()


@given(st.integers(1, 40), st.integers(20, 200), st.integers(5, 60), st.booleans())
def test_pages_hold_every_chart_once_and_tile_the_board(count, width, height, featured):
    panels = [Panel((str(number),), []) for number in range(count)]
    pages = paginate(panels, width, height, featured)
    assert [panel for page in pages for panel, _ in page] == panels
    for page in pages:
        covered = np.zeros((height, width))
        for _, region in page:
            covered[region.y : region.bottom, region.x : region.right] += 1
        assert (covered == 1).all()


def test_a_sparse_validation_line_does_not_hide_the_training_loss():
    ends = points("val loss", [4, 1], [1, 100])
    panel = overview({0: history_of(points("loss", np.linspace(4, 1, 100)), ends)}, False)[0]
    cells = [
        cell for row in Plot(panel, ChartView(), (1, 100), 60, 12).draw().cells for cell in row
    ]
    assert sum(pen == "curve-0" for _, pen in cells) >= 55
    assert ("●", "curve-1") in cells


def test_a_steps_time_is_on_the_first_page_and_a_total_is_not():
    history = history_of(*(points(name, [3, 2]) for name in ("loss", "time", "train_runtime")))
    shown = [panel.titles[0] for panel in overview({0: history}, False) if not panel.minor]
    assert shown == ["Loss", "time"]


def test_numbers_as_written():
    values = [5.0912, 14_230, 0.0011, 1e-9, 999_999, 0, -0.5, 1e300, math.nan]
    assert " ".join(map(short, values)) == "5.09 14.2k 1.1e-3 1e-9 1M 0 -0.5 1e300 NaN"
    assert list(map(exact, [float(np.float32(0.1)), 1 / 3, 7.0])) == ["0.1", str(1 / 3), "7"]
    assert list(map(duration, [45, 150, 3600, 4500])) == ["45s", "2m30", "1h", "1h15"]

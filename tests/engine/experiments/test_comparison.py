import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.logs.made_up import history_of, points
from tx_tui.engine.experiments.comparison import Comparison, Variant, shortened
from tx_tui.engine.experiments.curves import mean_history
from tx_tui.engine.experiments.outliers import Span, axis_top
from tx_tui.engine.experiments.results import result_text
from tx_tui.engine.experiments.table import ResultTable
from tx_tui.engine.logs.finding.discover import open_histories


def logs(folder, *runs):
    for name, settings, losses in runs:
        (folder / name).mkdir(parents=True)
        (folder / name / "config.json").write_text(json.dumps(settings | {"output_dir": name}))
        rows = "".join(f"{step},{loss},{step / 10}\n" for step, loss in enumerate(losses, 1))
        (folder / name / "metrics.csv").write_text(f"step,val_loss,val_acc\n{rows}")
    histories = open_histories([str(folder)])
    for history in histories:
        history.load()
    return Comparison(histories)


def test_other_tools_logs_are_grouped_by_seed_and_sorted_by_their_best_validation(tmp_path):
    comparison = logs(
        tmp_path / "logs",
        ("a", {"lr": 0.1, "seed": 1, "depth": 2}, [3, 1, 2]),
        ("b", {"lr": 0.1, "seed": 2, "depth": 2}, [3, 2.5, 2]),
        ("c", {"lr": 0.02, "seed": 1, "depth": 2}, [0.5, 3, 3]),
    )
    assert [(one.name, len(one.histories)) for one in comparison.variants()] == [
        ("lr=0.1", 2),
        ("lr=0.02", 1),
    ]
    table = ResultTable(comparison)

    def read(title, grouped=False):
        columns, rows = table.read(grouped)
        (column,) = (one for one in columns if one.title == title)
        return [
            [row.cells[one].text for one in columns[:4]] for row in table.in_order(rows, column)
        ]

    assert read("best val loss") == [
        ["c", "0.3000 @3", "0.5000 @1", "0.02"],
        ["a", "0.3000 @3", "1.000 @2", "0.1"],
        ["b", "0.3000 @3", "2.000 @3", "0.1"],
    ]
    assert [row[0] for row in read("best val_acc")] == ["c", "a", "b"], "the loss breaks ties"
    assert read("variant", grouped=True)[1][2] == "1.500 (1.000–2.000)"
    assert comparison.keys == ["lr", "seed", "output_dir"]
    assert not comparison.caveat(comparison.histories)


@pytest.mark.parametrize(
    ("value", "text"), [(2, "2.000"), (1234.5, "1234"), (31160, "3.12e4"), (-2.5e-5, "-2.50e-5")]
)
def test_a_result_is_short_at_any_size(value, text):
    assert result_text("val loss", value) == text


def test_losses_over_other_vocabularies_are_said_not_to_compare(tmp_path):
    runs = [(str(size), {"vocab_size": size}, [1]) for size in (100, 200)]
    comparison = logs(tmp_path / "logs", *runs)
    assert "don't compare" in comparison.caveat(comparison.histories)
    assert len(comparison.variants()) == 2


@given(st.lists(st.lists(st.floats(5, 9), min_size=1, max_size=6), min_size=2, max_size=4))
def test_the_mean_and_range_are_of_the_seeds_that_have_got_there(seeds):
    histories = [history_of(points("loss", values)) for values in seeds]
    diverged = history_of(points("loss", [1, 1e9, np.nan]))
    mean = mean_history(Variant("", (diverged, *histories)))
    columns = [[one[at] for one in seeds if at < len(one)] for at in range(max(map(len, seeds)))]
    assert mean.series["loss"].values == pytest.approx([sum(one) / len(one) for one in columns])
    low, high = (end.values.tolist() for end in mean.ranges["loss"])
    assert (low, high) == ([*map(min, columns)], [*map(max, columns)])


@pytest.mark.parametrize(
    ("spans", "is_loss", "top"),
    [
        ([(3, 1, 3), (3, 2, 900)], True, 3),  # one ran away
        ([(3, 1, 3), (3, 3, 90), (3, 3, 900)], True, 3),  # most did
        ([(3, 1, 3), (3, 1, 3.1), (1e6, 1e3, 1e6)], True, 3.1),  # before its first point
        ([(0.3, 0.1, 0.3), (9, 5, 9)], True, 9),  # another scale is no fault
        ([(3, 3, 900)], True, 900),
        ([(1, 1, 2), (1, 1, 4), (1, 1, 1e8)], False, 4),
    ],
)
def test_no_outlier_owns_the_axis(spans, is_loss, top):
    assert axis_top([Span(*span) for span in spans], is_loss) == top


def test_long_names_lose_the_words_that_all_have():
    names = ["2026-bert-base_lr0.1_final.csv", "2026-bert-base_lr0.15_final.csv"]
    assert shortened(names) == ["lr0.1", "lr0.15"]
    assert shortened(["copy-1", "copy-2"]) == ["copy-1", "copy-2"]


@given(st.lists(st.text("ab-_./ ", min_size=1, max_size=30), min_size=2, max_size=5, unique=True))
def test_a_short_name_is_a_part_of_its_name(names):
    assert all(short and short in name for short, name in zip(shortened(names), names, strict=True))

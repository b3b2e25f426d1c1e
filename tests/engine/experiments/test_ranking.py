import math

import pytest

from tests.engine.logs.made_up import history_of, points
from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.scores import Score
from tx_tui.engine.experiments.comparison import Comparison
from tx_tui.engine.experiments.report.page import write_report
from tx_tui.engine.experiments.table import ResultTable


def runs(**logged):
    histories = []
    for name, metrics in logged.items():
        histories.append(history_of(*(points(key, values) for key, values in metrics.items())))
        histories[-1].name = name
    return histories


def ranked(histories, *asked):
    table = ResultTable(Comparison(histories), [*map(Score.parse, asked)])
    return [history.name for history in table.best_first()]


def test_each_column_has_its_own_best_and_the_better_run_is_first():
    histories = runs(
        worse={"val/loss": [0.6, 0.5, 0.4], "val/acc": [0.7, 0.8, 0.85], "loss": [3, 1, 2]},
        better={"val/loss": [0.45, 0.5, 0.6], "val/acc": [0.81, 0.93, math.nan], "loss": [3, 2, 2]},
    )
    _, rows = ResultTable(Comparison(histories)).read()
    first, second, _ = histories[1].series["val/acc"].steps
    cells = {column.title: cell.text for column, cell in rows[1].cells.items()}
    assert cells["best acc"] == f"0.9300 @{second}" and cells["best val loss"] == f"0.4500 @{first}"
    assert cells["last train loss"] == "2.000"
    assert ranked(histories) == ranked(histories, "ACC") == ["better", "worse"]
    assert ranked(histories, "val/loss") == ranked(histories, "min:acc") == ["worse", "better"]


def test_validation_ranks_before_test_and_training_scores():
    histories = runs(
        a={"train_acc": [0.99], "test_acc": [0.9], "eval_fid": [61]},
        b={"train_acc": [0.5], "test_acc": [0.1], "eval_fid": [6]},
    )
    assert ranked(histories) == ["b", "a"]


def test_an_unknown_name_has_no_winner_until_the_user_says(tmp_path):
    histories = runs(a={"val/odd": [1, 9, 2], "loss": [1]}, b={"val/odd": [5, 4, 3], "loss": [2]})
    columns, rows = ResultTable(Comparison(histories)).read()
    assert (columns[1].title, rows[0].cells[columns[1]].text) == ("last odd", "2.000")
    assert ranked(histories) == []
    assert ranked(histories[::-1], "max:odd") == ranked(histories[::-1], "min:odd") == ["a", "b"]
    for asked, way_out in ("val/odd", "min:val/odd"), ("max:val/od", "Choose from val/odd"):
        with pytest.raises(UserError, match=way_out):
            write_report(histories, tmp_path / "report.html", [Score.parse(asked)])
    assert not list(tmp_path.glob("report*"))


def test_a_report_lists_the_best_run_first_and_draws_it_last(tmp_path):
    histories = runs(bad={"val/wer": [0.7, 0.6]}, good={"val/wer": [0.8, 0.1]})
    write_report(histories, path := tmp_path / "report.html")
    page = path.read_text()
    assert page.index("<td>good") < page.index("<td>bad") and "The lowest val/wer is first" in page
    assert page.index("<title>bad: val/wer") < page.index("<title>good: val/wer")


@pytest.mark.parametrize(
    ("logged", "titles"),
    [
        ("loss acc val_acc", "best val_acc, last acc, last train loss"),
        ("loss fid", "best fid, last train loss"),
        ("eval_precision eval_f1", "best eval_f1, best eval_precision"),
        ("val/box_loss metrics/mAP50(B)", "best metrics/mAP50(B), best val loss"),
        ("acc val_loss", "best val loss, best acc"),
    ],
)
def test_the_most_telling_score_is_first_and_one_of_training_gives_its_last(logged, titles):
    metrics = {name: [1, 2] for name in logged.split()}
    columns = ResultTable(Comparison(runs(a=metrics, b=metrics))).result_columns()
    assert ", ".join(column.title for column in columns) == titles

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tx_tui.engine.logs.finding.discover import LogFinder
from tx_tui.engine.logs.formats.printed.axis import PlacedValues
from tx_tui.engine.logs.formats.printed.lines import PrintedLines
from tx_tui.engine.runs.events import Rewind


def read(text, **options):
    parser = PrintedLines(**options)
    rows = [row for line in text.split("\n") for row in parser.read(line)]
    rows += parser.flush()
    start = max((place + 1 for place, row in enumerate(rows) if row == Rewind(0)), default=0)
    return rows[start:]


@pytest.mark.parametrize(
    ("line", "step", "values"),
    [
        (
            "iter 10: loss 3.25, time 35.5ms, mfu -100.00%",
            10,
            {"loss": 3.25, "time": 35.5, "mfu": -100},
        ),
        ("step 0: train loss 4.28, val loss 4.29", 0, {"train loss": 4.28, "val loss": 4.29}),
        ("step:7/10 train_loss:3.9 step_avg:81.2ms", 7, {"train_loss": 3.9, "step_avg": 81.2}),
        ("step=5 loss=2 lr=1e-4", 5, {"loss": 2, "lr": 1e-4}),
        ("step 5 loss 2 lr 3E-04", 5, {"loss": 2, "lr": 3e-4}),
        ("step 5 | entropy 0.5 | kl -0.25", 5, {"entropy": 0.5, "kl": -0.25}),
        ("Step 1,200 | loss: inf | tok/s: 12,345", 1200, {"loss": math.inf, "tok/s": 12345}),
        ("INFO:tensorflow:loss = 0.5, step = 101 (0.3 sec)", 101, {"loss": 0.5}),
        ("2031-01-02 10:11:12,345 - INFO - step 3 loss 1.5", 3, {"loss": 1.5}),
        ("\x1b[32m[10:11:12]\x1b[0m iter: 19  total_loss: 1.5", 19, {"total_loss": 1.5}),
        ("[val] step 10 loss 2.5", 10, {"val/loss": 2.5}),
        ("Eval step 10: loss 2.5", 10, {"val/loss": 2.5}),
        ("[/test/a.py] step 10: loss 2.5", 10, {"loss": 2.5}),
        (" iteration   20/  500 | lm loss: 1.0E+01 |", 20, {"lm loss": 10}),
        ("Epoch 3/9, Train Loss: 0.5, Val Acc: 91.5%", 3, {"Train Loss": 0.5, "Val Acc": 91.5}),
        ("Epoch: [0][ 10/5005]\tLoss 6.5 (6.9)\tAcc@1 0.5 (0.2)", 10, {"Loss": 6.5, "Acc@1": 0.5}),
        ("step 4 loss: tensor(0.25, device='cuda:0')", 4, {"loss": 0.25}),
        (
            "{'loss': 3.5, 'learning_rate': 0.0, 'epoch': 0.1}",
            0.1,
            {"loss": 3.5, "learning_rate": 0},
        ),
        ("{'loss': '3.5', 'epoch': '0.25'}", 0.25, {"loss": 3.5}),
        (" 10%|█   | 1/10 [00:01<00:09,  1.0it/s]{'loss': 3.5, 'epoch': 1.0}", 1, {"loss": 3.5}),
        ("step 1,200 loss 2,125 tok/s 1,500", 1200, {"loss": 2.125, "tok/s": 1500}),
        ("step=5,loss=2,5,lr=1,5e-04,dt=0,250", 5, {"loss": 2.5, "lr": 1.5e-4, "dt": 0.25}),
        ("step 5 loss 2,125.5", 5, {"loss": 2125.5}),
        ("250 val 6.25", 250, {"val loss": 6.25}),
        ("Average loss at step 100: 2.5", 100, {"Average loss": 2.5}),
        ("Validation loss after epoch 3: 2.5", 3, {"Validation loss": 2.5}),
        ("Epoch: 02 | Time: 0m 30s\n\tTrain Loss: 2.5", 2, {"Train Loss": 2.5}),
        ("epoch 1: train: loss=2.5 | val: loss=3.5", 1, {"loss": 2.5, "val/loss": 3.5}),
        ("Epoch 4\nval Loss: 3.5 Acc: 0.5", 4, {"val Loss": 3.5, "val/Acc": 0.5}),
        ("step 4 val_loss=3.5 acc=0.5", 4, {"val_loss": 3.5, "acc": 0.5}),
        ("step 4 | loss train: 2.5, val: 3.5", 4, {"loss train": 2.5, "loss val": 3.5}),
        ("s:12 tel:3.5", 12, {"tel": 3.5}),
    ],
)
def test_lines_as_scripts_print_them(line, step, values):
    assert read(line) == [(step, values)]


OTHER_LINES = """\
import torch
step = 0
val_loss = 0.5
    loss = model(x, step=1, scale=0.5)
    train(step=3, loss=0.5)
# step 1: the loss 2.5 is scaled
for step in range(10): loss = 0.1
print(f"step:{step}/{steps} train_loss:{loss:.4f}")
Namespace(epoch=10, lr=0.001, label_loss=0.1)
max_iters = 5000
number of parameters: 10.65M
tokens per iteration will be: 16,384
Step 2: copy 3 files to out
saving checkpoint at step 100 to out/ckpt.pt
Epoch 0, global step 25: 'val_loss' reached 0.77 (best 0.77), saving model as top 1
|   0  NVIDIA H100 80GB HBM3   On  | 00000000:19:00.0 Off |   0 |
 45%|████▌     | 450/1000 [00:10<00:12, 45.00it/s]
 45%|████▌     | 450/1000 [00:10<00:12, 45.00it/s, loss=9.5]
{'train_runtime': 9.5, 'train_loss': 2.5, 'epoch': 1.0}
""".splitlines()


@pytest.mark.parametrize("other", OTHER_LINES)
def test_other_lines_do_no_harm(other):
    rows = read(f"{other}\nstep 1 loss 2.5\n{other}\nstep 2 loss 1.5\n{other}")
    assert rows == [(1, {"loss": 2.5}), (2, {"loss": 1.5})]


@pytest.mark.parametrize(
    "form",
    [
        "Epoch [{epoch}/2], Step [{step}/20], Loss: 0.5",
        "Train Epoch: {epoch} [{step}/20 (1%)]\tLoss: 0.5",
        "| epoch   {epoch} |   {step}/   20 batches | Loss  0.5",
        "[{epoch},    {step}] Loss: 0.5",
        "Train: {epoch} [  {step}/20 ( 50%)]  Loss: 0.5 (0.6)",
        "Epoch {epoch}\n-----\nLoss: 0.5  [   {step}/20]",
    ],
)
def test_steps_that_start_again_in_each_epoch_are_counted_on(form):
    lines = [form.format(epoch=epoch, step=step) for epoch in (1, 2) for step in (10, 20)]
    assert read("\n".join(lines)) == [(step, {"Loss": 0.5}) for step in (10, 20, 30, 40)]


def test_a_validation_without_a_step_follows_the_step_before_it():
    parser = PrintedLines()
    rows = parser.read("step 5 loss 2.5\nTest set: Average loss: 2.75, Accuracy: 98/100 (98%)")
    assert rows[1] == (5, {"test/Average loss": 2.75, "test/Accuracy": 98})
    assert "without a step" in parser.notes[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [("step 1 loss 2,125", "decimal mark"), ("step 9 loss 2.5\nstep 5 loss 2.5", "go back")],
)
def test_a_doubtful_reading_is_noted(text, said):
    parser = PrintedLines()
    parser.read(text)
    assert [said in note for note in parser.notes] == [True]


def test_lines_between_bars_are_not_a_table(tmp_path):
    lines = ["| step 10 | lr 20.00 | loss  5.25", "-" * 30, "| step 20 | lr 20.00 | loss  4.75"]
    (tmp_path / "train.log").write_text("\n".join(lines) + "\n")
    (history,) = LogFinder([str(tmp_path / "train.log")]).histories
    history.load()
    assert history.series["loss"].values.tolist() == [5.25, 4.75]


def test_keras_gives_a_point_for_each_epoch():
    text = (
        "Epoch 1/2\n 1/8 [>....] - ETA: 3s - loss: 9.0\b\b\b\r"
        "8/8 [=====] - 1s 2ms/step - loss: 2.0 - val_loss: 2.5\n"
        "Epoch 2/2\n\x1b[1m8/8\x1b[0m \x1b[32m━━━━\x1b[0m 0s 2ms/step - loss: 1.1\r"
        "8/8 ━━━━ 1s 3ms/step - loss: 1.0 - val_loss: 2.5\n"
        "3/3 - 0s - loss: 7.0 - 50ms/epoch"
    )
    assert read(text) == [(1, {"loss": 2, "val_loss": 2.5}), (2, {"loss": 1, "val_loss": 2.5})]


LIGHTNING = "\r".join(
    f"{title}: 50%|██  | {done}/2 [00:01<00:01,  2.44it/s, v_num=0{values}]"
    for title, done, values in [
        ("Epoch 0", 0, ""),
        ("Epoch 0", 1, ", loss=4.0"),
        ("Epoch 0", 2, ", loss=4.0"),
        ("Epoch 0", 2, ", loss=3.0"),
        ("Validation DataLoader 0", 1, ", loss=9.0"),
        ("Epoch 0", 2, ", loss=3.0, val_loss=3.5"),
        ("Epoch 1", 0, ", loss=3.0, val_loss=3.5"),
        ("Epoch 1", 1, ", loss=2.0, val_loss=3.5"),
    ]
)


def test_a_bar_gives_its_last_values_at_each_step_and_a_validation_once():
    assert read(LIGHTNING) == [
        (1, {"loss": 4}),
        (2, {"loss": 3, "val_loss": 3.5}),
        (3, {"loss": 2}),
    ]


def test_a_script_that_prints_its_metrics_is_not_read_from_its_bars():
    rows = read(f"{LIGHTNING}\nstep 1 loss 2.5\n{LIGHTNING}")
    assert rows == [(1, {"loss": 2.5})]


def test_fractions_of_an_epoch_can_be_numbered():
    text = "{'loss': 3, 'epoch': 0.5}\n{'loss': 2, 'epoch': 1.0}\n{'eval_loss': 4, 'epoch': 1.0}"
    assert [row.step for row in read(text)] == [0.5, 1, 1]
    assert [row.step for row in read(text, whole_steps=True)] == [1, 2, 2]


def test_any_name_can_be_the_step():
    assert read("round 3 step 9 loss 2.5", step_name="Round") == [(3, {"loss": 2.5})]


PIECES = ["step", "epoch", "loss", "val", "1", "0.5", "1e999", "nan", "9" * 400, *" :=/[]|%,\r-"]


@given(st.lists(st.sampled_from([*PIECES, "5%|#| 1/2 [", "2/2 - ", "Epoch 1\n", " step 1 "])))
def test_any_text_gives_whole_steps_or_nothing(pieces):
    for row in read("".join(pieces), whole_steps=True):
        assert not isinstance(row, PlacedValues) or (row.step == int(row.step) >= 0 and row.values)

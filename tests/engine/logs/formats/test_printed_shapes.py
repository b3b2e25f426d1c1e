"""Whole printed logs, in the forms of well-known trainers, and the curves that each must give."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tx_tui.corpora.errors import UserError
from tx_tui.engine.logs import tail
from tx_tui.engine.logs.finding.discover import open_histories
from tx_tui.engine.logs.formats.printed.lines import PrintedLines
from tx_tui.engine.logs.health import warnings

# A form is printed three times. In round n, <e> is n, <s> is 10n, and <a>, <b>, <c> are 1.n, 2.n
# and 3.n. A curve is given as its letter and its steps.
EPOCHS, TENS = [1, 2, 3], [10, 20, 30]
BAR = "\rEpoch <e>: 100%|██| 10/10 [00:01<00:00, 9.5it/s"
FORMS = {
    "a remark above Keras's bar": (
        "Epoch <e>/3\nEpoch <e>: val_loss improved from 9.0 to <c>, saving model to m.keras\n"
        "8/8 ━━━━ 1s 3ms/step - loss: <a> - val_loss: <b>",
        {"loss": ("a", EPOCHS), "val_loss": ("b", EPOCHS)},
    ),
    "validation and test": (
        "Epoch <e> loss <a>\nDev scores: bleu <b>\nTest scores: bleu <c>",
        {"loss": ("a", EPOCHS), "val/bleu": ("b", EPOCHS), "test/bleu": ("c", EPOCHS)},
    ),
    "the split after the value": (
        "step <s> loss <a>\nacc: <b> on the dev set\nacc: <c> on the test set",
        {"loss": ("a", TENS), "val/acc": ("b", TENS), "test/acc": ("c", TENS)},
    ),
    "two sets under headings": (
        "step <s> loss <a>\nEvaluating on wmt14\n  loss: <b>\nEvaluating on wmt16\n  loss: <c>",
        {"loss": ("a", TENS), "val/loss": ("b", TENS), "wmt16/val/loss": ("c", TENS)},
    ),
    "two numbered sets": (
        "step <s> loss <a>\nval set 1: loss <b>\nval set 2: loss <c>",
        {"loss": ("a", TENS), "val/loss": ("b", TENS), "set 2/val/loss": ("c", TENS)},
    ),
    "JoeyNMT": (
        "Epoch 1, Step: <s>, Batch Loss: <a>\nEvaluation result (greedy): bleu: <b>\n"
        "Decoding on test set...\nEvaluation result (greedy): bleu: <c>",
        {"Batch Loss": ("a", TENS), "val/bleu": ("b", TENS), "test/bleu": ("c", TENS)},
    ),
    "fairseq": (
        "INFO | train_inner | epoch 00<e>: 9 / 10 loss=<a>, num_updates=<s>\n"
        "INFO | valid | epoch 00<e> | valid on 'valid' subset | loss <b> | num_updates <s>\n"
        "INFO | train | epoch 00<e> | loss <c> | num_updates <s>",
        {"loss": ("a", TENS), "val/loss": ("b", TENS), "epoch/loss": ("c", TENS)},
    ),
    "OpenNMT": (
        "[2031-01-02 10:11:12,345 INFO] Step <s>/ 30; xent: <a>; 90/80 tok/s\n"
        "[2031-01-02 10:11:12,345 INFO] Validation perplexity: <b>",
        {"xent": ("a", TENS), "Validation perplexity": ("b", TENS)},
    ),
    "Marian": (
        "Ep. 1 : Up. <s> : Sen. 4,100 : Cost <a> : <c> words/s\n"
        "[valid] Ep. 1 : Up. <s> : bleu : <b> : new best",
        {"Cost": ("a", TENS), "words/s": ("c", TENS), "val/bleu": ("b", TENS)},
    ),
    "Megatron": (
        " iteration <s>/ 30 | lm loss: <a>E+00 | number of nan iterations: <c> |\n"
        " validation loss at iteration <s> | lm loss value: <b>E+00 |",
        {
            "lm loss": ("a", TENS),
            "number of nan iterations": ("c", TENS),
            "val/lm loss value": ("b", TENS),
        },
    ),
    "llm.c": (
        "step <e>/3 | loss <a> (+nanz)| 40.1% bf16 MFU | <c> tok/s\nval loss <b>",
        {"loss": ("a", EPOCHS), "tok/s": ("c", EPOCHS), "val loss": ("b", EPOCHS)},
    ),
    "LitGPT, whose validation counts batches": (
        "Epoch 1 | iter <s> step <e> | loss train: <a>\niter <s>: val loss <b>",
        {"loss train": ("a", EPOCHS), "val loss": ("b", EPOCHS)},
    ),
    "a validation that counts from the start": (
        "Epoch <e> step 10/10 loss <a>\nEval at step <s>: loss <b>",
        {"loss": ("a", TENS), "val/loss": ("b", TENS)},
    ),
    "OLMo": (
        "host:0\tolmo.train:96\tINFO\t[step=<s>/30]\n    train/CrossEntropyLoss=<a>",
        {"train/CrossEntropyLoss": ("a", TENS)},
    ),
    "DeepSpeed": (
        "[INFO] [logging.py:96:log_dist] [Rank 0] step=<s>, skipped=<c>, lr=[<b>, <b>]\n"
        "Epoch: 0, Step: <s>, Rank: 0, loss = <a>",
        {"loss": ("a", TENS), "lr": ("b", TENS), "skipped": ("c", TENS)},
    ),
    "timm": (
        "Train: <e> [  10/10 (100%)]  Loss: <a> (9.0)\n"
        "Test: [   0/4]  Loss: 9.0 (9.0)\nTest: [   4/4]  Loss: 9.0 (<b>)",
        {"Loss": ("a", TENS), "test/Loss": ("b", TENS)},
    ),
    "mmengine": (
        "mmengine - INFO - Epoch(train) [<e>][10/10]  eta: 0:01:02  loss: <a>\n"
        "mmengine - INFO - Epoch(val) [<e>][4/4]  coco/bbox_mAP: <b>",
        {"loss": ("a", TENS), "val/coco/bbox_mAP": ("b", TENS)},
    ),
    "two loops that print alike": (
        "Epoch: <e>\n [=====>] Loss: <a> 10/10\n [==>...] Loss: 9.0 1/2\n [=====>] Loss: <b> 2/2",
        {"Loss": ("a", TENS), "val/Loss": ("b", TENS)},
    ),
    "Ultralytics": (
        "  Epoch   box_loss\n  <e>/3   <a>: 100%|██| 8/8 [00:01<00:00, 9.5it/s]\n"
        "  Class   Box(P   mAP50): 100%|██| 4/4 [00:01<00:00, 9.5it/s]\n  all   <b>   <c>",
        {"box_loss": ("a", EPOCHS), "val/P": ("b", EPOCHS), "val/mAP50": ("c", EPOCHS)},
    ),
    "XGBoost": (
        "[<s>]\ttrain-logloss:<a>\teval-logloss:<b>",
        {"train-logloss": ("a", TENS), "eval-logloss": ("b", TENS)},
    ),
    "LightGBM": (
        "[<s>]  valid_0's auc: <a>  valid_1's auc: <b>\n"
        "Early stopping, best iteration is:\n[5]  valid_0's auc: 9.0  valid_1's auc: 9.0",
        {"valid_0's auc": ("a", TENS), "valid_1's auc": ("b", TENS)},
    ),
    "Stable-Baselines3": (
        "-------\n| rollout/ |   |\n|   ep_rew_mean | <a> |\n| time/ |   |\n"
        "|   total_timesteps | <s> |\n-------",
        {"rollout/ep_rew_mean": ("a", TENS)},
    ),
    "a bar and a printed validation": (
        f"{BAR}, loss=9.0]{BAR}, loss=<a>]\rEpoch <e>: 0%|  | 0/10 [00:00<?, ?it/s, loss=<a>]\n"
        "val_loss=<b>",
        {"loss": ("a", TENS), "val_loss": ("b", TENS)},
    ),
    "Lightning's Rich bar": (
        "Epoch <e>/3 ━━━━╸━━━ 5/10 0:00:01 • 0:00:01 9.5it/s v_num: 0\r"
        "Epoch <e>/3 ━━━━━━━━ 10/10 0:00:02 • 0:00:00 9.5it/s v_num: 0 loss: 9.0\r"
        "Epoch <e>/3 ━━━━━━━━ 10/10 0:00:02 • 0:00:00 9.5it/s v_num: 0 loss: <a> val_loss: <b>\r"
        "Epoch <e>/3 ━━━━━━━━ 0/10 0:00:00 • -:--:-- 0.00it/s v_num: 0 loss: <a> val_loss: <b>",
        {"loss": ("a", TENS), "val_loss": ("b", TENS)},
    ),
    "PyTorch's tutorial": (
        "[<e>,    10] loss: <a>\nAccuracy of the network on the 10000 test images: <b> %",
        {"loss": ("a", TENS), "test accuracy": ("b", TENS)},
    ),
    "another script": (
        "에폭 <e> | 학습 손실: <a> | 검증 손실: <b>",
        {"학습 손실": ("a", EPOCHS), "검증 손실": ("b", EPOCHS)},
    ),
    "no step at all": (
        "loss: <a>\nval loss: <b>",
        {"loss": ("a", EPOCHS), "val loss": ("b", EPOCHS)},
    ),
    "a name that ends in a digit, with no space after its colon": (
        "10:00:0<e>.5 node1:0 step:<s> loss:<a> f1:<b> recall@10:<c>",
        {"loss": ("a", TENS), "f1": ("b", TENS), "recall@10": ("c", TENS)},
    ),
    "steps in thousands": ("step:<e>K loss:<a>", {"loss": ("a", [1000, 2000, 3000])}),
    "rounded steps that repeat": ("step:2K ep:<e> loss:<a>", {"loss": ("a", [2000] * 3)}),
    "steps in tenths of thousands": ("step 1.<e>k loss <a>", {"loss": ("a", [1100, 1200, 1300])}),
    "one name twice": (
        "step <s> loss <a> loss <b>",
        {"loss": ("a", TENS), "loss (2)": ("b", TENS)},
    ),
}


def printed(form):
    def round_of(n):
        text = form.replace("<e>", str(n)).replace("<s>", str(10 * n))
        return text.replace("<a>", f"1.{n}").replace("<b>", f"2.{n}").replace("<c>", f"3.{n}")

    return "".join(round_of(n) + "\n" for n in EPOCHS)


def curves_of(history):
    return {name: (s.values.tolist(), s.steps.tolist()) for name, s in history.series.items()}


@pytest.fixture
def log_of(tmp_path):
    def read(text, *patterns):
        (path := tmp_path / "train.log").write_bytes(text.encode())
        (history,) = open_histories([str(path)], patterns=patterns)
        history.load()
        return history

    return read


@pytest.mark.parametrize("trainer", FORMS)
@pytest.mark.parametrize("is_saved_on_windows", [False, True])
def test_each_form_gives_its_curves_and_no_others(
    log_of, monkeypatch, trainer, is_saved_on_windows
):
    form, curves = FORMS[trainer]
    text = printed(form)
    if is_saved_on_windows:
        text = "\ufeff" + text.replace("\n", "\r\n")
        monkeypatch.setattr(tail, "CHUNK_BYTES", 61)
    values = {"a": [1.1, 1.2, 1.3], "b": [2.1, 2.2, 2.3], "c": [3.1, 3.2, 3.3]}
    expected = {name: (values[letter], steps) for name, (letter, steps) in curves.items()}
    assert curves_of(log_of(text)) == expected


def test_each_fold_has_its_own_curves(log_of):
    text = "".join(f"Fold {n}\n" + printed(f"step <s> loss <{v}>") for n, v in enumerate("ab"))
    assert curves_of(log_of(text)) == {
        "loss": ([1.1, 1.2, 1.3], TENS),
        "fold 1/loss": ([2.1, 2.2, 2.3], TENS),
    }


def test_frequent_lines_after_a_validation_are_training_again(log_of):
    history = log_of(printed("ppl=<a>\nppl=<b>\nValidation ppl=<c>"))
    assert {name: len(one) for name, one in history.series.items()} == {
        "ppl": 6,
        "Validation ppl": 3,
    }


def test_the_trainers_closing_table_gives_the_only_validation(log_of):
    closing = "***** eval metrics *****\n  eval_loss     =  2.5\n  eval_samples  =   80\n"
    history = log_of(printed("{'loss': <a>, 'epoch': <e>.0}") + closing)
    assert curves_of(history) == {"loss": ([1.1, 1.2, 1.3], EPOCHS), "eval_loss": ([2.5], [3])}


def test_the_trainers_closing_table_adds_nothing_to_a_metric_that_has_a_curve(log_of):
    form = "{'loss': <a>, 'epoch': <e>.0}\n{'eval_loss': <b>, 'epoch': <e>.0}"
    closing = "***** eval metrics *****\n  eval_f1       =  0.5\n  eval_loss     =  2.1\n"
    assert curves_of(log_of(printed(form) + closing)) == {
        "loss": ([1.1, 1.2, 1.3], EPOCHS),
        "eval_loss": ([2.1, 2.2, 2.3], EPOCHS),
        "eval_f1": ([0.5], [3]),
    }


def test_only_unread_lines_whose_numbers_change_are_missed(log_of):
    history = log_of(printed("step <s> loss <a>\nwe got <b> of them right\nusing 4 workers"))
    assert [(one.shape, one.lines, one.metrics, one.missed) for one in history.shapes] == [
        ("step # loss #", 3, ["loss"], False),
        ("we got # of them right", 3, [], True),
        ("using # workers", 3, [], False),
    ]


def test_patterns_say_what_lines_mean_and_the_rest_is_still_read(log_of):
    text = printed("<s> :: x :: <a>\nwe got  <b> right\nnoise loss 9.<e>\nval loss <c>")
    history = log_of(text, "{step} :: {} :: {loss}", "got {val/score} right", "noise")
    assert curves_of(history) == {
        "loss": ([1.1, 1.2, 1.3], TENS),
        "val/score": ([2.1, 2.2, 2.3], TENS),
        "val loss": ([3.1, 3.2, 3.3], TENS),
    }


@pytest.mark.parametrize("pattern", ["{loss", "{a} {a}", "{}", "", "x {:q}"])
def test_a_pattern_that_cannot_be_read_is_refused(log_of, pattern):
    with pytest.raises(UserError, match="can't be read"):
        log_of("step 1 loss 2.5\n", pattern)


LINES = [line for form, _ in FORMS.values() for line in printed(form).split("\n")]


@given(st.lists(st.sampled_from(LINES), max_size=30))
def test_a_log_reads_the_same_whole_as_line_by_line(lines):
    whole, by_line = PrintedLines(), PrintedLines()
    rows = [row for line in lines for row in by_line.read(line)]
    assert whole.read("\n".join(lines)) + whole.flush() == rows + by_line.flush()


@pytest.mark.parametrize(
    "lost", ["{{'loss': 0.0, 'grad_norm': nan, 'epoch': {}.0}}", "iteration {} | grad norm: nan |"]
)
def test_a_loss_that_is_hidden_once_it_is_nan_is_warned_of(log_of, lost):
    sound = (
        lost.replace("0.0", "2.5").replace("nan |", "1.5 | lm loss: 2.5 |").replace("nan", "1.5")
    )
    lines = [(sound if step < 10 else lost).format(step) for step in range(1, 20)]
    (warning,) = warnings(log_of("\n".join(lines)))
    assert (warning.kind, warning.step) == ("diverged", 10)

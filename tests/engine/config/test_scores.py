from dataclasses import replace

import pytest

from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.scores import Score, direction_of
from tx_tui.engine.runs.checkpoint_index import Checkpoint, best_first

NAMES = {
    "min": "val/loss eval_wer val/cer FID val_ppl valid/top1_error dice_loss val/loss_iou val_rmse "
    "val_mean_absolute_error val_binary_crossentropy val/cross_entropy val_bpb LPIPS "
    "fid50k_full val/nrmse val/top_1_error val/negative_log_likelihood val/edit_distance",
    "max": "val/acc acc1 val/top5 eval_f1 eval_rougeL metrics/mAP50-95(B) val/mIoU chrF++ ndcg@10 "
    "eval_matthews_correlation eval_exact_match val_PSNR eval_overall_precision val/F1Score "
    "val/BinaryAUROC pass@1 val/top-5 rollout/ep_rew_mean charts/episodic_return eval/success_rate "
    "val/log_likelihood sacreBLEU",
    None: "val/wobble eval_gen_len val/acc_std neg_log_loss loss_scale grad_acc_steps error_f1 "
    "val/error_reduction val/map_size",
}


@pytest.mark.parametrize("direction", NAMES)
def test_a_name_has_its_direction_or_none(direction):
    assert [name for name in NAMES[direction].split() if direction_of(name) != direction] == []


def test_a_prefix_overrules_the_name():
    assert Score.parse("MAX: val/loss") == ("val/loss", "max")
    assert Score.parse("val:wer") == ("val:wer", "min")


@pytest.mark.parametrize(
    ("score", "direction", "step"),
    [("val/cer", None, 2), ("val/odd", "min", 2), ("val/odd", "max", 1), ("val/odd", None, 3)],
)
def test_the_best_checkpoint_follows_the_spec_or_else_the_loss(score, direction, step):
    spec = replace(task_info("copy"), score=score, direction=direction)
    rows = {1: (0.9, 3), 2: (0.1, 2), 3: (0.5, 1), 4: (float("nan"), 4)}
    kept = [Checkpoint(step=at, scores={score: a, "val/loss": b}) for at, (a, b) in rows.items()]
    assert best_first(kept, spec.ranking)[0].step == step

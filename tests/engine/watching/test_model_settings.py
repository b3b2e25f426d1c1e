import peft
import transformers
from torch import nn

from tx_tui.engine import watch
from tx_tui.engine.experiments.records import run_record
from tx_tui.engine.runs.store.collection import find_run
from tx_tui.engine.watching.inside.model_settings import model_settings


def tuned(base="org/small", rank=2):
    config = transformers.LlamaConfig(
        vocab_size=8, hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2
    )
    config.name_or_path = base
    lora = peft.LoraConfig(r=rank, target_modules=["v_proj", "q_proj"])
    return peft.get_peft_model(transformers.LlamaForCausalLM(config), lora)


def test_a_run_keeps_its_base_model_and_its_adapter():
    watch("lora", model=tuned("org/big", 4), settings={"seed": 1}).close()
    stored = find_run("lora").settings()
    assert (stored["model.name"], stored["adapter.r"], stored["seed"]) == ("org/big", 4, 1)
    assert stored["adapter.target_modules"] == ["q_proj", "v_proj"]
    assert model_settings(tuned()) == model_settings(tuned())


def test_plain_models_differ_by_their_layout_and_what_is_frozen():
    def layout(dropout=0.1, trained=True):
        model = nn.Sequential(nn.Linear(2, 2).requires_grad_(trained), nn.Dropout(dropout))
        return model_settings(model)["model.layout"]

    assert len({layout(), layout(), layout(dropout=0.5), layout(trained=False)}) == 3


def test_without_a_validation_loss_a_known_score_gives_the_best():
    with watch("speech") as run:
        for step, wer in enumerate([0.5, 0.2, 0.3], 1):
            run.log(step, {"val/wobble": step, "val/wer": wer})
    record = run_record(find_run("speech"))
    assert (record["best_step"], record["best"]) == (2, {"val/wer": 0.2})

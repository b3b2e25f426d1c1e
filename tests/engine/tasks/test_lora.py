"""LoRA on each task, against stock `peft`."""

import functools
import json
import shutil

import peft
import pytest
import safetensors.torch
import torch
import transformers

from tests.engine import small
from tests.engine.probes import hf_models
from tests.engine.tasks.test_fine_tuning import AUTO_CLASSES, config_for, data, hf_loss
from tx_tui.corpora.errors import UserError
from tx_tui.engine import load, pack
from tx_tui.engine.backbones.hf.lora import adapter_off
from tx_tui.engine.hosting.origins import new_config
from tx_tui.engine.hosting.serving.read_only import Checkpoints
from tx_tui.engine.runs import queries as q
from tx_tui.engine.runs.store.collection import create_run
from tx_tui.engine.training.weights import load_model
from tx_tui.engine.watching.inside.live_model import LiveModel

__all__ = ["data"]
MODELS = ["bert", "gpt2", "t5"]


@pytest.fixture(scope="module")
def adapted(data, tmp_path_factory):
    @functools.cache
    def train(name):
        folder = getattr(hf_models, name)(tmp_path_factory.mktemp(name))
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TX_TUI_HOME", str(tmp_path_factory.mktemp("home")))
            run = small.train(create_run(config_for(data, name, folder, lora=2)))
        assert run.status().state == "finished", run.log_path.read_text()
        return folder, run

    return train


@pytest.mark.parametrize("name", MODELS)
def test_stock_libraries_give_our_loss_for_the_base_the_adapter_and_the_merged_model(
    adapted, name, tmp_path
):
    folder, run = adapted(name)
    stored, task = load_model(run), run.config().task
    auto, batch = AUTO_CLASSES[task], stored.task.batch(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ours = stored.task.batch_loss(stored.model, batch).item()
    with adapter_off(stored.model):
        base = stored.task.batch_loss(stored.model, batch).item()
    assert base == pytest.approx(
        hf_loss(task, auto.from_pretrained(folder), tokenizer, batch), 1e-4
    )
    assert abs(ours - base) > 1e-2

    model = load(run.path)
    adapter = model.export(tmp_path / "adapter", adapter=True)
    for stock in (
        peft.PeftModel.from_pretrained(auto.from_pretrained(folder), adapter),
        auto.from_pretrained(model.export(tmp_path / "merged")),
    ):
        assert ours == pytest.approx(hf_loss(task, stock, tokenizer, batch), 1e-4)
    for own, opened in zip(
        model.attention("red dog"), load(adapter).attention("red dog"), strict=True
    ):
        torch.testing.assert_close(opened.weights, own.weights, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", MODELS)
def test_the_views_inside_work_with_an_adapter(adapted, name):
    stored = load_model(adapted(name)[1])
    answerer = stored.task.answerer(stored.model)
    text = answerer.answer(q.Introduce()).text
    for query in q.Describe(), q.Lens(text), q.StepThrough(text), q.RankHeads(text):
        assert not isinstance(answer := answerer.answer(query, 1), q.Refusal), answer


def test_a_checkpoint_holds_the_adapter_alone_and_the_status_counts_it(adapted, tmp_path):
    _, run = adapted("gpt2")
    stored = safetensors.torch.load_file(run.checkpoints_dir / "step-00000004/weights.safetensors")
    assert len(stored) == 8 and all(".lora_" in name for name in stored)
    # Rank 2 times the inputs and outputs of the block's four matrices.
    assert run.status().trainable == 2 * (16 + 48 + 16 + 16 + 16 + 64 + 64 + 16)
    assert load(pack(run.path, tmp_path / "run.zip")).evaluate() == load(run.path).evaluate()


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_resume_is_exact_without_the_original_model(adapted, data, tmp_path, precision):
    folder = shutil.copytree(adapted("gpt2")[0], tmp_path / "base")
    config = config_for(data, "gpt2", folder, lora=2, save_seconds=0, precision=precision)
    whole, broken = (small.train(create_run(config)) for _ in range(2))
    shutil.rmtree(folder)
    shutil.rmtree(broken.checkpoints_dir / "step-00000004")
    small.assert_same(small.train(broken), whole)


@pytest.mark.parametrize("changes", [{}, {"lora": 0}, {"lora": 4}])
def test_a_new_run_starts_where_the_adapter_stood(adapted, data, changes):
    _, first = adapted("gpt2")
    run = small.train(create_run(config_for(data, "gpt2", first.path, steps=1, **changes)))
    start, end = small.curve(run, "val/loss")[0], small.curve(first, "val/loss")[-1]
    assert start == pytest.approx(end, 1e-5)
    assert run.config().train.lora == changes.get("lora", 2)


def test_a_damaged_base_is_refused(adapted, tmp_path):
    run = shutil.copytree(adapted("gpt2")[1].path, tmp_path / "run")
    content = (base := run / "corpus/model.safetensors").read_bytes()
    base.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(UserError, match=r"model\.safetensors is damaged"):
        load(run)


def test_an_adapter_that_peft_wrote_opens_or_names_what_it_lacks(adapted, tmp_path):
    base = transformers.AutoModelForCausalLM.from_pretrained(adapted("gpt2")[0])
    config = peft.LoraConfig(
        r=2, init_lora_weights=False, fan_in_fan_out=True, task_type="CAUSAL_LM"
    )
    stock = peft.get_peft_model(base, config).eval()
    stock.save_pretrained(folder := tmp_path / "adapter")
    tokenizer = transformers.AutoTokenizer.from_pretrained(adapted("gpt2")[0])
    with torch.no_grad():
        expected = stock(**tokenizer("red dog", return_tensors="pt"))
    ours = load(folder)._answerer._model.scores(tokenizer.encode("red dog"))
    torch.testing.assert_close(ours, expected.logits[0], atol=1e-4, rtol=0)

    settings = json.loads((file := folder / "adapter_config.json").read_text())
    file.write_text(json.dumps(settings | {"base_model_name_or_path": "/gone/base"}))
    with pytest.raises(UserError, match="base model of this adapter is not at /gone/base"):
        load(folder)
    file.write_text(json.dumps(settings | {"target_modules": ["c_fc"]}))
    with pytest.raises(UserError, match="missing adapter keys"):
        load(folder)


def test_replay_swaps_the_adapter_in_one_loaded_base(adapted):
    run = adapted("gpt2")[1]
    kept, query = Checkpoints(run), q.Surprise("red dog")
    first, _ = kept.open(4)
    for step in 0, 4:
        stored, (answerer, _) = load_model(run, step), kept.open(step)
        assert answerer is first
        assert answerer.answer(query) == stored.task.answerer(stored.model).answer(query)


def test_a_translators_tuned_prompt_answers_and_an_encoders_is_refused(adapted):
    def tuned(name, auto, task):
        folder, config = adapted(name)[0], peft.PromptTuningConfig
        model = peft.get_peft_model(
            auto.from_pretrained(folder), config(task_type=task, num_virtual_tokens=6)
        )
        return model.eval(), transformers.AutoTokenizer.from_pretrained(folder)

    with pytest.raises(UserError, match="has a tuned prompt"):
        LiveModel(*tuned("bert", AUTO_CLASSES["mlm"], "FEATURE_EXTRACTION")).answer(q.Introduce())
    torch.manual_seed(0)
    model, tokenizer = tuned("t5", AUTO_CLASSES["translate"], "SEQ_2_SEQ_LM")
    text = "summarize: red dog"
    written = model.generate(**tokenizer(text, return_tensors="pt"), max_new_tokens=6)[0]
    expected = " ".join(tokenizer.decode(written, skip_special_tokens=True).split())
    own, base = (
        LiveModel(each, tokenizer).answer(q.Translate(text, 1)).hypotheses[0]
        for each in (model, model.get_base_model())
    )
    assert own.text.startswith(expected) and own != base


def test_lora_takes_a_higher_rate_and_only_a_pretrained_model():
    rates = [new_config("gpt", None, {"from": "hf:a/b", "lora": rank}).train.lr for rank in (0, 8)]
    assert rates == [5e-5, 5e-4]
    with pytest.raises(UserError, match="adapts a pretrained model"):
        new_config("gpt", None, {"lora": 8})

"""A real `SFTTrainer` with LoRA is chatted with while it trains."""

import datasets
import peft
import pytest
import torch
import transformers
import trl

from tests.engine.probes import hf_models
from tests.engine.tasks.test_chat import stock_answer, turn
from tx_tui.engine import TrainerCallback, load
from tx_tui.engine.runs import queries
from tx_tui.engine.runs.store.collection import find_run

STEPS = 4
QUESTIONS = {
    "tabs": queries.Introduce(),
    "own": queries.Chat("dog", 6, 0, 0, 0),
    "base": queries.ChatWithBase("dog", 6, 0, 0, 0),
    "lens": queries.Lens("dog"),
}


class Viewer(transformers.TrainerCallback):
    def __init__(self):
        self.replies = []

    def on_step_begin(self, *_, **__):
        for slot, query in QUESTIONS.items():
            find_run("sft").mailbox.ask("viewer", queries.Question(slot, query))

    def on_step_end(self, *_, **__):
        replies = find_run("sft").mailbox.take_replies("viewer")
        self.replies.append({reply.question.slot: reply.answer for reply in replies})


def trained(folder, callbacks):
    transformers.set_seed(0)
    chats = [[turn("user", f"dog {n}"), turn("assistant", "red")] for n in range(8)]
    settings = {"max_steps": STEPS, "learning_rate": 0.05, "save_strategy": "no", "bf16": False}
    trainer = trl.SFTTrainer(
        str(folder),
        trl.SFTConfig(str(folder / "out"), use_cpu=True, report_to=[], **settings),
        train_dataset=datasets.Dataset.from_dict({"messages": chats}),
        peft_config=peft.LoraConfig(lora_dropout=0.1, target_modules="all-linear"),
        callbacks=callbacks,
    )
    trainer.train()
    return trainer.model.eval(), trainer.processing_class


@pytest.mark.slow
def test_it_answers_as_it_learns_and_learns_the_same(tmp_path):
    folder, viewer = hf_models.chat_model(tmp_path, eos_token_id=5), Viewer()
    model, tokenizer = trained(folder, [TrainerCallback("sft"), viewer])
    alone, _ = trained(folder, [])
    torch.testing.assert_close(model.state_dict(), alone.state_dict(), atol=0, rtol=0)

    last, base = viewer.replies[-1], load(folder).chat("dog", temperature=0, tokens=6)
    assert last["tabs"].answers(queries.ChatWithBase) and isinstance(last["lens"], queries.Lensed)
    assert [each["base"].text.strip() for each in viewer.replies] == [base] * STEPS
    assert last["own"].text.strip() == stock_answer(alone, tokenizer, [turn("user", "dog")], 6)
    assert last["own"].text.strip() != base

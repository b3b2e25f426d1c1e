"""A Trainer is watched, stopped with a save, resumed into the same run, and asked to generate."""

import json
import time
from importlib.util import find_spec

import tokenizers
import transformers

from tx_tui.engine import TrainerCallback
from tx_tui.engine.runs import queries
from tx_tui.engine.runs.inbox import commands
from tx_tui.engine.runs.store.collection import find_run, list_runs

WORDS = ["[UNK]", "one", "two", "three", "four"]


class Viewer(transformers.TrainerCallback):
    def on_step_begin(self, args, state, control, **_):
        mailbox = find_run("pinned").mailbox
        if state.global_step == 2:
            mailbox.send(commands.Stop())
        mailbox.ask("viewer", queries.Question("writing", queries.Generate("one", 4, 0, 0, 0)))
        time.sleep(0.21)  # the script reads its inbox five times a second


def train(from_checkpoint):
    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({w: n for n, w in enumerate(WORDS)}, "[UNK]")
    )
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    sizes = {"n_embd": 8, "n_layer": 1, "n_head": 1, "bos_token_id": None, "eos_token_id": None}
    transformers.Trainer(
        transformers.GPT2LMHeadModel(transformers.GPT2Config(len(WORDS), **sizes)),
        transformers.TrainingArguments(
            "out", max_steps=6, logging_steps=1, use_cpu=True, report_to=[], disable_tqdm=True
        ),
        transformers.default_data_collator,
        train_dataset=[{"input_ids": [1, 2, 3, 4], "labels": [1, 2, 3, 4]}] * 8,
        processing_class=transformers.PreTrainedTokenizerFast(tokenizer_object=words),
        callbacks=[Viewer(), TrainerCallback("pinned")],
    ).train(resume_from_checkpoint=from_checkpoint)
    (run,) = list_runs()
    return run, (run.status().state, run.status().step)


assert transformers.__version__.startswith("4.57") and not find_spec("textual")
assert train(False)[1] == ("stopped", 3)
run, end = train(True)
assert end == ("finished", 6), end
rows = map(json.loads, run.events_path.read_text().splitlines())
assert [row["step"] for row in rows if "train/loss" in row.get("values", ())] == [1, 2, 3, 4, 5, 6]
(reply,) = run.mailbox.take_replies("viewer")
assert isinstance(reply.answer, queries.Generated) and len(reply.answer.tokens) == 4, reply.answer

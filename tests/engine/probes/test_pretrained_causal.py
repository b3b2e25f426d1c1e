import json

import pytest
import tokenizers
import torch
import transformers
from msgspec.structs import replace

from tests.engine.probes.hf_models import TEXT
from tx_tui.engine.backbones.hf.loading import answerer_for, load_pretrained
from tx_tui.engine.runs import queries

PROMPT = "Rome is\nthe"
GREEDY = queries.Generate(PROMPT, tokens=12, temperature=0, top_k=0, seed=0)


@pytest.fixture
def hf():
    """A GPT-2 with random weights, and a vocabulary of bytes and a few merges."""
    learner = tokenizers.ByteLevelBPETokenizer()
    learner.train_from_iterator(TEXT, 400, 1, False, special_tokens=["<|endoftext|>"])
    learnt = json.loads(learner.to_str())["model"]
    tokenizer = transformers.GPT2Tokenizer(learnt["vocab"], list(map(tuple, learnt["merges"])))
    shape = {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 64, "initializer_range": 0.5}
    config = transformers.GPT2Config(
        vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **shape
    )
    torch.manual_seed(0)
    return transformers.GPT2LMHeadModel(config).eval(), tokenizer


def drawn(answer):
    return [token.drawn.id for token in answer.tokens]


def test_a_saved_model_writes_as_transformers_does_and_answers_every_view(hf, tmp_path):
    model, tokenizer = hf
    for part in hf:
        part.save_pretrained(tmp_path / "gpt2")
    ask = load_pretrained(str(tmp_path / "gpt2")).answer
    prompt = tokenizer(PROMPT, return_tensors="pt")
    expected = model.generate(**prompt, max_new_tokens=12)[0, prompt["input_ids"].shape[1] :]
    assert drawn(ask(GREEDY)) == expected.tolist()
    assert len(ask(replace(GREEDY, text="", tokens=80)).tokens) == 80  # more than its context

    info = ask(queries.Introduce())
    assert {"Generate", "Surprise", "Attend"} <= set(info.capabilities)
    for query in queries.Neighbors(info.word), queries.Pca(info.words), queries.Describe():
        assert not isinstance(ask(query), queries.Refusal)
    assert "".join(ask(queries.Attend(PROMPT)).maps[0].columns) == "Rome␣is↵the"


@torch.no_grad()
def test_a_character_that_takes_several_tokens_is_whole_and_has_all_their_bits(hf):
    model, tokenizer = hf
    words = answerer_for(model, tokenizer, "gpt2").answer(queries.Surprise("Rome ἄνδρα 猫")).words
    assert [word.word for word in words] == ["Rome", "ἄνδρα", "猫"]
    ids = torch.tensor([[0, *tokenizer.encode("Rome ἄνδρα 猫")]])
    nats = model(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
    assert sum(word.bits for word in words) == pytest.approx(nats * 1.442695, rel=1e-4)


def test_each_token_is_read_once(hf):
    model, tokenizer = hf
    lengths = []
    model.get_input_embeddings().register_forward_pre_hook(
        lambda _, inputs: lengths.append(inputs[0].shape[1])
    )
    answerer_for(model, tokenizer, "gpt2").answer(GREEDY)
    assert lengths == [len(tokenizer.encode(PROMPT)), *[1] * 11]


def test_writing_stops_at_the_models_end_of_text(hf):
    model, tokenizer = hf
    whole = drawn(answerer_for(model, tokenizer, "gpt2").answer(GREEDY))
    model.generation_config.eos_token_id = whole[4]
    answer = answerer_for(model, tokenizer, "gpt2").answer(GREEDY)
    assert answer.ended
    assert drawn(answer) == whole[: whole.index(whole[4])]

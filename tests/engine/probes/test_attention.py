import numpy as np
import pytest
import torch

from tx_tui.corpora.tokenization.tokenizer import BOS, EOS, PAD
from tx_tui.engine.backbones.own.masked_lm import RunMaskedLM
from tx_tui.engine.probes.adapters.base import attention_weights
from tx_tui.engine.runs.queries import Attend, Introduce, Translate


def test_there_is_a_labelled_map_for_every_head_and_its_rows_sum_to_one(each_model):
    maps = each_model.ask(Attend(each_model.ask(Introduce()).text)).maps

    kinds = (
        ["encoder"]
        if "FillMask" in each_model.answerer.capabilities
        else ["encoder", "decoder", "cross"]
    )
    assert [(each.kind, each.layer, each.head) for each in maps] == [
        (kind, layer, head) for kind in kinds for layer in range(2) for head in range(2)
    ]
    for each in maps:
        weights = np.array(each.weights)
        assert weights.shape == (len(each.rows), len(each.columns))
        assert weights.sum(axis=1) == pytest.approx(1, abs=1e-5)
        assert np.triu(weights, 1).any() == (each.kind != "decoder")


def test_the_weights_are_those_of_the_formula(word_guesser):
    model, text = word_guesser.model, "marcus et [MASK] librum emit"
    with torch.no_grad():
        x = model.embed(torch.tensor([word_guesser.task.tokenizer.encode(text)]))[0]
        layer = model.layers[0]
        queries, keys, _ = (layer.attention_norm(x) @ layer.attention.qkv.weight.T).split(32, 1)
        expected = (queries[:, 16:] @ keys[:, 16:].T / 32**0.5).softmax(dim=1)

    second_head = word_guesser.ask(Attend(text)).maps[1]

    assert second_head.rows == second_head.columns == text.split()
    assert np.array(second_head.weights) == pytest.approx(expected.numpy(), abs=1e-6)


def test_cross_attention_runs_from_what_is_written_to_the_source(translator):
    text = "Der Hund sieht den Fisch."
    maps = {each.kind: each for each in translator.ask(Attend(text)).maps}
    written = translator.ask(Translate(text)).hypotheses[0].text
    source, target = (
        [translator.task.tokenizer.label(id) for id in translator.task.tokenizer.encode(side)]
        for side in (text, written)
    )
    assert (maps["cross"].rows, maps["cross"].columns) == ([*target, "[EOS]"], [*source, "[EOS]"])
    assert maps["decoder"].rows == maps["decoder"].columns == ["[BOS]", *target]


def test_padding_gets_no_weight(guesser, translator):
    source, target = torch.tensor([[7, 8, EOS, PAD, PAD]]), torch.tensor([[BOS, 7]])
    masked = attention_weights(guesser.model, source)
    pair = attention_weights(translator.model, source, target)
    layers = [*masked["encoder"], *pair["encoder"], *pair["cross"]]
    assert len(layers) == 6
    for weights in layers:
        assert not weights[..., 3:].any()
        assert weights[..., :3].all()


def test_only_a_mask_gives_a_weight_of_zero(word_guesser, monkeypatch):
    weights = torch.tensor([[[[1.0, 0.0], [1e-12, 1.0]]]])
    monkeypatch.setattr(RunMaskedLM, "read", lambda _, row: (row, {"encoder": [weights]}))
    [[_, forbidden], [faint, _]] = word_guesser.ask(Attend("marcus et")).maps[0].weights
    assert forbidden == 0 < faint < 1e-6


def test_too_little_and_too_much_are_refused(each_model):
    assert "Type a sentence" in each_model.ask(Attend(" ")).reason
    assert "Shorten" in each_model.ask(Attend("et " * 40)).reason

import pytest
import torch
from msgspec.structs import replace

from benchmarks.plain import PlainBert, PlainTranslator, by_head, plain_loss
from tx_tui.engine.config.presets import architecture_of, preset_config
from tx_tui.engine.models.bert import ModernBert, NotebookBert
from tx_tui.engine.models.encoder_decoder import EncoderDecoder

BERT = preset_config("cicero", "textbook").model
TRANSLATOR = replace(
    preset_config("translate", "textbook").model, width=32, feed_forward=48, layers=2
)


def twins(model, plain, heads):
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.02 * torch.randn_like(parameter)  # so that norms and biases count
    weights = by_head(dict(model.named_parameters()), heads)
    plain.load_state_dict(weights | dict(plain.named_buffers()))
    return model.eval(), plain.eval()


def assert_same_gradients(model, plain, heads):
    ours = by_head({name: p.grad for name, p in model.named_parameters()}, heads)
    theirs = {name: p.grad for name, p in plain.named_parameters()}
    torch.testing.assert_close(ours, theirs, atol=2e-6, rtol=1e-3)


def padded(vocabulary, lengths):
    ids = torch.randint(5, vocabulary, (len(lengths), max(lengths)))
    return ids * (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None])


def test_the_textbook_bert_has_the_notebooks_size():
    with torch.device("meta"):
        model = NotebookBert(BERT, 20_007, 20_007)
    assert sum(parameter.numel() for parameter in model.parameters()) == 13_436_455


def test_the_textbook_bert_is_the_plain_one():
    torch.manual_seed(0)
    model, plain = twins(NotebookBert(BERT, 20_007, 20_007), PlainBert(BERT, 20_007), BERT.heads)
    ids, truth = padded(20_007, [64, 40, 64, 33]), torch.randint(20_007, (4, 64))
    chosen = (torch.rand(4, 64) < 0.4) & (ids != 0)
    scores = plain(ids)
    torch.testing.assert_close(model(ids), scores, atol=1e-5, rtol=1e-5)

    expected = plain_loss(scores, chosen, truth)
    loss = model.loss(ids, chosen.flatten().nonzero()[:, 0], truth[chosen], 0) / chosen.sum()
    torch.testing.assert_close(loss, expected)
    torch.autograd.backward([loss, expected])
    assert_same_gradients(model, plain, BERT.heads)


@pytest.mark.parametrize("training", [False, True], ids=["with a mask", "by the causal kernel"])
def test_the_textbook_translator_is_the_plain_one(training):
    torch.manual_seed(0)
    config = replace(TRANSLATOR, dropout=0, inner_dropout=0)
    model, plain = twins(
        EncoderDecoder(config, 90, 60), PlainTranslator(config, 90, 60), TRANSLATOR.heads
    )
    model.train(training)
    source, target, truth = padded(90, [9, 4, 1]), padded(60, [3, 7, 5]), padded(60, [7, 7, 7])
    real = target != 0
    scores = plain(source, target)
    torch.testing.assert_close(model(source, target)[real], scores[real], atol=1e-5, rtol=1e-5)

    expected = plain_loss(scores, real, truth, smoothing=0.1)
    loss = model.loss(source, target, real.flatten().nonzero()[:, 0], truth[real], 0.1) / real.sum()
    torch.testing.assert_close(loss, expected)
    torch.autograd.backward([loss, expected])
    assert_same_gradients(model, plain, TRANSLATOR.heads)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("kind", [NotebookBert, ModernBert])
@pytest.mark.parametrize("wanted", [[], [0, 9]], ids=["nothing chosen", "in a row of padding"])
def test_loss_and_gradients_are_finite_in_odd_batches(kind, dtype, wanted):
    model = kind(replace(BERT, width=16, feed_forward=16, layers=2), 30, 30)
    wanted = torch.tensor(wanted, dtype=torch.long)
    with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
        loss = model.loss(padded(30, [8, 0]), wanted, wanted + 5, 0.1)
    loss.backward()
    assert loss.isfinite()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize(
    ("kind", "task", "preset"),
    [
        (NotebookBert, "cicero", "textbook"),
        (ModernBert, "cicero", "best"),
        (EncoderDecoder, "copy", "textbook"),
    ],
)
def test_the_size_is_known_without_building_the_model(kind, task, preset):
    config = preset_config(task, preset).model
    with torch.device("meta"):
        model = kind(config, 100, 100)
    in_layers = [
        parameter.numel()
        for name, parameter in model.named_parameters()
        if parameter.dim() == 2 and name.startswith(("layers.", "encoder.", "decoder."))
    ]
    assert architecture_of(config).layer_weights(config) == sum(in_layers)

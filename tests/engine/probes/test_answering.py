import copy
import math
import unicodedata

import msgspec
import pytest
import torch
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tests.engine.probes.conftest import tiny
from tx_tui.corpora.common.printable import printable
from tx_tui.engine.runs import queries as q

ODD = [
    *("", " ", "[MASK]", "MASK", "[/x]", "[bold]", "\x1b[31m", "\x00", "\ud800", "[PAD]", "[EOS]"),
    *(
        "λόγος",
        "猫が好き",
        "👩‍👩‍👧",
        "ma\u0301tto",
        "\u0301",
        "MARCUS",
        "Bär",
        "et",
        "▁",
        "##",
        "\u200b",
    ),
    *("+", " - ", ".", '"', "\n", "a" * 200),
]
odd_text = st.lists(st.sampled_from(ODD) | st.text(max_size=4), max_size=6).map("".join)


def every_query(text):
    words = tuple(text.split(" "))
    return [
        q.FillMask(text, track=words),
        q.Surprise(text),
        q.Translate(text, beam=2, reference=text),
        q.Attend(text),
        q.Neighbors(text),
        q.Pca(words),
        q.ContextPca(text),
        q.ContextPca(words[0], (text, f"{text} et")),
    ]


def opening_queries(answerer):
    opening = answerer.answer(q.Introduce())
    asked = [q.Attend(opening.text), q.Neighbors(opening.word), q.Pca(opening.words), q.Describe()]
    if "FillMask" in opening.capabilities:
        return [*asked, q.FillMask(opening.text), q.Surprise(opening.text)]
    return [*asked, q.Translate(opening.text, 2, opening.truth)]


def assert_travels(answer):
    """JSON has no NaN, so this also finds numbers that are not finite."""
    assert msgspec.json.decode(msgspec.json.encode(answer), type=q.AnyAnswer) == answer
    if isinstance(answer, q.Refusal):
        assert answer.reason == printable(answer.reason)


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=odd_text)
@example(text="")
@example(text="[MASK] [MASK][MASK]")
@example(text="Tiro et [MASK] navem emit, 猫! " * 12)
def test_odd_input_is_answered_or_refused(each_model, text):
    for query in every_query(text):
        assert_travels(each_model.ask(query))


def test_decomposed_and_composed_accents_give_the_same_answers(each_model):
    for text in "mátto", "Bär überholt [MASK] mátto":
        decomposed = unicodedata.normalize("NFD", text)
        assert decomposed != text
        for one, other in zip(every_query(text), every_query(decomposed), strict=True):
            first, second = each_model.ask(one), each_model.ask(other)
            if isinstance(first, q.Filled):  # tracked words are named as they were typed
                assert [[c.p for c in row] for row in first.tracked] == [
                    [c.p for c in row] for row in second.tracked
                ]
                first, second = first.masks, second.masks
            assert first == second


def test_the_introduction_works_in_every_view(each_model):
    for query in opening_queries(each_model.answerer):
        answer = each_model.ask(query)
        assert not isinstance(answer, q.Refusal)
        assert not getattr(answer, "unknown", None)


@pytest.mark.parametrize("preset", ["quick", pytest.param("textbook", marks=pytest.mark.quality)])
@pytest.mark.slow
def test_cicero_opens_with_the_notebooks_words_and_all_nine_names_plot(preset, home, mirror):
    atticus = tiny(home, "cicero", preset, "atticus")
    opening = atticus.ask(q.Introduce())
    assert (opening.word, opening.words[-1]) == ("fero", "pontius")
    assert len(atticus.ask(q.Pca(opening.words)).points) == 9
    filled = atticus.ask(q.FillMask(opening.text, track=(opening.truth,)))
    assert (len(filled.tracked[0]), filled.unknown) == (1, [])


def test_a_new_number_is_not_an_unknown_word(home):
    numbers = tiny(home, "translate", "quick", "numbers")
    assert numbers.ask(q.Translate(numbers.ask(q.DrawExample(0)).text)).unknown == []


def test_asking_leaves_the_model_and_the_random_state_as_they_were(each_model):
    model, random_state = each_model.model, torch.get_rng_state()
    weights = copy.deepcopy(model.state_dict())
    for query in [*opening_queries(each_model.answerer), q.ShowBatch(), q.DrawExample(3)]:
        each_model.ask(query, step=2)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert all(torch.equal(weights[name], now) for name, now in model.state_dict().items())
    assert not any(module.training or module._forward_hooks for module in model.modules())


def test_answers_follow_the_weights_and_a_diverged_model_is_refused(each_model):
    model = copy.deepcopy(each_model.model)
    answerer = each_model.task.answerer(model)
    asked = [query for query in opening_queries(answerer) if query != q.Describe()]
    before = [answerer.answer(query) for query in asked]
    for weight in model.parameters():
        weight.data.mul_(1.5)
    assert all(answerer.answer(query) != old for query, old in zip(asked, before, strict=True))
    for weight in model.parameters():
        weight.data.fill_(math.nan)
    assert all("diverged" in answerer.answer(query).reason for query in asked)
    assert isinstance(answerer.answer(q.Describe()), q.Description)


def test_a_masked_example_comes_from_validation_text_and_can_be_hit(guesser):
    tokenizer = guesser.task.tokenizer
    held_out = " ".join(map(str, guesser.task.corpus.texts("val").words.ids))
    examples = [guesser.ask(q.DrawExample(index)) for index in range(-2, 20)]
    assert len(set(examples)) > 15
    for drawn in examples:
        assert drawn.text.count("[MASK]") == len(tokenizer.encode(drawn.truth)) == 1
        whole = tokenizer.encode(drawn.text.replace("[MASK]", drawn.truth))
        assert " ".join(map(str, whole)) in held_out


def test_every_validation_pair_is_drawn_in_turn(translator):
    pairs = translator.task.corpus.pairs("val").texts
    drawn = [translator.ask(q.DrawExample(index)) for index in range(len(pairs))]
    assert sorted((each.text, each.truth) for each in drawn) == sorted(map(tuple, pairs))


def test_the_masked_batch_is_the_steps_own(ending_guesser):
    guesser = ending_guesser
    batch, tokenizer = guesser.task.batch(7), guesser.task.tokenizer
    answer = guesser.ask(q.ShowBatch(rows=100), step=7)

    assert answer.shape == batch.ids.shape
    assert [[token.seen for token in row] for row in answer.rows] == [
        list(map(tokenizer.label, row)) for row in batch.ids
    ]
    tokens = [token for row in answer.rows for token in row]
    for action, count in answer.actions.items():
        assert 0 < count == sum(token.action == action for token in tokens)
    chosen = [token for token in tokens if token.action in ("masked", "replaced", "kept")]
    assert all(token.truth in tokenizer.counts for token in chosen)
    endings = [tokenizer.encode(token.truth)[-1] for token in chosen]
    assert endings == batch.truth.take(batch.chosen).tolist()
    assert guesser.ask(q.ShowBatch(), step=0) == guesser.ask(q.ShowBatch(), step=1)


@pytest.mark.parametrize("step", range(1, 7))
def test_a_padded_row_is_among_those_shown(guesser, step):
    batch, answer = guesser.task.batch(step), guesser.ask(q.ShowBatch(rows=1), step=step)
    (place,), (row,) = answer.places, answer.rows
    assert row[-1].action == "padding"
    assert [token.seen for token in row] == list(
        map(guesser.task.tokenizer.label, batch.ids[place])
    )


def test_the_pair_batch_is_the_steps_own_with_the_target_shifted(translator):
    batch, answer = translator.task.batch(3), translator.ask(q.ShowBatch(rows=4), step=3)
    assert (answer.source_shape, answer.target_shape) == (batch.source.shape, batch.target.shape)
    sources = [list(map(translator.task.tokenizer.label, row)) for row in batch.source]
    assert len(answer.rows) == 4
    for place, row in zip(answer.places, answer.rows, strict=True):
        end = row.target.index("[EOS]")
        assert row.source == sources[place]
        assert row.decoder_input[: end + 1] == ["[BOS]", *row.target[:end]]


def test_only_the_blocks_of_a_stack_are_numbered(guesser):
    layers = guesser.ask(q.Describe()).layers
    assert [layer.kind for layer in layers if layer.name.isdecimal()] == ["EncoderLayer"] * 2
    assert "gelu" in [layer.name for layer in layers]


def test_the_description_counts_each_parameter_once(each_model):
    answer = each_model.ask(q.Describe())
    top = {layer.name: layer for layer in answer.layers if layer.depth == 0}
    total = sum(weight.numel() for weight in each_model.model.parameters())
    tokenizer = each_model.task.tokenizer

    assert answer.parameters == total == sum(layer.parameters for layer in top.values())
    assert (answer.layers[0].name, answer.layers[-1].name) == ("embedding", "output")
    assert top["embedding"].shape == (*answer.input_shape, 32)
    assert top["embedding"].parameters == tokenizer.size * 32
    assert top["output"].shape[-1] == tokenizer.output_size
    assert top["output"].shared == each_model.task.config.model.tie_embeddings
    names = [layer.name for layer in answer.layers]
    assert names.index("qkv") < names.index("softmax") < names.index("out")


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_a_model_on_the_gpu_gives_the_same_answers(each_model):
    on_gpu = each_model.task.answerer(copy.deepcopy(each_model.model).cuda())
    opening = each_model.ask(q.Introduce())
    for query in [*opening_queries(on_gpu), q.ContextPca(opening.word), q.Pca((opening.word,))]:
        assert type(on_gpu.answer(query)) is type(each_model.ask(query))
    here, there = (a.answer(q.Attend(opening.text)) for a in (each_model.answerer, on_gpu))
    torch.testing.assert_close(here.maps[0].weights, there.maps[0].weights, atol=1e-4, rtol=0)
    torch.testing.assert_close(each_model.answerer.word_vectors()[1], on_gpu.word_vectors()[1])

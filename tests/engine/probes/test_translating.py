import math

import pytest
from sacrebleu import sentence_chrf

from tx_tui.corpora.errors import UserError
from tx_tui.engine.models.decoding import beam_search
from tx_tui.engine.runs.queries import Translate, Unknown

FIRST, SECOND = "Der Hund überholt den Bär.", "Der Löwe ruft den Fisch."


def test_a_trained_model_translates_and_is_scored_against_the_reference(translator):
    answer = translator.ask(Translate(FIRST, beam=3, reference="The dog passes the bear."))

    best = answer.hypotheses[0]
    assert best.text.startswith("The ")
    assert answer.chrf == sentence_chrf(best.text, ["The dog passes the bear."]).score
    scores = [hypothesis.score for hypothesis in answer.hypotheses]
    assert len(scores) > 1
    assert scores == sorted(scores, reverse=True)
    assert (answer.unknown, answer.note) == ([], "")


def test_a_words_confidence_is_the_product_over_its_pieces(translator):
    tokenizer = translator.task.tokenizer
    [[decoded]] = beam_search(translator.model, [tokenizer.encode(FIRST)])
    [best] = translator.ask(Translate(FIRST)).hypotheses

    expected = []
    for id, log_prob in zip(decoded.ids, decoded.log_probs, strict=False):
        if tokenizer.backend.id_to_token(id).startswith("▁"):
            expected.append(1)
        expected[-1] *= math.exp(log_prob)
    assert len(decoded.ids) > len(expected)
    assert [word.token for word in best.words] == best.text.split()
    assert [word.p for word in best.words] == pytest.approx(expected)


def test_long_text_is_translated_sentence_by_sentence(translator):
    one, two = (translator.ask(Translate(text, 2)).hypotheses[0].text for text in (FIRST, SECOND))
    answer = translator.ask(Translate(f"{FIRST} {SECOND}\n" * 10, beam=2))
    assert answer.hypotheses[0].text == " ".join([one, two] * 10)
    assert "20 sentences" in answer.note


def test_a_sentence_that_the_model_cannot_read_is_refused_and_not_cut(translator):
    assert "reads 31" in translator.ask(Translate("Der " * 32)).reason
    assert "used to" in translator.ask(Translate("Der " * 31)).note


def test_blank_in_is_blank_out(translator):
    assert [each.text for each in translator.ask(Translate("  ", beam=4)).hypotheses] == [""]


def test_an_unknown_word_is_marked(translator):
    assert translator.ask(Translate("Der Hnud")).unknown == [Unknown("Hnud", ["Hund"])]


def test_lines_stay_aligned_and_come_out_as_they_do_alone(translator):
    lines = ["", FIRST, " \t", f"{SECOND} {FIRST} {SECOND}", "\x1b", SECOND]
    alone = [translator.ask(Translate(line, beam=2)).hypotheses[0].text for line in lines]
    assert translator.answerer.translate_lines(lines, beam=2) == alone
    assert [bool(line) for line in alone] == [False, True, False, True, False, True]
    assert translator.answerer.translate_lines([], beam=1) == []


def test_a_line_that_is_too_long_is_named(translator, guesser):
    with pytest.raises(UserError, match=r"^Line 2: .* 40 tokens"):
        translator.answerer.translate_lines([FIRST, "Der " * 40], beam=1)
    with pytest.raises(UserError, match="It fills masks"):
        guesser.answerer.translate_lines([FIRST], beam=1)

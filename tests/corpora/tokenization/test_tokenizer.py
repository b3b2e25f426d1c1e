import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpora.helpers import sentences
from tx_tui.corpora.prepare import prepare
from tx_tui.corpora.spec import DataSpec
from tx_tui.corpora.tokenization.tokenizer import BOS, EOS, MASK, PAD, SPECIALS, UNK
from tx_tui.corpora.tokenization.words import normalize, split_words

LETTERS = "abcdefgilmnoprstuvABéüΟΣοςσ猫0123456789.,;:?!'\"()[]-—„“”…"
text = st.text(LETTERS + "    \t\xa0\xad\x1b\x1c\u0301\u2028▁")


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizers")
    lines = [f"{line} bene vales {LETTERS[n % 20 :]} {n}" for n, line in enumerate(sentences(200))]
    (folder / "texts").write_text("\n".join(lines), "utf-8")
    (folder / "pairs").write_text("\n".join(f"{line}\t{line}" for line in lines), "utf-8")
    made = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TX_TUI_HOME", str(folder))
        for kind in "texts", "pairs":
            for tokenizer in "words", "subwords":
                spec = DataSpec(
                    source=str(folder / kind), tokenizer=tokenizer, vocab_size=300, lowercase=True
                )
                made[kind, tokenizer] = prepare(spec, kind).tokenizer
    return made


@given(text)
def test_hf_subwords_agree_on_raw_pairs(learnt, text):
    tokenizer = learnt["pairs", "subwords"]
    ids = tokenizer.encode(text)
    assert ids == tokenizer.backend.encode(text).ids
    assert ids == [id for word in tokenizer.words(text) for id in word.ids]
    assert UNK in ids or tokenizer.decode(ids) == normalize(text, lowercase=True)


@pytest.mark.parametrize("model", ["words", "subwords"])
@given(text)
def test_hf_ids_agree_on_words_already_split(learnt, model, text):
    tokenizer = learnt["texts", model]
    words = split_words(text, lowercase=True)
    assert tokenizer.backend.encode(words, is_pretokenized=True).ids == tokenizer.encode(text)


@pytest.mark.parametrize("model", ["words", "subwords"])
def test_hf_ids_agree_on_an_ordinary_sentence(learnt, model):
    tokenizer, sentence = learnt["texts", model], 'Bene, "vales" (bene) [MASK]? Vales.'
    assert tokenizer.backend.encode(sentence).ids == tokenizer.encode(sentence)


def test_only_a_mask_can_be_typed(learnt):
    for (kind, _), tokenizer in learnt.items():
        assert list(map(tokenizer.label, range(len(SPECIALS)))) == list(SPECIALS)
        ids = tokenizer.encode(" ".join(SPECIALS))
        assert not {PAD, BOS, EOS} & set(ids)
        assert ids.count(MASK) == (kind == "texts")


def test_an_unknown_word_is_one_token(learnt):
    tokenizer = learnt["texts", "words"]
    assert tokenizer.encode("Valse") == [UNK]
    assert tokenizer.decode([BOS, *tokenizer.encode("bene, valse"), EOS, PAD]) == "bene, [UNK]"


@pytest.mark.parametrize("kind", ["texts", "pairs"])
def test_pieces_are_marked_as_pieces(learnt, kind):
    tokenizer = learnt[kind, "subwords"]
    (word,) = tokenizer.words("valesbene")
    first, *rest = map(tokenizer.label, word.ids)
    assert first == "vales" and rest and all(label.startswith("##") for label in rest)
    whole = set(map(tokenizer.label, tokenizer.whole_word_ids()))
    assert {"bene", "vales"} <= whole <= set(tokenizer.counts)

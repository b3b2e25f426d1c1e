import functools

import pytest
import torch
import transformers

from tests.engine.probes import hf_models
from tx_tui.corpora.errors import Caution, UserError
from tx_tui.engine import load
from tx_tui.engine.hosting.serving import read_only
from tx_tui.engine.runs import queries as q
from tx_tui.engine.runs.store.targets import is_pretrained

TEXT = "A black dog"
CODES = {"mbart50": ("de_DE", "fr_XX"), "m2m100": ("de", "fr"), "nllb": ("deu_Latn", "fra_Latn")}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return functools.cache(lambda name: getattr(hf_models, name)(tmp_path_factory.mktemp(name)))


def first_tokens(model):
    maps = {each.kind: each for each in model.attention(TEXT)}
    return maps["encoder"].columns[0], maps["decoder"].columns[1]


@pytest.mark.parametrize("name", CODES)
def test_a_pair_translates_as_stock_code_does(saved, name):
    source, target = CODES[name]
    model = load(saved(name), pair="de-fr")
    tokenizer = transformers.AutoTokenizer.from_pretrained(saved(name), src_lang=source)
    hf = transformers.AutoModelForSeq2SeqLM.from_pretrained(saved(name))
    tags = [f"__{code}__" if name == "m2m100" else code for code in CODES[name]]
    with torch.no_grad():
        written = hf.generate(
            **tokenizer(TEXT, return_tensors="pt"),
            decoder_start_token_id=tokenizer.eos_token_id,
            forced_bos_token_id=tokenizer.convert_tokens_to_ids(tags[1]),
            forced_eos_token_id=None,
            max_new_tokens=5,
        )
    expected = "".join(tokenizer.decode(written[0, 2:], skip_special_tokens=True).split())
    assert "".join(model.translate(TEXT, beam=1).split()).startswith(expected)
    assert list(first_tokens(model)) == tags
    assert list(first_tokens(load(saved(name), pair=f"{source}-{target}"))) == tags


@pytest.mark.parametrize(
    ("pair", "tags"),
    [
        ("AR-zh", ("arb_Arab", "zho_Hans")),
        ("no-zh_Hant", ("nob_Latn", "zho_Hant")),
        ("fa-ger", ("pes_Arab", "deu_Latn")),
    ],
)
def test_plain_codes_find_the_written_language(saved, pair, tags):
    assert first_tokens(load(saved("nllb"), pair=pair)) == tags


@pytest.mark.parametrize("name", CODES)
def test_without_a_pair_the_user_is_told(saved, name):
    with pytest.warns(Caution, match=r"takes every text for en.*--pair de-en"):
        model = load(saved(name))
    assert {each.kind for each in model.attention(TEXT)} == {"encoder", "decoder", "cross"}


@pytest.mark.parametrize(
    ("name", "pair", "cause"),
    [
        ("nllb", "la-en", "no language 'la'"),
        ("mbart50", "german", "not a pair"),
        ("t5", "de-en", "Choose from en-de"),
    ],
)
def test_a_pair_that_the_model_lacks_is_refused(saved, name, pair, cause):
    with pytest.raises(UserError, match=cause):
        load(saved(name), pair=pair)


def test_the_app_gives_the_pair_after_the_name(saved):
    target = f"{saved('mbart50')} --pair fi-ja"
    assert is_pretrained(target)
    answerer, _ = read_only._pretrained(target, lambda *_: None)(None)
    assert answerer.answer(q.Attend(TEXT)).maps[0].columns[0] == "fi_FI"


def test_t5_needs_only_its_sentencepiece_model(tmp_path):
    folder = hf_models.t5(tmp_path)
    (folder / "pieces.model").rename(folder / "spiece.model")
    for file in folder.glob("tokenizer*.json"):
        file.unlink()
    tokens = [each.token for each in load(folder, pair="en-de").tokenize("dog")]
    assert "".join(tokens).replace("##", "") == "translateEnglishtoGerman:dog"

"""The real corpora under the presets' settings."""

from pathlib import Path

import pytest
import sacrebleu
import tokenizers

from tests.corpora.helpers import runs_of_eight, spelled, texts, written_splits
from tx_tui.corpora.prepare import prepare
from tx_tui.corpora.records import GAP
from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec
from tx_tui.corpora.tokenization.greek import one_form
from tx_tui.corpora.tokenization.tokenizer import UNK
from tx_tui.corpora.tokenization.words import fold_spelling, split_words
from tx_tui.engine.config.presets import preset_config

EXAMPLES = "fero antonius caesar pompei galba catilina cornificius scipio lucullus pontius"


def prepared(task, preset, source=None):
    return prepare(preset_config(task, preset, source).data, "pairs")


def hf_tokenizer(corpus):
    return tokenizers.Tokenizer.from_file(str(corpus.folder / "tokenizer.json"))


def test_shakespeare_is_split_by_characters_and_keeps_its_lines(mirror):
    whole = (mirror / "shakespeare/input.txt").read_text()
    records = read(DataSpec(source="shakespeare"), "texts", verbatim=True)
    assert written_splits(records) == {"train": [whole[:1_003_854]], "val": [whole[1_003_854:]]}


def test_latin_has_one_edition_of_each_work_and_holds_out_several_authors():
    latin, cicero = CATALOG["latin"], CATALOG["cicero"]
    splits = {Path(file.path).name: latin.split_of(Path(file.path)) for file in latin.files}
    assert len({tuple(name.split(".")[:2]) for name in splits}) == len(splits)
    assert all("-lat" in name for name in splits)
    for split, works in latin.held_out.items():
        names = [name for name in splits if splits[name] == split]
        assert len(names) == len(works) and len({name.split(".")[0] for name in names}) > 5
    assert set(cicero.held_out["test"]) < set(latin.held_out["test"])


@pytest.mark.parametrize("preset", ["textbook", pytest.param("quick", marks=pytest.mark.quality)])
@pytest.mark.slow
def test_cicero(mirror, preset):
    spec = preset_config("cicero", preset).data
    as_read = map(one_form, texts("atticus"))
    as_read = map(fold_spelling, as_read) if spec.fold_spelling else as_read
    letters = [word for letter in as_read for word in split_words(letter, lowercase=True)]
    letters = [word for word in letters if word != GAP]
    cut = int(0.9 * len(letters))
    held_out = runs_of_eight(letters[cut:])
    assert held_out & runs_of_eight(letters[:cut])  # there is something to drop
    corpus = prepare(spec, "texts")
    train, val = spelled(corpus, "train"), spelled(corpus, "val")
    assert all(
        ours == word or "[UNK]" in ours for ours, word in zip(val, letters[cut:], strict=True)
    )
    assert held_out.isdisjoint(zip(*(train[n:] for n in range(8)), strict=False))
    assert set(corpus.tokenizer.counts) == set(train)

    focus = train[corpus.texts("train").focus_start :]
    assert focus[:50] == letters[:50] and focus[-5:] == letters[cut - 5 : cut]
    assert 0.99 * cut < len(focus) < cut
    assert (len(train) > 1_200_000) == (spec.source == "cicero")

    if spec.source == "cicero":
        test = spelled(corpus, "test")
        assert len(test) > 20_000 and runs_of_eight(test).isdisjoint(runs_of_eight(focus))

    assert UNK not in corpus.tokenizer.encode(EXAMPLES)
    theirs = hf_tokenizer(corpus).encode(letters[cut:], is_pretokenized=True).ids
    assert theirs == corpus.texts("val").words.ids.tolist()


@pytest.mark.parametrize(
    ("task", "source"),
    [
        ("copy", "copy"),
        ("translate", "numbers"),
        pytest.param("translate", "multi30k", marks=pytest.mark.quality),
    ],
)
@pytest.mark.slow
def test_pairs_decode_to_their_text_and_hf_ids_agree(mirror, task, source):
    corpus = prepared(task, "quick", source)
    val, tokenizer, theirs = corpus.pairs("val"), corpus.tokenizer, hf_tokenizer(corpus)
    for index, pair in enumerate(val.texts):
        for text, ids in zip(pair, (val.source[index], val.target[index]), strict=True):
            assert ids.tolist() == tokenizer.encode(text) == theirs.encode(text).ids
            assert tokenizer.decode(ids) == " ".join(text.split())
    assert corpus.pairs("train").target.ids.max() == tokenizer.output_size - 1
    assert corpus.summary.licence and corpus.summary.credit


@pytest.mark.quality
def test_textbook_words_decode_well_enough_for_bleu(mirror):
    corpus = prepared("translate", "textbook")
    val, theirs = corpus.pairs("val"), hf_tokenizer(corpus)
    for side, sequences in enumerate([val.source, val.target]):
        known = []
        for index, pair in enumerate(val.texts):
            words = split_words(pair[side], lowercase=False)
            assert theirs.encode(words, is_pretokenized=True).ids == sequences[index].tolist()
            if UNK not in sequences[index]:
                known.append((corpus.tokenizer.decode(sequences[index]), pair[side]))
        decoded, references = zip(*known, strict=True)
        assert len(known) > 500 and sacrebleu.corpus_bleu(decoded, [references]).score > 99.5

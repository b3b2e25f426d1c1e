from hypothesis import given
from hypothesis import strategies as st
from num2words import num2words

from tests.corpora.helpers import pairs
from tx_tui.corpora.sources.generated import (
    copy_records,
    english_number,
    german_number,
    number_records,
)


def assert_spelt_rightly(number):
    assert english_number(number) == num2words(number).replace(",", "").replace(" and", "")
    # num2words says einhunderteinstausend, where German has einhunderteintausend.
    assert german_number(number) == num2words(number, lang="de").replace("einst", "eint")


def test_small_numbers_agree_with_num2words():
    for number in [*range(1200), 100_000, 101_001, 999_999]:
        assert_spelt_rightly(number)


@given(st.integers(0, 999_999))
def test_large_numbers_agree_with_num2words(number):
    assert_spelt_rightly(number)


def assert_held_out(splits):
    train, val, test = (set(splits[name]) for name in ("train", "val", "test"))
    assert (len(val), len(test)) == (500, 1000)
    assert not (train & val or train & test or val & test)


def test_held_out_numbers_are_new_but_their_words_are_not():
    splits = number_records("de", "en").splits
    assert_held_out(splits)
    known = {word for _, english in splits["train"] for word in english.replace("-", " ").split()}
    assert len(known) == 30  # 0 to 19, eight tens, hundred and thousand
    assert pairs("numbers", pair="en-de")[0] == splits["train"][0][::-1]


def test_copy_has_eleven_symbols_and_every_length():
    splits = copy_records().splits
    assert_held_out(splits)
    assert all(source == target for split in splits.values() for source, target in split)
    train = [source.split() for source, _ in splits["train"]]
    assert {symbol for row in train for symbol in row} == set(map(str, range(11)))
    assert set(map(len, train)) == set(range(1, 11))
    assert {len(source.split()) for source, _ in splits["test"]} == set(range(2, 11))

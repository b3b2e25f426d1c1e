"""Damaged Latin whose true readings are known, for `workbench.py`."""

import random
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import regex

from tx_tui.corpora.common.home import cache_dir
from tx_tui.corpora.leiden.gaps import with_masks
from tx_tui.corpora.records import GAP
from tx_tui.corpora.sources.catalog import CATALOG
from tx_tui.corpora.sources.download import fetch
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec, no_progress
from tx_tui.corpora.tokenization.words import TYPED_MASK, loosely

SLIPS = 30

_PLINY, _CICERO = "phi1318.", "phi0474."
_WORD = regex.compile(r"(\p{P}*)([A-Z]?[a-z]+)(\p{P}*)")
_LOST, _LEAST_LETTERS, _REACH = 3, 7, 15
_PASSAGE_WORDS, _LEAST_SLIP_LETTERS = 4000, 4
_LETTERS = "abcdefghilmnopqrstux"

Words = Sequence[str]  # between spaces, with their punctuation


class Case(NamedTuple):
    before: str
    truth: str
    after: str
    cut: int = 0
    """Where the lost letters begin; 0 if the whole word is lost."""

    @property
    def text(self) -> str:
        left = f"{self.truth[: self.cut]}[{'.' * _LOST}]{self.truth[self.cut + _LOST :]}"
        return self.before + (left if self.cut else "[MASK]") + self.after

    def expression(self, key: str) -> str:
        left = rf"{key[: self.cut]}\p{{L}}{{{_LOST}}}{key[self.cut + _LOST :]}"
        return left if self.cut else r"\p{L}+"


def _latin() -> list[Path]:
    return fetch("latin", no_progress)


def pliny() -> str:
    return str(next(path for path in _latin() if path.name.startswith(_PLINY)))


def validation_works() -> list[str]:
    """But for Cicero's, which his model has trained on."""
    works = (path for path in _latin() if CATALOG["latin"].split_of(path) == "val")
    return [str(path) for path in works if not path.name.startswith(_CICERO)]


def latin_library() -> str:
    folder, left_out = cache_dir() / "latin-without-pliny", {pliny(), *validation_works()}
    folder.mkdir(exist_ok=True)
    for path in _latin():
        if str(path) not in left_out and not (folder / path.name).exists():
            shutil.copy(path, folder)
    return str(folder)


def words_of(source: str) -> Words:
    """Without the marks that would read as an editor's."""
    text = " ".join(each.text for each in read(DataSpec(source=source), "texts").all())
    return regex.sub(rf"[][<>{{}}()|/†*{GAP}]|\.( ?\.)+", " ", text).split()


def letters_of(word: str) -> str:
    match = _WORD.fullmatch(word)
    return match[2] if match else ""


def _case(words: Words, at: int, cut: int) -> Case:
    opening, truth, closing = words[at].partition(letters_of(words[at]))
    before = " ".join([*words[max(0, at - _REACH) : at], opening])
    return Case(before, truth, " ".join([closing, *words[at + 1 : at + 1 + _REACH]]), cut)


def _has_one_gap(case: Case) -> bool:
    """An edition's own dashes or crosses may read as further gaps."""
    return len(TYPED_MASK.findall(with_masks(case.text))) == 1


def _drawn(words: Words, least_letters: int, count: int) -> list[int]:
    long = [at for at, word in enumerate(words) if len(letters_of(word)) >= least_letters]
    return random.Random(0).sample(long, min(count, len(long)))


def lost_words(words: Words, count: int) -> list[Case]:
    return list(filter(_has_one_gap, (_case(words, at, 0) for at in _drawn(words, 1, count))))


def broken_words(words: Words, count: int) -> list[Case]:
    """Three letters are lost from inside a word of seven or more."""
    draw = random.Random(0)
    cases = [
        _case(words, at, draw.randrange(1, len(letters_of(words[at])) - _LOST))
        for at in _drawn(words, _LEAST_LETTERS, count)
    ]
    return list(filter(_has_one_gap, cases))


def passages(words: Words, count: int) -> list[Words]:
    starts = range(0, len(words) - _PASSAGE_WORDS + 1, _PASSAGE_WORDS)
    starts = starts[:: max(1, len(starts) // max(1, count))][:count]
    return [words[start : start + _PASSAGE_WORDS] for start in starts]


def with_slips(
    words: Words, draw: random.Random, fits: Callable[[str], bool], count: int = SLIPS
) -> tuple[Words, dict[int, str]]:
    """Changes one letter in some words of four or more. Returns the true words too, by number."""
    changed, planted = list(words), dict[int, str]()
    long = [at for at, word in enumerate(words) if len(letters_of(word)) >= _LEAST_SLIP_LETTERS]
    while len(planted) < count:
        truth = letters_of(words[at := draw.choice(long)])
        cut, letter = draw.randrange(len(truth)), draw.choice(_LETTERS)
        slip = truth[:cut] + (letter.upper() if truth[cut].isupper() else letter) + truth[cut + 1 :]
        if loosely(slip) != loosely(truth) and fits(slip):
            changed[at], planted[at] = words[at].replace(truth, slip), truth
    return changed, planted

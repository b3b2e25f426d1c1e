"""Text into words, by nltk's Punkt and word tokenizer. Neither needs a data file."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain

import regex

from tx_tui.corpora.common.scripts import UNSPACED
from tx_tui.corpora.limits import MAX_WORD_CHARACTERS
from tx_tui.corpora.tokenization import greek

WORD_START = "▁"
WORD_END = "</w>"
MASK_WORD = "[MASK]"

# Noncharacters stand in for a mask while nltk works, which would split `[MASK]` in three.
_STAND_IN = "\ufdd0\ufdd0"
TYPED_MASK = re.compile(r"(?i:\[MASK\])|\bMASK\b")

# Control characters that aren't spaces, soft hyphens, stray BOMs and the stand-in.
INVISIBLE = r"\u0000-\u0008\u000e-\u001b\u007f-\u0084\u0086-\u009f\u00ad\ufeff\ufdd0"
_INVISIBLE = re.compile(rf"[{INVISIBLE}\ud800-\udfff]")

# In scripts without spaces each character counts as a word, as in BERT. So does the punctuation
# of other scripts, which nltk leaves attached.
STANDS_ALONE = rf"(?:{UNSPACED}|[、。「」『』《》（），：；！？،؛؟।॥…])\p{{M}}*|·(?!\w)"
_ALONE = regex.compile(f"({STANDS_ALONE}|{_STAND_IN})")
_WORD_SIZED = re.compile(rf".{{1,{MAX_WORD_CHARACTERS}}}")

# In most sentences nltk's word tokenizer would only set the punctuation apart. Doing that in one
# pass gives the same words several times faster. `M.` keeps its stop unless it ends the sentence.
_MARKS = r";?!()\[\]«»“”‘’„—–"
_PLAIN = re.compile(rf"(?:[\w {_MARKS}]++|[,:](?= )|(?<=\w)(?:-(?=\w)|\.(?= \w)))++\.?")
_PLAIN_WORD = re.compile(rf"[^ .,:{_MARKS}]+(?:\.(?= ))?|\S")
_CONTRACTED = re.compile("cannot|gimme|gonna|gotta|lemme|wanna")

# nltk's detokenizer expects one English sentence, with ASCII quotes.
_GERMAN_QUOTATION = re.compile(r"„ ?([^„“”]*?) ?“")
_NO_SPACE = regex.compile(
    rf" (?=\.(?!\S)|”)|(?<=„|(?<!\S)“) |(?<={STANDS_ALONE}) (?={STANDS_ALONE})"
)

# Editions of Latin differ in these. Macron and breve count only on a Latin letter: й keeps its own.
FOLDED_LETTERS = {"v": "u", "j": "i", "V": "U", "J": "I"}
LENGTH_MARKS = r"(?<=[A-Za-z])[\u0304\u0306]+"
_FOLDING = str.maketrans(FOLDED_LETTERS)
_LENGTH_MARKS = re.compile(LENGTH_MARKS)
# Where a Latin u is a consonant in nearly every word. After l and r it is not: voluit, solvit.
_CONSONANT = re.compile(
    r"(?:^|(?<=[aeio])|(?<=[^qg]u)|(?<=^ad|^in|^ob)|(?<=^con|^sub))u(?=[aeiou])(?!u[aeiou])"
)

# nltk's patterns give up after some seconds, so a long text goes in by stretches.
_STRETCH = re.compile(r".{1,20000}\Z|.{1,20000}[.?!](?= )|.{1,20000}(?= )|.{1,20000}")


def normalize(text: str, lowercase: bool) -> str:
    """`text` in NFC, with single spaces and nothing invisible."""
    text = _INVISIBLE.sub("", text).replace(WORD_START, " ")
    return " ".join(unicodedata.normalize("NFC", text.lower() if lowercase else text).split())


def fold_spelling(text: str) -> str:
    """Removes length marks, and writes j as i and v as u: `Jūlius vēnit` becomes `Iulius uenit`."""
    bare = _LENGTH_MARKS.sub("", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", bare.translate(_FOLDING))


def with_consonant_v(word: str) -> str:
    """Writes a consonantal u as v, in a Latin word whose spelling is not on record."""
    done = 0
    while found := _CONSONANT.search(word, done):  # one at a time: `uiuus` is `vivus`
        word, done = f"{word[: found.start()]}v{word[found.end() :]}", found.end()
    return word


def loosely(word: str) -> str:
    """Folds case, accents and spelling, so that all the forms of one word are equal."""
    return fold_spelling(greek.without_accents(greek.one_form(word)).lower())


def split_words(text: str, lowercase: bool) -> list[str]:
    return list(chain.from_iterable(split_stretches(text, lowercase)))


def split_stretches(text: str, lowercase: bool) -> Iterator[list[str]]:
    """The words of a long text, a few thousand at a time."""
    return _split(normalize(text, lowercase))


def split_masked_words(text: str, lowercase: bool) -> list[str]:
    """Like `split_words`, but `[MASK]` in any case and a bare `MASK` become `MASK_WORD`."""
    marked = TYPED_MASK.sub(_STAND_IN, normalize(text, lowercase=False))
    if lowercase:
        marked = unicodedata.normalize("NFC", marked.lower())
    words = chain.from_iterable(_split(marked))
    return [MASK_WORD if word == _STAND_IN else word for word in words]


def join_words(words: list[str]) -> str:
    """Undoes `split_words`, as far as that can be done."""
    from nltk.tokenize.treebank import TreebankWordDetokenizer

    text: str = TreebankWordDetokenizer().detokenize(words)
    text = _GERMAN_QUOTATION.sub(r"„\1“", text)
    return _NO_SPACE.sub("", text)


def _split(text: str) -> Iterator[list[str]]:
    to_sentences, to_words = _nltk()
    for stretch in _STRETCH.findall(text):
        words: list[str] = []
        for sentence in to_sentences(stretch):
            is_plain = _PLAIN.fullmatch(sentence) and not _CONTRACTED.search(sentence.lower())
            words += _PLAIN_WORD.findall(sentence) if is_plain else to_words(sentence)
        if not stretch.isascii() and _ALONE.search(stretch):
            words = [part for word in words for part in _ALONE.split(word) if part]
        if max(map(len, words), default=0) > MAX_WORD_CHARACTERS:
            words = [part for word in words for part in _WORD_SIZED.findall(word)]
        yield words


@cache
def _nltk() -> tuple[Callable[[str], list[str]], Callable[[str], list[str]]]:
    from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer

    return PunktSentenceTokenizer().tokenize, NLTKWordTokenizer().tokenize


def is_unspaced(text: str) -> bool:
    """Whether most of its letters are of scripts that put no space between words."""
    return 2 * len(regex.findall(UNSPACED, text)) > len(regex.findall(r"\p{L}", text))

"""A typed edition's gaps as patterns for a model's words, and its answers as an editor's."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import regex

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.leiden.gaps import BrokenWord, Edition
from tx_tui.corpora.leiden.grammar import without_dots
from tx_tui.corpora.leiden.lengths import Length
from tx_tui.corpora.tokenization import greek
from tx_tui.engine.probes.adapters.base import MaskedLM
from tx_tui.engine.probes.adapters.lexicon import Lexicon
from tx_tui.engine.probes.library.letters import ANY_LETTERS, MAYBE_LETTER, ONE_LETTER
from tx_tui.engine.probes.limits import check_size
from tx_tui.engine.probes.masks.pattern import MAX_LENGTH, expression
from tx_tui.engine.runs.queries.masks import Gap, Restoration

MAX_GAPS = 16

_MOST_LOST_WORDS = 3
_MOST_LOST_LETTERS = 15  # a longer loss spans words, and we would only make one up
_NOTHING = "\ufdd0"  # no word fits this pattern
_LETTER = regex.compile(r"\p{L}\p{M}*")
_WORD = regex.compile(r"\p{L}+")


class TypedGap(NamedTuple):
    word: BrokenWord
    pattern: str
    """What is known of the word's letters, written as `Pattern` reads it."""
    most_words: int = 1

    @property
    def is_broken_word(self) -> bool:
        return not self.word.is_mask and self.most_words == 1


class TypedText:
    """Reads a text for one model, and writes that model's words back in the text's spelling."""

    def __init__(self, model: MaskedLM, text: str) -> None:
        self._lexicon = model.lexicon
        self._edition = edition = Edition.of(text)
        if not edition.words:
            raise UserError(
                "The text has no gap. Write scri[..]s for two lost letters, scri[---] for any "
                "number, [MASK] for a word, or [---] for one to three."
            )
        check_size(len(edition.words), "gaps", MAX_GAPS)
        self.gaps = list(map(self._gap, edition.words))
        self.words = model.words(self._certain(edition.masked()))
        """The text's words, with one mask for each gap."""
        self.after = edition.typed[-1]
        left = [" ".join(word.letters) for word in edition.words]
        self._habits = _Habits.of(without_dots(" ".join([*edition.read, *left])), model.lexicon)

    def answer(
        self, at: int, words: Sequence[str], chances: Sequence[float], counts: list[int | None]
    ) -> Gap:
        """The answer for gap number `at`. `words` are in the model's own form."""
        shown = [self._shown(at, word) for word in words]
        candidates = [Restoration(text, p) for (text, _), p in zip(shown, chances, strict=True)]
        before, typed = self._edition.typed[at], self.gaps[at].word.typed
        return Gap(before, typed, candidates, counts, [written for _, written in shown])

    def _certain(self, text: str) -> str:
        """Removes the dots under letters, but for those that belong to the model's alphabet."""

        def certain(letter: regex.Match[str]) -> str:
            bare = without_dots(letter[0])
            is_known = bare != letter[0] and all(
                map(self._lexicon.can_spell, self._lexicon.spell(letter[0]))
            )
            return letter[0] if is_known and not greek.has_greek(bare) else bare

        return _LETTER.sub(certain, text)

    def _parts(self, word: BrokenWord) -> list[str]:
        """The letters that are left and the losses, in turn, as patterns."""
        left = [self._lexicon.normalize(self._certain(letters)) for letters in word.letters]
        if len(self._lexicon.spell("δ’")) > 1:  # this model's words have no apostrophe
            left[-1] = left[-1].rstrip(greek.APOSTROPHES)
        return [left[0], *chain(*zip(map(_lost, word.lengths), left[1:], strict=True))]

    def _gap(self, word: BrokenWord) -> TypedGap:
        any_word = ONE_LETTER + ANY_LETTERS
        if word.is_mask:
            return TypedGap(word, any_word)
        if any(length.least > _MOST_LOST_LETTERS for length in word.lengths):
            return TypedGap(word, _NOTHING)
        pattern = "".join(self._parts(word))
        check_size(len(pattern), "letters in one word", MAX_LENGTH)
        if not pattern.strip(ANY_LETTERS):
            return TypedGap(word, any_word, _MOST_LOST_WORDS)
        return TypedGap(word, pattern)

    def _shown(self, at: int, word: str) -> tuple[str, str]:
        """The candidate as a plain word, and as it would stand in the edition."""
        gap, habits = self.gaps[at], self._habits
        spelled = " ".join(self._lexicon.spelled(each, cased=True) for each in word.split())
        runs_on = bool(regex.match(r"\s+\p{L}|\s+$", self._edition.read[at + 1]))
        if not gap.is_broken_word:
            styled = habits.styled(spelled, runs_on)
            return styled, gap.word.written([styled] + [""] * (len(gap.word.losses) - 1))
        fitted = regex.fullmatch("".join(f"({expression(p)})" for p in self._parts(gap.word)), word)
        assert fitted
        left = [self._certain(letters) for letters in gap.word.letters]
        in_capitals = "".join(left).isupper() and "".join(left)[bool(left[0]) :].isupper()
        habits = habits._replace(capitals=habits.capitals or in_capitals)
        styled = habits.styled(spelled, runs_on)
        letters = styled if len(styled) == len(word) else word
        supplied = [letters[slice(*fitted.span(n))] for n in range(2, 2 * len(left), 2)]
        plain = left[0] + "".join(chain(*zip(supplied, left[1:], strict=True)))
        if greek.has_greek(plain) and not habits.capitals:  # its accent may be on a typed letter
            plain = spelled[:1].upper() + spelled[1:] if plain[0].isupper() else spelled
        return plain, gap.word.written(supplied)


def _lost(length: Length) -> str:
    rest = ANY_LETTERS if length.most is None else MAYBE_LETTER * (length.most - length.least)
    return ONE_LETTER * length.least + rest


class _Habits(NamedTuple):
    """How the typed text is spelt, where editions differ."""

    capitals: bool
    u_for_v: bool
    v_for_u: bool
    unaccented: bool
    lunate: bool
    apostrophe: str

    @classmethod
    def of(cls, text: str, lexicon: Lexicon) -> "_Habits":
        words, lower = _WORD.findall(text), text.lower()
        with_v = (lexicon.spelled(lexicon.normalize(word)).lower() for word in words)
        apostrophe = regex.search(rf"\p{{Greek}}([{greek.APOSTROPHES}])", text)
        return cls(
            capitals=text.isupper() and len(words) > 1 and max(map(len, words)) > 1,
            u_for_v="v" not in lower and "u" in lower and any("v" in word for word in with_v),
            v_for_u="u" not in lower and bool(regex.search(r"qv|v[b-df-hl-np-tx]|\wv\b", lower)),
            unaccented=greek.has_greek(text) and len(words) > 2 and not greek.has_accents(text),
            lunate="ϲ" in lower,
            apostrophe=apostrophe[1] if apostrophe else "’",
        )

    def styled(self, text: str, runs_on: bool) -> str:
        """Spells a word in these habits. `runs_on` says that another word follows."""
        if greek.has_greek(text):
            *first, last = text.split(" ")
            text = " ".join(
                [*map(greek.with_grave, first), greek.with_grave(last) if runs_on else last]
            )
            if self.unaccented or self.capitals:
                text = greek.without_accents(text)
            if self.lunate:
                text = regex.sub("[σς]", "ϲ", text)
            text = text.replace(greek.ELISION, self.apostrophe)
        if self.u_for_v:
            text = text.replace("v", "u")
        if self.v_for_u:
            text = text.replace("u", "v")
        return text.upper() if self.capitals else text

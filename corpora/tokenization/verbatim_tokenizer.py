"""A tokenizer that loses nothing: its tokens, end to end, are the text."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property

from tx_tui.corpora.common.signs import show_spaces
from tx_tui.corpora.tokenization.tokenizer import SPECIALS, UNK, Tokenizer
from tx_tui.corpora.tokenization.words import INVISIBLE

_INVISIBLE = re.compile(rf"[{INVISIBLE}\ud800-\udfff]")
_LINE_END = re.compile(r"\r\n?")


def normalize_verbatim(text: str, lowercase: bool = False) -> str:
    """`text` in NFC, with one kind of line end and nothing invisible."""
    text = _LINE_END.sub("\n", _INVISIBLE.sub("", text))
    return unicodedata.normalize("NFC", text.lower() if lowercase else text)


class VerbatimTokenizer(Tokenizer):
    def encode(self, text: str) -> list[int]:
        text = normalize_verbatim(text, self._rules.lowercase)
        if self.by_characters:  # many times faster than the backend
            return [self._ids.get(character, UNK) for character in text]
        ids: list[int] = self._literal_backend.encode(text).ids
        return ids

    def decode(self, ids: Iterable[int]) -> str:
        """Joins the tokens' texts.

        An unknown character is U+FFFD, and other specials are left out.
        """
        return "".join(self.texts[id] for id in ids)

    def label(self, id: int) -> str:
        return show_spaces(self._tokens[id])

    @property
    def ordinary_ids(self) -> range:
        return range(len(SPECIALS), self.size)

    @cached_property
    def texts(self) -> list[str]:
        """What each token stands for."""
        specials = ["\ufffd" * (id == UNK) for id in range(len(SPECIALS))]
        return specials + self._tokens[len(SPECIALS) :]

    @cached_property
    def by_characters(self) -> bool:
        return max(map(len, self.texts)) == 1

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {token: id for id, token in enumerate(self._tokens)}

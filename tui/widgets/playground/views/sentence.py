"""A sentence in which a cursor hides one word after another."""

from dataclasses import dataclass

import regex

from tx_tui.corpora.leiden.gaps import with_masks
from tx_tui.corpora.tokenization.words import MASK_WORD, STANDS_ALONE, TYPED_MASK
from tx_tui.tui.widgets.playground.field import Pin

_WORD = regex.compile(
    rf"(?P<mask>{TYPED_MASK.pattern})|{STANDS_ALONE}|(?:(?!{STANDS_ALONE})\w)+|\S\p{{M}}*"
)


@dataclass(frozen=True)
class SentenceWord:
    text: str | None
    """The word, or None for a mask whose true word is not known."""
    spaced: bool


class Sentence:
    def __init__(self, pin: Pin) -> None:
        text = with_masks(pin.text)
        matches = list(_WORD.finditer(text))
        masks = [index for index, match in enumerate(matches) if match["mask"]]
        truth = pin.truth if len(masks) == 1 else None
        self.words = [
            SentenceWord(truth if match["mask"] else match[0], text[match.start() - 1].isspace())
            for match in matches
        ]
        self.kept = {index for index in masks if truth is None}
        """Words that stay hidden when the cursor leaves them."""
        self.cursor = masks[0] if masks else self._longest_word()

    def _longest_word(self) -> int:
        lengths = [len(word.text or "") for word in self.words]
        return lengths.index(max(lengths)) if lengths else 0

    @property
    def hidden(self) -> list[int]:
        return sorted(self.kept | {self.cursor}) if self.words else []

    def move_to(self, index: int) -> None:
        self.cursor = index % max(1, len(self.words))

    def toggle(self) -> None:
        if self.words and self.words[self.cursor].text is not None:
            self.kept ^= {self.cursor}

    def text(self, masked: bool = True) -> str:
        hidden = set(self.hidden) if masked else set()
        return "".join(
            " " * word.spaced + (MASK_WORD if index in hidden or word.text is None else word.text)
            for index, word in enumerate(self.words)
        ).strip()

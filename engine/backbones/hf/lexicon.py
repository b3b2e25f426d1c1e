"""The words of a `transformers` tokenizer."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tx_tui.corpora.tokenization.tokenizer import Word, end_marked_label
from tx_tui.corpora.tokenization.words import MASK_WORD, WORD_END, WORD_START
from tx_tui.engine.probes.adapters.lexicon import Entries, Lexicon

_BYTE_SPACE = "Ġ"  # how byte-level vocabularies write a space
_NO_WORD = re.compile(r"\[unused\d+\]|<0x\w\w>|.*\ufffd.*")


class PretrainedLexicon(Lexicon):
    def __init__(self, tokenizer: Any, size: int) -> None:
        self._tokenizer = tokenizer
        self._special = set(tokenizer.all_special_ids)
        self._frame = self._special - {tokenizer.mask_token_id, tokenizer.unk_token_id}
        self._tokens: list[str] = [
            token or ""
            for token in tokenizer.convert_ids_to_tokens(range(min(size, len(tokenizer))))
        ]
        # WordPiece marks the tokens that continue a word, and the others those that start one.
        marks = [token[:1] for token in self._tokens]
        common = (mark for mark in (WORD_START, _BYTE_SPACE) if marks.count(mark) > len(marks) / 50)
        self._marker = next(common, "")
        self.spells_space = self._marker == _BYTE_SPACE
        self.marks_ends = sum(token.endswith(WORD_END) for token in self._tokens) > len(marks) / 50
        self.ordinary_ids = [id for id in range(len(self._tokens)) if id not in self._special]

    def spell(self, text: str) -> list[Word]:
        words = (Word(word, self.pieces(word)) for word in text.split())
        return [word for word in words if word.ids]

    def pieces(self, word: str) -> list[int]:
        """Returns the ids that a word has in the middle of a sentence."""
        return self.encode(" " * self.spells_space + word)

    def ends_word(self, id: int) -> bool:
        """Whether a token ends a word. It needs a vocabulary that marks the ends of words."""
        return id in self._special or self._tokens[id].endswith(WORD_END)

    def normalize(self, letters: str) -> str:
        normalizer = self._tokenizer.backend_tokenizer.normalizer
        normal: str = normalizer.normalize_str(letters) if normalizer else letters
        return normal.strip(f" {WORD_START}")

    def offered_tokens(self) -> list[str]:
        """Returns the token of each id, or an empty string for one that is no part of any word."""
        return [
            "" if id in self._special or _NO_WORD.fullmatch(self.label(id)) else token
            for id, token in enumerate(self._tokens)
        ]

    def offered_labels(self) -> list[str]:
        tokens = enumerate(self.offered_tokens())
        return ["" if token in ("", self._marker) else self.label(id) for id, token in tokens]

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return ids

    def label(self, id: int) -> str:
        if id == self._tokenizer.mask_token_id:
            return MASK_WORD
        if language := getattr(self._tokenizer, "id_to_lang_token", {}).get(id):
            return str(language)  # M2M100 keeps these apart from its vocabulary
        token = self._tokens[id] if id < len(self._tokens) else f"[{id}]"
        if self.marks_ends and id not in self._special:
            return end_marked_label(token)
        if id in self._special or not self._marker:
            return token
        text = token.removeprefix(WORD_START)
        if self._marker == _BYTE_SPACE:
            text = self._tokenizer.convert_tokens_to_string([token]).strip()
        continues = not token.startswith(self._marker) and text[:1].isalnum()
        return f"##{text}" if continues else text or token

    def opening_label(self, id: int) -> str:
        # No space comes before it, so a byte-level vocabulary spells it as a continuation.
        return self.label(id).removeprefix("##" * (self._marker == _BYTE_SPACE))

    def labels(self, ids: Sequence[int]) -> list[str]:
        first = next((at for at, id in enumerate(ids) if id not in self._frame), None)
        return [
            (self.opening_label if at == first else self.label)(id) for at, id in enumerate(ids)
        ]

    def can_spell(self, word: Word) -> bool:
        return self._tokenizer.unk_token_id not in word.ids and max(word.ids) < len(self._tokens)

    @cached_property
    def entries(self) -> Entries:  # type: ignore[override]
        ids: dict[str, list[int]] = {}
        for id in self.ordinary_ids:
            label = self.label(id)
            whole = self._tokens[id].startswith(self._marker) and not label.startswith("##")
            if self.marks_ends:
                whole = self._tokens[id].endswith(WORD_END)
            if whole and label not in ("", self._marker) and not _NO_WORD.fullmatch(label):
                ids.setdefault(label, [id])
        return Entries.of(list(map(Word._make, ids.items())))

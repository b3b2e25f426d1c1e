"""A `transformers` tokenizer, with the calls that corpora and tasks make of ours."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from tx_tui.corpora.tokenization.tokenizer import ForeignTokenizer, SpecialIds
from tx_tui.engine.backbones.base import Ids
from tx_tui.engine.backbones.hf.adapters.base import frame
from tx_tui.engine.backbones.hf.adapters.seq2seq import decoder_prompt
from tx_tui.engine.backbones.hf.blueprint import Blueprint
from tx_tui.engine.backbones.hf.lexicon import PretrainedLexicon

_ABSENT = -1
_FOLLOWS_CLOSELY = re.compile(r"[.,;:!?)\]}»”’%]+|'(s|d|m|ll|re|ve)")
# The bytes 0x80 to 0xBF go on with a character: as a byte-level vocabulary writes them, and others.
_LATER_BYTE = re.compile("[\xa1-\xbf\u0122-\u0143]")
_BYTE_TOKEN = re.compile(r"<0x(\w\w)>")


class PretrainedTokenizer(ForeignTokenizer):
    def __init__(self, blueprint: Blueprint, counts: Mapping[str, int]) -> None:
        self.blueprint, self._hf = blueprint, blueprint.tokenizer
        hf, config = self._hf, blueprint.config
        super().__init__(getattr(config, "vocab_size", None) or len(hf), counts)
        self._lexicon = PretrainedLexicon(hf, self.size)
        self.marks_ends = self._lexicon.marks_ends
        self.before, self.after = frame(hf)
        start = decoder_prompt(blueprint)[0] if config.is_encoder_decoder else hf.bos_token_id
        ids = hf.pad_token_id or 0, hf.unk_token_id, start, hf.eos_token_id, hf.mask_token_id
        self.special = SpecialIds(*(_ABSENT if id is None else id for id in ids))

    def encode(self, text: str) -> list[int]:
        return self._known(self._lexicon.encode(text))

    def encode_target(self, text: str) -> list[int]:
        """Marian has a vocabulary for each side."""
        found = self._hf(text_target=text, add_special_tokens=False, verbose=False)
        return self._known(found["input_ids"])

    def pieces(self, word: str) -> list[int]:
        """Running text has lost its spaces, so those before punctuation are left out by rule."""
        if _FOLLOWS_CLOSELY.fullmatch(word):
            alone, both = self.encode("a"), self.encode(f"a{word}")
            if both[: len(alone)] == alone and both != alone:
                return both[len(alone) :]
        return self._known(self._lexicon.pieces(word)) or [max(self.special.unk, 0)]

    def decode(self, ids: Iterable[int]) -> str:
        return str(self._hf.decode(list(ids), clean_up_tokenization_spaces=False))

    def word(self, ids: Iterable[int]) -> str:
        return "".join(self.decode(ids).split())

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.blueprint.save(folder)

    @cached_property
    def characters(self) -> Ids:
        """How many each token begins."""

        def count(token: str) -> int:
            if self._lexicon.spells_space:
                return len(_LATER_BYTE.sub("", token))
            byte = _BYTE_TOKEN.fullmatch(token)
            return byte[1][0] not in "89AB" if byte else len(token)

        tokens = self._hf.convert_ids_to_tokens(range(min(self.size, len(self._hf))))
        counts = np.array([count(token or "") for token in tokens], np.int64)
        return np.pad(counts, (0, self.size - len(counts)))

    def _known(self, ids: list[int]) -> list[int]:
        """A token can have been added to the tokenizer, and not to the model."""
        return [id if id < self.size else max(self.special.unk, 0) for id in ids]

"""A `transformers` tokenizer, with the calls that corpora and tasks make of ours."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from tx_tui.corpora.labelled import Span
from tx_tui.corpora.tokenization.chat.template import template_of
from tx_tui.corpora.tokenization.tokenizer import COUNTED_WORD, ForeignTokenizer, SpecialIds, Word
from tx_tui.engine.backbones.base import Ids
from tx_tui.engine.backbones.hf.adapters.base import frame
from tx_tui.engine.backbones.hf.adapters.labeller import located
from tx_tui.engine.backbones.hf.adapters.seq2seq import decoder_prompt
from tx_tui.engine.backbones.hf.blueprint import Blueprint
from tx_tui.engine.backbones.hf.chat_template import PretrainedTemplate
from tx_tui.engine.backbones.hf.lexicon import PretrainedLexicon

_ABSENT = -1
# A long text is cut before a single space, where no tokenizer joins the two sides.
_STRETCH = re.compile(r"(?s).{1,20000}\Z|.{1,20000}(?<=\S)(?= \S)|.{1,20000}")
_NOT_SPACE = re.compile(r"\S")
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

    def located(self, text: str) -> tuple[list[int], list[Span]]:
        return located(self._hf, self.size, text)

    def encode_target(self, text: str) -> list[int]:
        """Encodes a translation's target. Marian has a vocabulary for each side."""
        found = self._hf(text_target=text, add_special_tokens=False, verbose=False)
        return self._known(found["input_ids"])

    def read(self, text: str) -> Iterator[list[Word]]:
        """The stock tokenizer's ids for the text as it is written, grouped into words."""
        for stretch in _STRETCH.findall(text):
            found = self._hf(
                stretch,
                add_special_tokens=False,
                split_special_tokens=True,  # a [MASK] in a corpus is text like any other
                return_offsets_mapping=True,
                verbose=False,
            )
            yield self._grouped(stretch, self._known(found["input_ids"]), found["offset_mapping"])

    def _grouped(self, text: str, ids: list[int], spans: list[tuple[int, int]]) -> list[Word]:
        """Groups tokens into the text's words. A token of spaces goes with the next word."""
        word_starts = {word.start() for word in COUNTED_WORD.finditer(text)}
        firsts, starts, read = [0], [0], 0
        for at, (start, stop) in enumerate(spans):
            if self.marks_ends:
                begins = at > 0 and self._lexicon.ends_word(ids[at - 1])
            else:
                letter = _NOT_SPACE.search(text, start)
                begins = start >= read and letter is not None and letter.start() in word_starts
            if begins and _NOT_SPACE.search(text, starts[-1], read):
                firsts.append(at)
                starts.append(start)
            read = max(read, stop)
        bounds = zip(pairwise([*starts, None]), pairwise([*firsts, None]), strict=True)
        words = (Word(text[slice(*span)].strip(), ids[slice(*part)]) for span, part in bounds)
        return [word for word in words if word.ids]

    def decode(self, ids: Iterable[int]) -> str:
        return str(self._hf.decode(list(ids), clean_up_tokenization_spaces=False))

    def word(self, ids: Iterable[int]) -> str:
        return "".join(self.decode(ids).split())

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.blueprint.save(folder)

    @cached_property
    def characters(self) -> Ids:
        """For each token, the number of characters that begin in it."""

        def count(token: str) -> int:
            if self._lexicon.spells_space:
                return len(_LATER_BYTE.sub("", token))
            byte = _BYTE_TOKEN.fullmatch(token)
            return byte[1][0] not in "89AB" if byte else len(token)

        tokens = self._hf.convert_ids_to_tokens(range(min(self.size, len(self._hf))))
        counts = np.array([count(token or "") for token in tokens], np.int64)
        return np.pad(counts, (0, self.size - len(counts)))

    def _known(self, ids: list[int]) -> list[int]:
        """Marks as unknown the ids that were added to the tokenizer but not to the model."""
        return [id if id < self.size else max(self.special.unk, 0) for id in ids]


@template_of.register
def _own_template(tokenizer: PretrainedTokenizer) -> PretrainedTemplate:
    return PretrainedTemplate(tokenizer.blueprint.tokenizer)

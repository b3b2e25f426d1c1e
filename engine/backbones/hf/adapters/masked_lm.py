"""A `transformers` masked language model, as the probes need it."""

from collections.abc import Sequence
from typing import Any

import regex
import torch
from torch import Tensor

from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.corpora.tokenization.words import MASK_WORD, TYPED_MASK
from tx_tui.engine.backbones.hf.adapters.base import PretrainedEncoder
from tx_tui.engine.probes.adapters.base import MaskedLM
from tx_tui.engine.probes.adapters.spelling import MaskPerPiece, OneToken, PieceByPiece, Speller

_NEVER = -1000.0  # our exports rule a token out by an output bias far below this

_INSIDE_WORD = regex.compile(r"\w\w")


class PretrainedMaskedLM(PretrainedEncoder, MaskedLM):
    """A word of one token has the probability that the stock pipeline gives it."""

    most_surprises = 100

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model, tokenizer)
        self.mask = tokenizer.mask_token_id
        self.speller = self.opening_speller = self._speller()
        if self.lexicon.spells_space:
            labels = self.lexicon.offered_labels()
            self.opening_speller = MaskPerPiece(labels, self.lexicon.encode, any_first=True)

    def _speller(self) -> Speller:
        """Chooses how the model spells a word.

        Our own exports spell as the runs that they came from.
        """
        lexicon, tokenizer = self.lexicon, self._tokenizer
        if lexicon.marks_ends:
            split = tokenizer.backend_tokenizer.model.tokenize
            return PieceByPiece(lexicon.offered_tokens(), lambda word: [t.id for t in split(word)])
        labels = lexicon.offered_labels()
        bias = getattr(self._model.get_output_embeddings(), "bias", None)
        if bias is None or not (bias < _NEVER).any():
            return MaskPerPiece(labels, lexicon.pieces)
        outputs = labels[: int((bias >= _NEVER).sum())]
        words = ["" if label.startswith("##") else label for label in outputs]
        return OneToken(words, lexicon.pieces, tokenizer.unk_token_id)

    def words(self, text: str) -> list[Word]:
        text = TYPED_MASK.sub(lambda _: self._tokenizer.mask_token, text)
        found = self._tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        words: list[Word] = []
        begin, end, last_word = 0, 0, None
        tokens = zip(found["input_ids"], found["offset_mapping"], found.word_ids(), strict=True)
        for id, (start, stop), word in tokens:
            # Some tokenizers know no end of a word but the space.
            joined = (
                self.lexicon.marks_ends
                or start < end
                or _INSIDE_WORD.match(text, max(0, start - 1))
            )
            ids = [id]
            if words and word == last_word and (joined or not words[-1].text):
                ids = [*words.pop().ids, id]
            else:
                begin = start
            words.append(Word(MASK_WORD if id == self.mask else text[begin:stop].strip(), ids))
            end, last_word = stop, word
        return words

    def scores(self, rows: Sequence[Sequence[int]], places: Sequence[tuple[int, int]]) -> Tensor:
        which, positions = torch.tensor(places).T

        def keep_places(_module: object, _inputs: object, output: Any) -> None:
            # Scoring every token at every position would take gigabytes.
            output.last_hidden_state = output[0][None, which, positions + len(self._before)]

        with self._model.base_model.register_forward_hook(keep_places):
            logits: Tensor = self._model(**self._inputs(rows)).logits
        return logits[0]

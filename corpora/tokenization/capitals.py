"""A mark for capitals, by which a model that was trained in lower case can learn to tell names."""

import msgspec
import tokenizers
from tokenizers import Regex, decoders, normalizers, pre_tokenizers

from tx_tui.corpora.tokenization.words import WORD_END

_MARK = "⇧"
# The mark takes the place of the word's last letter in the text. After a lone letter, the stock
# pipeline would take it for a word of its own.
_END_OF_CAPITALIZED = r"(?<![\w-])\p{Lu}[\w-]+\K"


def marking_capitals(backend: tokenizers.Tokenizer) -> tokenizers.Tokenizer:
    """Returns an end-marking BPE with one more token, which follows each capitalized word.

    The words keep their own tokens, so the model loses nothing that it has learnt.
    """
    description = msgspec.json.decode(backend.to_str())
    vocabulary = description["model"]["vocab"]
    if _MARK + WORD_END in vocabulary:
        return backend
    vocabulary[_MARK + WORD_END] = len(vocabulary)
    marking: tokenizers.Tokenizer = tokenizers.Tokenizer.from_buffer(
        msgspec.json.encode(description)
    )
    marks = normalizers.Replace(Regex(_END_OF_CAPITALIZED), _MARK)
    marking.normalizer = normalizers.Sequence([marks, *backend.normalizer])
    apart = pre_tokenizers.Split(_MARK, "isolated")
    marking.pre_tokenizer = pre_tokenizers.Sequence([*backend.pre_tokenizer, apart])
    marking.decoder = decoders.Sequence([decoders.Replace(_MARK + WORD_END, ""), backend.decoder])
    return marking

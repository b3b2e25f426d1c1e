"""Byte-pair encoding in which `res</w>` is a word's end and `res` is not (Sennrich et al. 2016)."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count

import msgspec
import tokenizers
from tokenizers import models, pre_tokenizers

from tx_tui.corpora.tokenization.tokenizer import SPECIALS, UNK, bpe_trainer
from tx_tui.corpora.tokenization.words import WORD_END

_PRIVATE_USE = 0xF0000


def end_marked_bpe(size: int, counts: Mapping[str, int], sample: Iterable[str]) -> models.BPE:
    """Learns the merges from `sample`, whose words stand between spaces.

    The trainer can add the mark itself, but then its result differs in each process, and a letter
    that ended no training word can end none. So it learns with stand-ins for the marked letters.
    """
    symbols = _alphabet(counts, size - len(SPECIALS))
    used = {character for word in counts for character in word}
    free = (chr(code) for code in count(_PRIVATE_USE) if chr(code) not in used)
    stand_ins = {symbol[0]: next(free) for symbol in symbols if len(symbol) > 1}
    unknown = next(free)

    def marked(line: str) -> str:
        return " ".join(word[:-1] + stand_ins.get(word[-1], unknown) for word in line.split())

    learner = tokenizers.Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    alphabet = [stand_ins[each[0]] if len(each) > 1 else each for each in symbols]
    learner.train_from_iterator(map(marked, sample), bpe_trainer(size, alphabet))

    learnt = msgspec.json.decode(learner.to_str())["model"]
    back = {ord(stand_in): letter + WORD_END for letter, stand_in in stand_ins.items()}
    return models.BPE(
        {token.translate(back): id for token, id in learnt["vocab"].items()},
        [(left, right.translate(back)) for left, right in learnt["merges"]],
        unk_token=SPECIALS[UNK],
        end_of_word_suffix=WORD_END,
    )


def _alphabet(counts: Mapping[str, int], most: int) -> list[str]:
    """The commonest characters, plain and marked. Any letter may come to end a word, or not to."""
    symbols: Counter[str] = Counter()
    for word, times in counts.items():
        for character in word[:-1]:
            symbols[character] += times
        symbols[word[-1] + WORD_END] += times
    for character in [symbol[0] for symbol in symbols]:
        if character.lower() != character.upper() or character.isdigit():
            symbols.update({character: 0, character + WORD_END: 0})
    return [symbol for symbol, _ in symbols.most_common(most)]

"""Learning a vocabulary from training text, as a stock `tokenizers` tokenizer."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import msgspec
import numpy as np
import tokenizers
from numpy.typing import NDArray
from tokenizers import Regex, decoders, models, normalizers, pre_tokenizers

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.spec import DataSpec
from tx_tui.corpora.tokenization import greek
from tx_tui.corpora.tokenization.end_marked import end_marked_bpe
from tx_tui.corpora.tokenization.tokenizer import MASK, SPECIALS, UNK, Rules, Tokenizer, bpe_trainer
from tx_tui.corpora.tokenization.words import (
    FOLDED_LETTERS,
    INVISIBLE,
    LENGTH_MARKS,
    STANDS_ALONE,
    WORD_END,
    WORD_START,
)

# Its threads would compete with training, and it prints a warning if the process forks after.
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")

# Merges are learnt from about this many words, evenly spread: more would only cost time.
SAMPLE_WORDS = 2_000_000

# The backend can't run Punkt, so on raw text it splits off what nltk mostly does. It does so only
# in text that has a space (\G: or had one before the last match): a lone word is left as it is.
_SPLIT_OFF = (
    r"\.{2,}|--|``|''|[,:](?!\d)|[;@#$%&?!*()\[\]{}<>«»“”‘’„\u2012-\u2015]"
    r"|(?<=\S[^\s\d]|[)\]])\.(?![^\s)\]»”’'])"
    r"|(?<=\w)(?:n't|'(?:s|m|d|ll|re|ve)?)(?!\w)|(?<!\w)'(?=\w)"
)
_RAW_TEXT = rf"(?:\s|\G(?!\A))\S*?\K(?:{_SPLIT_OFF})|(?:{_SPLIT_OFF})(?=\S*\s)|{STANDS_ALONE}"


def learn(
    spec: DataSpec,
    rules: Rules,
    counts: Mapping[str, int],
    sample: Iterable[str],
    morphemes: Sequence[str] = (),
) -> Tokenizer:
    """Learns a draft tokenizer, whose ids are yet to be ranked. Subwords come from `sample`."""
    marks_ends = spec.word_ends and spec.tokenizer == "subwords" and rules.splitter == "nltk"
    if spec.tokenizer == "words":
        words = [word for word, n in counts.items() if n >= spec.min_count and word not in SPECIALS]
        if not words and spec.min_count > 1:
            raise UserError(
                f"No word occurs {spec.min_count:,} times, so min_count leaves none. Lower it: "
                f"the commonest occurs {max(counts.values(), default=0):,} times."
            )
        vocabulary = {word: id for id, word in enumerate([*SPECIALS, *words])}
        backend = tokenizers.Tokenizer(models.WordLevel(vocabulary, unk_token=SPECIALS[UNK]))
    elif marks_ends:
        backend = tokenizers.Tokenizer(end_marked_bpe(spec.vocab_size, counts, sample))
        backend.decoder = decoders.BPEDecoder(WORD_END)
    else:
        backend = tokenizers.Tokenizer(models.BPE(unk_token=SPECIALS[UNK]))
        backend.decoder = decoders.Metaspace()
        if rules.splitter == "backend":
            backend.pre_tokenizer = _lossless_splitter(morphemes)
        else:
            backend.pre_tokenizer = pre_tokenizers.Metaspace()
        _learn_merges(backend, spec.vocab_size, counts, sample)
    if rules.splitter != "backend":
        marks_starts = spec.tokenizer == "subwords" and not marks_ends
        backend.pre_tokenizer = _word_splitter(rules, marks_starts)
    backend.normalizer = _normalizer(rules, any(map(greek.has_greek, counts)))
    backend.add_special_tokens(list(SPECIALS))
    return Tokenizer(backend, rules, counts)


def rank(
    draft: Tokenizer, rules: Rules, frequency: NDArray[np.number], is_target: NDArray[np.bool_]
) -> tuple[Tokenizer, NDArray[np.int32]]:
    """The tokenizer with specials, then targets, then the rest; and each draft id's new id."""
    group = np.where(is_target, 1, 2)
    group[: MASK + 1] = 0
    order = np.lexsort((np.where(group == 0, 0, -frequency), group))
    new_ids = np.argsort(order).astype(np.int32)
    description = msgspec.json.decode(draft.backend.to_str())
    vocabulary = description["model"]["vocab"]
    description["model"]["vocab"] = {token: int(new_ids[id]) for token, id in vocabulary.items()}
    backend = tokenizers.Tokenizer.from_buffer(msgspec.json.encode(description))
    rules = msgspec.structs.replace(rules, output_size=int((group < 2).sum()))
    return Tokenizer(backend, rules, draft.counts), new_ids


def _learn_merges(
    backend: tokenizers.Tokenizer, size: int, counts: Mapping[str, int], sample: Iterable[str]
) -> None:
    characters: Counter[str] = Counter()
    for word, count in counts.items():
        for character in word:
            characters[character] += count
    alphabet = [WORD_START, *(c for c, _ in characters.most_common(size - len(SPECIALS) - 1))]
    backend.train_from_iterator(sample, bpe_trainer(size, alphabet))


def _normalizer(rules: Rules, has_greek: bool) -> normalizers.Normalizer:
    """Makes a normalizer that acts like `words.normalize`, and respells quotes as nltk does."""
    steps: list[normalizers.Normalizer] = [
        normalizers.Replace(Regex(f"[{INVISIBLE}]"), ""),
        normalizers.Replace(Regex(rf"[{WORD_START}\u001c-\u001f]"), " "),
    ]
    replacements = [
        *(greek.ONE_FORM if rules.one_greek else ()),
        *(greek.WITHOUT_ACCENTS if rules.fold_accents else ()),
    ]
    if replacements and has_greek:
        steps.append(normalizers.NFD())
        steps += [normalizers.Replace(Regex(pattern), new) for pattern, new in replacements]
    if rules.fold_spelling:
        steps += [normalizers.NFD(), normalizers.Replace(Regex(LENGTH_MARKS), "")]
        steps += [normalizers.Replace(*letters) for letters in FOLDED_LETTERS.items()]
    if rules.lowercase:
        final_sigma = Regex(r"\p{Cased}\p{Case_Ignorable}*\KΣ(?!\p{Case_Ignorable}*\p{Cased})")
        steps += [normalizers.Replace(final_sigma, "ς"), normalizers.Lowercase()]
    steps.append(normalizers.NFC())
    if rules.splitter == "nltk":
        steps.append(normalizers.Replace(Regex(r'(?<![^\s(\[{<])"(?=\S)'), " `` "))
        steps.append(normalizers.Replace('"', " '' "))
    elif rules.splitter == "backend":
        steps += [normalizers.Replace(Regex(r"\s+"), " "), normalizers.Strip()]
    return normalizers.Sequence(steps)


def _word_splitter(rules: Rules, marks_starts: bool) -> pre_tokenizers.PreTokenizer:
    steps: list[pre_tokenizers.PreTokenizer] = [pre_tokenizers.WhitespaceSplit()]
    if rules.splitter == "nltk":
        steps.insert(0, pre_tokenizers.Split(Regex(_RAW_TEXT), "isolated"))
    if marks_starts:
        steps.append(pre_tokenizers.Metaspace())
    return pre_tokenizers.Sequence(steps)


def _lossless_splitter(morphemes: Sequence[str]) -> pre_tokenizers.PreTokenizer:
    apart = "|".join([rf"[^\w{WORD_START}]", *morphemes])
    split = pre_tokenizers.Split(Regex(f"{WORD_START}?(?:{apart})"), "isolated")
    return pre_tokenizers.Sequence([pre_tokenizers.Metaspace(), split])

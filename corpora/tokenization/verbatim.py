"""Text as it stands, spaces and line breaks included, for a model that learns to write it."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np
import regex
import tokenizers
from numpy.typing import NDArray
from tokenizers import Regex, decoders, models, normalizers, pre_tokenizers

from tx_tui.corpora.common.scripts import UNSPACED
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.limits import MAX_WORD_CHARACTERS
from tx_tui.corpora.records import Records, Text, show_gaps
from tx_tui.corpora.spec import DataSpec, Progress
from tx_tui.corpora.splits import REPEATED_WORDS, TOO_REPETITIVE, unrepeated
from tx_tui.corpora.summary import SplitSize, Summary
from tx_tui.corpora.tokenization.corpus import Sequences, TextSplit, TokenizedCorpus
from tx_tui.corpora.tokenization.tokenizer import SPECIALS, UNK, Rules, Tokenizer, bpe_trainer
from tx_tui.corpora.tokenization.verbatim_tokenizer import VerbatimTokenizer, normalize_verbatim

MIN_CHARACTERS = 500
_BETWEEN_TEXTS = "\n\n"
_SAMPLE_STRETCHES = 100  # merges are learnt from so many, evenly spread
_STRETCH = regex.compile(r".{1,100000}\Z|.{1,100000}\n|.{1,100000}(?= )|.{1,100000}", regex.DOTALL)
# No subword reaches across one of these. As in GPT-2, a space goes with what follows it.
_RUN = f"{{1,{MAX_WORD_CHARACTERS}}}"
_PIECE = rf" ?[\p{{L}}\p{{M}}]{_RUN}| ?\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]|\s"
_WORD = regex.compile(r"\w+")
_COUNTED_WORD = regex.compile(rf"({UNSPACED}\p{{M}}*|[\w--{UNSPACED}]+)", regex.VERSION1)


def tokenize_verbatim(
    records: Records[Text], spec: DataSpec, progress: Progress, given: Tokenizer | None = None
) -> TokenizedCorpus:
    """Tokenizes text as it stands, with a new vocabulary or with a `given` one as it is."""
    texts = _split_texts(records, spec.lowercase)
    dropped = records.dropped.copy()
    if spec.drop_repeats and not records.published:
        texts["train"], dropped[REPEATED_WORDS] = _without_repeats(texts, progress)
    progress("Learning the vocabulary", 0, 0)
    if given:
        words_seen = Counter(word[0] for word in _WORD.finditer(texts["train"]))
        tokenizer = given.extended(words_seen, np.ones(given.size, bool))
    else:
        tokenizer = _learn(texts["train"], spec)
    splits, sizes = {}, {}
    for name, text in texts.items():
        ids = np.concatenate(list(_encoded(text, tokenizer, progress)))
        # The stream is not divided into words: it is stored as one.
        splits[name] = TextSplit(Sequences.from_lengths(ids, [len(ids)]), np.zeros(1, np.int64))
        sizes[name] = SplitSize(len(records.splits.get(name) or [text]), len(ids))

    train = texts["train"]
    per_character = sizes["train"].tokens / len(train)
    lengths = [min(len(t.text), len(train)) * per_character for t in records.splits["train"]]
    words = _WORD.findall(texts["val"])
    summary = Summary(
        kind="texts",
        splits=sizes,
        median_length=round(float(np.median(lengths))),
        max_length=round(max(lengths)),
        vocabulary_size=tokenizer.size,
        unknown_words=sum(word not in tokenizer.counts for word in words) / max(1, len(words)),
        dropped=dict(+dropped),
        notes=records.notes,
    )
    return TokenizedCorpus(tokenizer, summary, splits)


def joined(texts: Iterable[Text], lowercase: bool) -> str:
    """Texts as one stream, with a blank line between two."""
    *others, last = (show_gaps(each.text) for each in texts)
    whole = _BETWEEN_TEXTS.join([*(text.rstrip("\n") for text in others), last])
    return normalize_verbatim(whole, lowercase)


def _split_texts(records: Records[Text], lowercase: bool) -> dict[str, str]:
    """Joins each split's texts. Without a validation split, the last tenth becomes one."""
    texts = {name: joined(split, lowercase) for name, split in records.splits.items() if split}
    whole = texts.pop("train")
    if len(whole) < MIN_CHARACTERS:
        raise UserError(
            f"The text has only {len(whole)} characters: bring at least {MIN_CHARACTERS}"
        )
    if "val" not in texts:
        # Of the work in focus, if the source has one.
        focus = joined(records.splits["train"][records.focus or 0 :], lowercase)
        cut = len(whole) - len(focus) + int(0.9 * len(focus))
        whole, texts = whole[:cut], {"val": whole[cut:], **texts}
    return {"train": whole, **texts}


def _without_repeats(texts: dict[str, str], progress: Progress) -> tuple[str, int]:
    """Removes held-out passages from the training text. Returns it, and how many words it lost."""
    index: defaultdict[str, int] = defaultdict(count().__next__)
    train, held_out, starts = array("i"), array("i"), []
    for name, text in texts.items():
        for stretch in _STRETCH.finditer(text):
            progress("Splitting words", stretch.start(), len(text))
            parts = _COUNTED_WORD.split(stretch[0])  # every second one is a word
            (train if name == "train" else held_out).extend(map(index.__getitem__, parts[1::2]))
            if name == "train":
                starts.append(stretch.start() + np.cumsum(list(map(len, parts)))[:-1:2])
    kept = unrepeated(np.asarray(train), np.asarray(held_out), list(index), progress)
    whole = texts["train"]
    changes = np.concatenate(starts)[np.diff(kept, prepend=True)].tolist()
    bounds = [0, *changes, len(whole)]
    rest = "".join(
        whole[start:stop] for start, stop in zip(bounds[::2], bounds[1::2], strict=False)
    )
    if len(rest) < MIN_CHARACTERS // 2:
        raise UserError(f"{TOO_REPETITIVE}, or set drop_repeats=false")
    return rest, int(np.sum(~kept))


def _learn(text: str, spec: DataSpec) -> VerbatimTokenizer:
    """Learns a vocabulary of subwords, or of characters, which are subwords without merges."""
    stretches = _STRETCH.findall(text)
    characters = [character for character, _ in Counter(text).most_common()]
    backend = tokenizers.Tokenizer(models.BPE(unk_token=SPECIALS[UNK]))
    backend.pre_tokenizer = pre_tokenizers.Split(Regex(_PIECE), "isolated")
    if spec.tokenizer == "characters":
        vocabulary = {token: id for id, token in enumerate([*SPECIALS, *characters])}
        backend.model = models.BPE(vocabulary, [], unk_token=SPECIALS[UNK])
    else:
        # All characters, or the loss would not be per character.
        trainer = bpe_trainer(spec.vocab_size, characters)
        backend.train_from_iterator(stretches[:: len(stretches) // _SAMPLE_STRETCHES + 1], trainer)
    backend.normalizer = normalizers.Sequence(
        [*[normalizers.Lowercase()] * spec.lowercase, normalizers.NFC()]
    )
    backend.decoder = decoders.Fuse()
    backend.add_special_tokens(list(SPECIALS))
    counts: Counter[str] = Counter()
    for stretch in stretches:
        counts.update(_WORD.findall(stretch))
    size = backend.get_vocab_size()
    rules = Rules(kind="texts", splitter="backend", lowercase=spec.lowercase, output_size=size)
    return VerbatimTokenizer(backend, rules, counts)


def _encoded(text: str, tokenizer: Tokenizer, progress: Progress) -> Iterator[NDArray[np.int32]]:
    for stretch in _STRETCH.finditer(text):
        progress("Tokenizing", stretch.start(), len(text))
        yield np.array(tokenizer.encode(stretch[0]), np.int32)

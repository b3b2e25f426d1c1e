"""From conversations to the ids that a chat model trains on."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.records import Conversation, Message, Records
from tx_tui.corpora.spec import Progress
from tx_tui.corpora.summary import SplitSize, Summary, counted
from tx_tui.corpora.tokenization.chat.template import TemplateRefusal, template_of
from tx_tui.corpora.tokenization.corpus import (
    Integers,
    Sequences,
    Split,
    StoredSplit,
    TokenizedCorpus,
)
from tx_tui.corpora.tokenization.tokenizer import COUNTED_WORD, Tokenizer


@dataclass(frozen=True)
class ConversationSplit(Split):
    tokens: Sequences
    scored: Sequences  # 1 for each token that counts in the loss, and 0 for the others
    texts: list[Conversation]  # as they were read; empty for "train"

    @property
    def token_ids(self) -> list[Integers]:
        return [self.tokens.ids]

    def stored(self) -> tuple[dict[str, Integers], dict[str, object]]:
        arrays = self.tokens.arrays("tokens") | {"scored": self.scored.ids}
        return arrays, {".json": self.texts} if self.texts else {}

    @classmethod
    def load(cls, stored: StoredSplit) -> Self:
        tokens = stored.sequences("tokens")
        scored = Sequences.from_lengths(
            stored.arrays["scored"].reshape(tokens.ids.shape), tokens.lengths
        )
        if stored.name == "train":
            return cls(tokens, scored, [])
        return cls(tokens, scored, stored.json(".json", list[tuple[Message, ...]], len(tokens)))


def encode_conversations(
    conversations: Sequence[Conversation],
    tokenizer: Tokenizer,
    dropped: Counter[str],
    progress: Progress,
) -> ConversationSplit:
    """Encodes conversations. One that is too long is dropped: cut short, its answer has no end."""
    template, lost = template_of(tokenizer), Counter[str]()
    ids, scored, lengths, kept = array("i"), bytearray(), [], []
    for done, conversation in enumerate(conversations):
        if done % 100 == 0:
            progress("Tokenizing", done, len(conversations))
        try:
            encoded = template.encode(conversation)
        except TemplateRefusal as refusal:
            lost[f"conversations refused by the model's template ({refusal.cause})"] += 1
            continue
        if len(encoded.ids) > tokenizer.context:
            lost[f"conversations of more than {tokenizer.context:,} tokens (model.context)"] += 1
        elif max(encoded.ids) >= tokenizer.size:
            lost["conversations with a token that the tokenizer has and the model lacks"] += 1
        else:
            ids.extend(encoded.ids)
            scored += encoded.scored.tobytes()
            lengths.append(len(encoded.ids))
            kept.append(conversation)
    if not kept:
        cause, count = lost.most_common(1)[0]
        raise UserError(
            f"No conversation is left in a split, which had {counted(count, cause)}: "
            "bring others, or start from another model"
        )
    dropped += lost
    flags = Sequences.from_lengths(np.frombuffer(scored, np.uint8), lengths)
    return ConversationSplit(Sequences.from_lengths(ids, lengths), flags, kept)


def tokenize_conversations(
    records: Records[Conversation], tokenizer: Tokenizer, progress: Progress
) -> TokenizedCorpus:
    splits = {
        name: encode_conversations(conversations, tokenizer, records.dropped, progress)
        for name, conversations in records.splits.items()
    }
    train = splits["train"]
    counts, held_out = _word_counts(train.texts), _word_counts(splits["val"].texts)
    unknown = sum(count for word, count in held_out.items() if word not in counts)
    records.notes["Scored"] = f"{train.scored.ids.mean():.0%} of the tokens: the answers"
    summary = Summary(
        kind="conversations",
        splits={name: SplitSize(len(s.tokens), len(s.tokens.ids)) for name, s in splits.items()},
        median_length=int(np.median(train.tokens.lengths)),
        max_length=int(train.tokens.lengths.max()),
        vocabulary_size=tokenizer.size,
        unknown_words=unknown / max(1, held_out.total()),
    )
    splits["train"] = ConversationSplit(train.tokens, train.scored, [])
    return TokenizedCorpus(
        tokenizer.extended(counts, np.ones(tokenizer.size, bool)), summary, splits
    )


def _word_counts(conversations: Iterable[Conversation]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for conversation in conversations:
        for message in conversation:
            counts.update(COUNTED_WORD.findall(message.content))
    return counts

"""Inputs for a panel to open with."""

from collections.abc import Sequence
from functools import partial

from tx_tui.engine.probes.adapters.examples import DefaultInputs
from tx_tui.engine.probes.adapters.lexicon import Lexicon

# The course notebook's word and names.
LATIN = DefaultInputs(
    "tu velim ad me [MASK] quam saepissime.",
    "scribas",
    "fero",
    (
        *("antonius", "caesar", "pompei", "galba", "catilina"),
        *("cornificius", "scipio", "lucullus", "pontius"),
    ),
)
CAPTION_WORDS = (
    "dog",
    "horse",
    "man",
    "woman",
    "boy",
    "girl",
    "red",
    "blue",
    "green",
    "two",
    "three",
)
NUMBER_WORDS = (
    "three",
    "four",
    "five",
    "thirty",
    "forty",
    "fifty",
    "thirteen",
    "fourteen",
    "hundred",
)

ENGLISH = DefaultInputs(
    "Rome is the [MASK] of Italy.",
    "capital",
    "bank",
    ("king", "queen", "man", "woman", "Rome", "Paris", "Italy", "France", "red", "green"),
)
ENGLISH_USES = (
    "The bank raised its interest rate.",
    "She took her savings to the bank.",
    "He asked the bank for a loan.",
    "The bank closed my account.",
    "They fished from the bank of the river.",
    "Reeds grow on the muddy bank.",
    "The boat drifted towards the far bank.",
    "The town lies on the left bank of the Rhine.",
)

ENGLISH_SOURCE = "A black dog runs through the water."
# A pretrained model opens with the first that its vocabulary spells in so few tokens.
SOURCES = (
    ("Ein schwarzer Hund läuft durch das Wasser.", 10),
    (ENGLISH_SOURCE, 10),
    ("Un chien noir court dans la neige.", 10),
    ("dreihundertzweiundvierzig", 6),
    ("3 5 7 1 9 4", 6),
)

_COUNT = 11


def content_words(commonest_first: Sequence[str]) -> tuple[str, ...]:
    """Common words, but not the commonest, which are articles and the like."""
    words = [word for word in commonest_first if word.isalnum()] or list(commonest_first)
    long = [word for word in words if len(word) > 3]
    words = long if len(long) >= _COUNT else words
    start = min(len(words) // 100, 30)
    return tuple(words[start : start + _COUNT]) or ("[UNK]",)


def has_whole(lexicon: Lexicon, words: Sequence[str]) -> bool:
    spelled = lexicon.spell(" ".join(words))
    return all(len(word.ids) == 1 and lexicon.knows(word) for word in spelled)


def words_to_plot(lexicon: Lexicon) -> tuple[str, ...]:
    chosen = filter(partial(has_whole, lexicon), (CAPTION_WORDS, NUMBER_WORDS))
    return next(chosen, None) or content_words(lexicon.entries.words)

"""How much input is accepted. docs/data.md states the same figures."""

MAX_CORPUS_BYTES = 500_000_000  # all files of a source together, unpacked
MAX_FILES = 100_000
MAX_LABELS = 20_000  # different ones, such as a treebank's lemmas
MAX_LINE_CHARACTERS = 10_000_000
MAX_MARKUP_TAGS = 1_500_000  # in one file, opening and closing ones: its tree is held in memory
MAX_MARKUP_DEPTH = 200
MAX_PAIR_TOKENS = 250  # on either side; longer pairs are dropped
MAX_WORD_CHARACTERS = 64  # longer words are cut up

MIN_RECORDS = 10  # that may go to different splits, such as pairs with different sources
MIN_WORDS = 100

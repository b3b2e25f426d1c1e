"""Carrying a text's gaps and citations from its characters over to its words."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

from tx_tui.corpora.records import GAP, Places, citation
from tx_tui.corpora.tokenization.tokenizer import Rules


class GaplessText:
    """Text without a gap. It is split into words as a whole, for a sentence runs across lines."""

    def __init__(self, text: str, places: Places, rules: Rules) -> None:
        self.text = text
        self.places = [(0, places[0][1])]
        """Pairs of a word's number and its citation, as far as words have been counted."""
        stretches = (text[start:stop] for (start, _), (stop, _) in pairwise(places))
        ends = accumulate(size(stretch, rules) for stretch in stretches)
        self._ahead = deque(zip(ends, (name for _, name in places[1:]), strict=True))
        self._words = self._characters = 0

    def count(self, sizes: Iterable[int]) -> None:
        """Takes the sizes of the next words. Each belongs to the place that it begins in."""
        for word_size in sizes if self._ahead else ():
            while self._ahead and self._ahead[0][0] <= self._characters:
                self.places.append((self._words, self._ahead.popleft()[1]))
            self._words += 1
            self._characters += word_size


def placed_parts(text: str, places: Places, rules: Rules) -> Iterator[GaplessText]:
    """Cuts a text at its gaps, and gives each part its citations."""
    start, offsets = 0, [offset for offset, _ in places]
    for part in text.split(GAP):
        stop = start + len(part)
        inside = places[bisect_right(offsets, start) : bisect_right(offsets, stop)]
        own = [(0, citation(places, start)), *((at - start, name) for at, name in inside)]
        yield GaplessText(part, own, rules)
        start = stop + len(GAP)


def size(text: str, rules: Rules) -> int:
    """Counts the characters of a text's words as nltk writes them: no spaces, and two for a `"`."""
    text = rules.normalize(text)
    return len(text) - text.count(" ") + text.count('"')

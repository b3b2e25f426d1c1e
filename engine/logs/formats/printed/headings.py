"""What the lines above say about a line: its split, its fold, and which set it was scored on."""

import re
from collections.abc import Iterable

from tx_tui.engine.logs.formats.printed.meaning import Meaning
from tx_tui.engine.logs.formats.printed.shapes import Shape
from tx_tui.engine.logs.roles import is_held_out, is_loss

_MOST_TEMPLATES = 4000
_MOST_SETS = 12
_FOLD = re.compile(r"(?i)\bfold[ :_#=]*(\d{1,2})\b(?!\.\d)")
_WORD_AND_NUMBER = re.compile(r"[^\W\d]\w*(?: \d{1,2}\b(?![:.]\d))?")


class Headings:
    """Follows the blocks of lines below a heading like `Validation:` or a validation's loss."""

    def __init__(self) -> None:
        self.fold = ""
        """The current fold, such as `fold 2`.

        It is empty in the first fold of a cross-validation.
        """
        self._first_fold: int | None = None
        self._split = self._heading = self._last_template = ""
        self._in_block: set[str] = set()
        self._outside_blocks: set[str] = set()
        self._frequent: set[str] = set()  # templates that came twice in a row, as training's do
        self._sets: dict[Shape, tuple[str, list[list[str]]]] | None = None

    def open(self, split: str, heading: str = "") -> None:
        """Opens a block. Without a `heading` it takes no losses: `loss 2.5` is training's again."""
        self._split, self._heading = split, heading
        self._in_block.clear()

    def see_training(self) -> None:
        self._sets = {}

    def see_fold(self, line: str) -> None:
        if found := _FOLD.search(line):
            number = int(found[1])
            self._first_fold = number if self._first_fold is None else self._first_fold
            self.fold = f"fold {number}" * (number != self._first_fold)

    def split_of(self, line: str, template: str, names: Iterable[str]) -> str:
        """Returns the split of a line that names no step, epoch or split."""
        has_loss = any(map(is_loss, names))
        if not self._split and template == self._last_template:
            self._frequent.add(template)
        self._last_template = template
        # Training may go on with no heading, in lines like those of a block.
        is_training = template in self._outside_blocks and self._in_block and line[0] not in " \t"
        is_frequent = template in self._frequent and not self._heading
        if template in self._in_block or is_training or is_frequent:
            self.open("")
        if self._split and (self._heading or not has_loss):
            self._in_block.add(template)
            return self._split if self._split != "train" else ""
        if has_loss and len(self._outside_blocks) < _MOST_TEMPLATES:
            self._outside_blocks.add(template)
        return ""

    def see_placed_line(self, split: str) -> None:
        """Notes a line that names its own step, epoch or split."""
        self._last_template = ""
        self.open(split)

    def is_test(self, meaning: Meaning) -> bool:
        """Whether a line that only says `Evaluation` stands under a heading about the test set."""
        if self._split != "test" or not self._heading or meaning.split != "val":
            return False
        return all(word.startswith("eval") for word in meaning.label if is_held_out(word))

    def title_of(self, start: str) -> list[str]:
        """Returns the words of the heading and of a line's `start`, which may name a set."""
        return _WORD_AND_NUMBER.findall(f"{self._heading} | {start}".lower())

    def which_set(self, shape: Shape, place: str, title: list[str]) -> tuple[int, str]:
        """Counts the titles under which a held-out shape has come at one place in training.

        Returns 0 for the first, and for a later one its number and the words that are its own.
        """
        if self._sets is None:
            return 0, ""
        if self._sets.get(shape, ("",))[0] != place:
            self._sets[shape] = place, []
        titles = self._sets[shape][1]
        if title not in titles:
            if len(titles) == _MOST_SETS:
                return 0, ""
            titles.append(title)
        return titles.index(title), " ".join([word for word in title if word not in titles[0]][:2])

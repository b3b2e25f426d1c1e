"""Which words fit what is left of a broken text?"""

from rich.style import Style
from rich.text import Text

from tx_tui.corpora.leiden.gaps import with_masks
from tx_tui.corpora.records import GAP
from tx_tui.corpora.tokenization.words import TYPED_MASK, loosely
from tx_tui.engine.runs.queries import Gap, Query, Restore, Restored, Studied
from tx_tui.tui.widgets.playground.field import Pin
from tx_tui.tui.widgets.playground.render.cells import (
    flow,
    label,
    percent,
    picks,
    prose,
    shown,
    widest,
    window,
)
from tx_tui.tui.widgets.playground.render.line_view import around_anchor
from tx_tui.tui.widgets.playground.render.palette import ANCHOR, BOLD, CURSOR, Palette
from tx_tui.tui.widgets.playground.views.base import Side, key
from tx_tui.tui.widgets.playground.views.masks.library import (
    PARALLELS_KEY,
    LibraryView,
    library_phrase,
)
from tx_tui.tui.widgets.playground.views.shared import SENTENCE, STUDY

TOP = 30
_SIGNS = (
    ("scri[..]s", "two letters are lost"),
    ("scri[---]", "any number of letters"),
    ("[ca. 7]", "about seven letters"),
    ("[MASK]", "one word"),
    ("[---]", "one to three words"),
)
_SIGNS_IN_SHORT = "Gaps: [..] a dot for each letter, [---] any length, [MASK] one word"


def broken(word: str) -> str:
    """Returns a word with about half of its letters marked as lost."""
    kept = max(1, len(word) // 3)
    lost = max(1, len(word) // 2)
    return f"{word[:kept]}[{'.' * lost}]{word[kept + lost :]}" if len(word) > 1 else "[.]"


def _truth_of(pin: Pin) -> str | None:
    return pin.truth if len(TYPED_MASK.findall(with_masks(pin.text))) == 1 else None


class RestoreView(LibraryView[Restored]):
    NEEDS = Restore
    TAB = STUDY
    INPUT = SENTENCE
    TITLE = "Restore"
    CAPTIONS = (
        "Words that fit a gap: suggestions for an editor, not readings",
        "Words that fit a gap; only suggestions",
        "Words that fit a gap",
    )
    HELP = """\
Restore. Mark what is lost: scri[..]s lacks two letters, scri[---] any number, [MASK] is one word,
and [---] alone is one to three. Other Leiden marks are read too. An example has its word broken.

The model is weighed with a library, which l chooses. For a broken word, the percentages are shares
among the words found that fit its letters; "unseen" marks a form that neither has seen. Several
gaps are filled together, and each list assumes the first choice in the others.

Left and Right choose a gap, Up and Down a candidate; w writes it in, and p finds its parallels.
"""
    BINDINGS = [
        key("left", "gap(-1)", "Previous gap", "List the candidates for the gap before"),
        key("right", "gap(1)", "Next gap", "List the candidates for the gap after"),
        key("up", "move(-1)", "Previous candidate", "Read the text with a likelier candidate"),
        key("down", "move(1)", "Next candidate", "Read the text with the next candidate"),
        key("w", "write", "Accept", "Put the candidate in the text, and fill the rest"),
        PARALLELS_KEY,
    ]

    gap = cursor = 0
    _completed: Pin | None = None
    """The text as it was when its last gap had been written in."""

    def start_over(self) -> None:
        self.gap = self.cursor = 0

    def keys(self) -> tuple[tuple[str, str], ...]:
        several = self.own.answer is not None and len(self.own.answer.gaps) > 1
        always = (("↑↓", "choose"), ("w", "accept"), ("p", "parallels"), ("l", "library"))
        return (*[("←→", "gap")] * several, *always)

    @property
    def held(self) -> bool:
        return self.cursor > 0

    def asked_text(self, pin: Pin) -> str:
        truth = _truth_of(pin)
        return TYPED_MASK.sub(broken(truth), pin.text) if truth and truth.isalpha() else pin.text

    def question(self, side: Side[Restored]) -> Query:
        text = "" if self.pin == self._completed else self.asked_text(self.pin)
        return Restore(text, TOP, self.library)

    def _chosen_gap(self, answer: Restored | None) -> Gap | None:
        return answer.gaps[self.gap % len(answer.gaps)] if answer and answer.gaps else None

    def action_gap(self, by: int) -> None:
        self.gap, self.cursor = self.gap + by, 0
        self.redraw(to_cursor=True)

    def action_move(self, by: int) -> None:
        self.pick(self.cursor + by)

    def pick(self, index: int) -> None:
        if (gap := self._chosen_gap(self.own.answer)) and gap.candidates:
            self.cursor = index % len(gap.candidates)
            self.redraw(to_cursor=True)

    def action_write(self) -> None:
        answer = self.own.answer
        chosen = self._chosen_gap(answer)
        if answer and chosen and self.inputs and self.cursor < len(chosen.candidates):
            word = chosen.written[self.cursor]
            parts = (gap.before + (word if gap is chosen else gap.typed) for gap in answer.gaps)
            self.inputs.enter("".join(parts) + answer.after)
            if len(answer.gaps) == 1:
                self._completed = self.inputs.pin
            self.post_message(self.Changed())

    def action_parallels(self) -> None:
        answer = self.own.answer
        chosen = self._chosen_gap(answer)
        if answer and chosen and self.cursor < len(chosen.candidates):
            before, after = answer.studied.split(GAP)[self.gap % len(answer.gaps) :][:2]
            word = chosen.candidates[self.cursor].text
            self.show_parallels(before, word, after, Studied(answer.studied))

    def draw_head(self, width: int, height: int, palette: Palette) -> list[Text]:
        """Draws the text as it would read with the chosen words in its gaps."""
        answer = self.own.answer
        if not (answer and (chosen := self._chosen_gap(answer))):
            return []
        text = Text()
        for gap in answer.gaps:
            rank = self.cursor if gap is chosen else 0
            word = gap.written[rank] if rank < len(gap.candidates) else gap.typed
            style = palette.strong + (CURSOR + ANCHOR if gap is chosen else BOLD)
            text.append(shown(gap.before)).append(shown(word), style)
        lines = flow(list(text.append(shown(answer.after)).split(" ")), width)
        lines = around_anchor(lines, max(2, height // 4))
        return [*lines, Text()] if height > 10 and len(self.sides) == 1 else lines

    def draw(
        self, side: Side[Restored], answer: Restored, width: int, height: int, palette: Palette
    ) -> list[Text]:
        signs = [
            Text.assemble((f"{sign:<10}", BOLD), (said, palette.muted)) for sign, said in _SIGNS
        ]
        if self.pin == self._completed:
            done = prose("Every gap is filled.", width, palette.good)
            return [*prose(self.pin.text, width), *done]
        if not (gap := self._chosen_gap(answer)):
            return [*prose("Type a text, and mark what is lost.", width, palette.muted), *signs]
        below = palette.unknown_words(answer.unknown, width, limit=max(1, height // 8))
        if height > 20:
            below += [Text(), *signs]
        elif height > 8:
            below += prose(_SIGNS_IN_SHORT, width, palette.muted)
        title = Text(shown(gap.typed), palette.strong + BOLD)
        if truth := _truth_of(self.pin):
            title = Text.assemble(title, (" was ", palette.muted), (shown(truth), palette.good))
        if len(answer.gaps) > 1:
            count = f"{palette.dot}gap {self.gap % len(answer.gaps) + 1} of {len(answer.gaps)}"
            title = Text.assemble(title, (count, palette.muted))
        library = shown(library_phrase(answer.library, answer.left_out))
        title = Text.assemble(title, (f"{palette.dot}evidence: {library}", palette.muted))
        cursor = self.cursor if side is self.own else None
        heading = flow(list(title.split(" ")), width)
        rows = _candidates(gap, truth, cursor, width, height - len(below) - len(heading), palette)
        return [*heading, *rows, *below]


def _candidates(
    gap: Gap, truth: str | None, cursor: int | None, width: int, rows: int, palette: Palette
) -> list[Text]:
    if not gap.candidates:
        return prose("No word that the model can write fits.", width, palette.muted)
    name_width = widest([candidate.text for candidate in gap.candidates], width // 2)
    notes = ["" if n is None else f"seen {n:,}x" if n else "unseen" for n in gap.counts]
    note_width = widest(notes, width // 3)
    bar_width = max(0, width - name_width - note_width - 10)
    lines = []
    for rank in window(len(gap.candidates), rows, cursor or 0):
        text, p = gap.candidates[rank].text, gap.candidates[rank].p
        is_true = truth is not None and loosely(text) == loosely(truth)
        style = CURSOR if rank == cursor else palette.good + BOLD if is_true else Style()
        line = Text.assemble(
            ("✓ " if is_true else "  ", palette.good),
            label(text, name_width, style + picks(rank)),
            f" {percent(p):>5} ",
            palette.bar(p, bar_width, palette.good if is_true else None),
            (f" {notes[rank]}", palette.muted if gap.counts[rank] else palette.warning),
        )
        lines.append(line)
    return lines

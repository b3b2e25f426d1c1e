"""Which labels does the model give a text, and how sure is it?"""

from collections.abc import Mapping, Sequence

from rich.style import Style
from rich.text import Text

from tx_tui.engine.runs.queries import Query
from tx_tui.engine.runs.queries.labels import Label, Labelling, LabelText, TaggedWord
from tx_tui.tui.widgets.playground.field import Pin
from tx_tui.tui.widgets.playground.render import cells
from tx_tui.tui.widgets.playground.render.palette import BOLD, Palette
from tx_tui.tui.widgets.playground.views.base import Side, View
from tx_tui.tui.widgets.playground.views.shared import MAIN, SENTENCE, TabSpec

LABELS = TabSpec(MAIN, "Labels", "Label")
_MOST_CLASSES, _MOST_POINTS = 20, 24


def _sureness(p: float, palette: Palette) -> Style:
    return palette.good if p >= 0.8 else palette.warning if p >= 0.5 else palette.bad


def _history(shares: Sequence[float], width: int, palette: Palette) -> Text:
    """A level for each answer so far, thinned to fit."""
    count = min(len(shares), width, _MOST_POINTS)
    if count < 2:
        return Text()
    kept = (shares[at * (len(shares) - 1) // (count - 1)] for at in range(count))
    return Text("".join(map(palette.level, kept)), palette.muted)


def _classes(
    labels: list[Label], truth: str, past: Sequence[Labelling], width: int, palette: Palette
) -> list[Text]:
    margin = cells.widest([each.label for each in labels[:_MOST_CLASSES]], width // 3)
    room = max(0, width - margin - 9)
    earlier = [{each.label: each.p for each in answer.labels or ()} for answer in past]
    lines = []
    for rank, each in enumerate(labels):
        if rank < _MOST_CLASSES or each.label == truth:
            style = palette.good if each.label == truth else Style()
            shares = [answer.get(each.label, 0) for answer in earlier]
            line = Text.assemble(
                ("✓ " if each.label == truth else "  ", palette.good),
                cells.label(each.label, margin, style + Style(bold=not rank)),
                f" {cells.percent(each.p):>5} ",
                palette.bar(each.p, room // 2),
                " ",
                _history(shares, room - room // 2, palette),
            )
            lines.append(line)
    return lines


def _tags(words: list[TaggedWord], truths: list[str], width: int, palette: Palette) -> list[Text]:
    pairs = []
    for word, truth in zip(words, truths, strict=True):
        style = _sureness(word.p, palette)
        gloss = Text.assemble((cells.shown(word.label), style + BOLD), " ")
        gloss.append(f"{min(99, word.p * 100):.0f}", style)
        if truth and truth != word.label:
            gloss.append(f" ✗{cells.shown(truth)}", palette.bad + BOLD)
        pairs.append((Text(cells.shown(word.word), BOLD), gloss.append(" ")))
    return cells.interlinear(pairs, width)


def _changes(past: Mapping[int, Labelling], width: int, palette: Palette) -> list[Text]:
    """Returns a row for each word: how the confidence in its last tag has grown."""
    steps = sorted(past)
    by_word = list(zip(*(past[step].words or () for step in steps), strict=False))
    margin = cells.widest([each[0].word for each in by_word], width // 4)
    size = cells.widest([each[-1].label for each in by_word], width // 4)
    lines = [
        palette.rule(f"Steps {steps[0]:,} to {steps[-1]:,}: confidence in the last tag", width)
    ]
    for answers in by_word:
        last = answers[-1]
        shares = [each.p * (each.label == last.label) for each in answers]
        others = [each.label for each in answers if each.label != last.label]
        line = Text.assemble(
            cells.label(last.word, margin),
            " ",
            cells.label(last.label, size, BOLD),
            " ",
            _history(shares, (width - margin - size) // 2, palette),
            (f" was {cells.shown(others[-1])}" if others else "", palette.muted),
        )
        lines.append(line)
    return lines


class LabelView(View[Labelling]):
    NEEDS = LabelText
    TAB = LABELS
    INPUT = SENTENCE
    TITLE = "Label"
    CAPTIONS = ("The model's labels, and its confidence in each, in %", "Labels, and % confidence")
    KEYS = (("↑↓", "scroll"),)
    HAS_HISTORY = True
    HELP = """\
Label. A classifier gives each label a probability. A tagger writes its tag and its confidence
under each word. The small bars show how that confidence has grown in training.

An example (e) comes with its true labels: ✓ marks a text's, and ✗ the true tag of a word that the
model has wrong.
"""

    def question(self, side: Side[Labelling]) -> Query:
        return LabelText(self.pin.text)

    def draw(
        self, side: Side[Labelling], answer: Labelling, width: int, height: int, palette: Palette
    ) -> list[Text]:
        pin = side.history_key if isinstance(side.history_key, Pin) else self.pin
        truth = pin.truth or ""
        if answer.labels:
            past = [side.past[step] for step in sorted(side.past)]
            text = cells.prose(pin.text, width, palette.muted)
            lines = _classes(answer.labels, truth, past, width, palette)
            return [*lines, Text(), *text] if len(text) > 1 and len(self.sides) == 1 else lines
        if not answer.words:
            return cells.prose("Type a sentence to label.", width, palette.muted)
        if len(truths := truth.split("\t")) != len(answer.words):
            truths = [""] * len(answer.words)
        lines = _tags(answer.words, truths, width, palette)
        if len(side.past) > 1 and len(self.sides) == 1:
            lines += [Text(), *_changes(side.past, width, palette)]
        return lines

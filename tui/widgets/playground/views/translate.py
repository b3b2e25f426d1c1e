"""What does the model make of a sentence, and what did it make of it before?"""

import difflib
from collections.abc import Hashable, Mapping, Sequence

from rich.style import Style
from rich.text import Text

from tx_tui.engine.runs.queries import Hypothesis, Query, Translate, Translated
from tx_tui.tui.widgets.playground.field import Pin
from tx_tui.tui.widgets.playground.render.cells import clip, flow, fold, interlinear, prose, shown
from tx_tui.tui.widgets.playground.render.palette import BOLD, Palette
from tx_tui.tui.widgets.playground.views.base import Side, View, key
from tx_tui.tui.widgets.playground.views.shared import MAIN, SENTENCE, TabSpec

BEAMS = (1, 2, 3, 4, 5, 8)
REFERENCE_MARK = "=>"
MAX_VERSIONS = 30


def source_and_reference(pin: Pin) -> tuple[str, str | None]:
    source, _, reference = pin.text.partition(REFERENCE_MARK)
    return source.strip(), reference.strip() or pin.truth


def marked_changes(text: str, before: str, palette: Palette) -> list[Text]:
    """The words of `text`; those that `before` lacks are underlined."""
    words = text.split()
    matcher = difflib.SequenceMatcher(None, before.split(), words, autojunk=False)
    same = {m.b + offset for m in matcher.get_matching_blocks() for offset in range(m.size)}
    changed = palette.strong + Style(underline=True)
    return [Text(shown(word), "" if at in same else changed) for at, word in enumerate(words)]


def versions(past: Mapping[int, Translated]) -> list[tuple[int, str]]:
    """Each step at which the best translation became another, oldest first."""
    found: list[tuple[int, str]] = []
    for step in sorted(past):
        text = past[step].hypotheses[0].text if past[step].hypotheses else ""
        if not found or found[-1][1] != text:
            found.append((step, text))
    return found


def _confidences(best: Hypothesis, width: int, palette: Palette) -> list[Text]:
    pairs = []
    for word in best.words:
        style = palette.good if word.p >= 0.6 else palette.warning if word.p >= 0.3 else palette.bad
        for text in fold(Text(shown(word.token), BOLD), width):
            gloss = Text(f"{min(99, word.p * 100):.0f}", style)
            gloss.append(palette.bar(word.p, max(0, text.cell_len - len(gloss)), style))
            pairs.append((text, gloss))
    lines = interlinear(pairs, width) or prose("(an empty translation)", width, palette.muted)
    if not best.finished:
        lines += prose("The length limit came before the model ended.", width, palette.warning)
    return lines


def _alternatives(hypotheses: Sequence[Hypothesis], width: int, palette: Palette) -> list[Text]:
    lines = [palette.rule(f"The {len(hypotheses)} best; a score of 0 is certain", width)]
    for hypothesis in hypotheses:
        words = marked_changes(hypothesis.text, hypotheses[0].text, palette)
        lines += flow(words, width, Text(f"{hypothesis.score:z5.2f} ", palette.muted))
    return lines


def _earlier(
    past: Mapping[int, Translated], step: int | None, width: int, palette: Palette
) -> list[Text]:
    found = versions(past)
    current = max((since for since, _ in found if since <= (step or 0)), default=None)
    digits = len(str(found[-1][0]))
    most_lines = len(prose(found[-1][1], max(1, width - digits - 2))) + 1
    lines = [palette.rule("Versions, by step", width)]
    for at in reversed(range(len(found))[-MAX_VERSIONS:]):
        since, text = found[at]
        mark = "▸" if since == current else " "
        words = marked_changes(text, found[max(0, at - 1)][1], palette)
        version = flow(words, width, Text(f"{mark}{since:>{digits}} ", palette.muted))
        # An untrained model babbles on to the length limit.
        if len(version) > most_lines:
            version[most_lines - 1 :] = [clip(Text(" ").join(version[most_lines - 1 :]), width)]
        lines += version
    return lines


class TranslateView(View[Translated]):
    NEEDS = Translate
    TAB = TabSpec(MAIN, "Translate", "Trans")
    INPUT = SENTENCE
    TITLE = "Translate"
    CAPTIONS = (
        "The model's translation, and its confidence in each word, in %",
        "Translation, and % confidence per word",
    )
    KEYS = (("←→", "beam"), ("↑↓", "scroll"))
    HAS_HISTORY = True
    HELP = """\
Translate. Under each word is the probability that the model gave it, in percent. Beam search keeps
several beginnings alive at once; a score is a log probability, adjusted for length, and underlined
words differ from the best. Under Versions, underlined words are new since the version below.

chrF compares letters with a reference translation: 100 is a match. Give your own reference as
source => reference. Left and Right change the beam; a beam of 1 is greedy decoding.
"""
    BINDINGS = [
        key("left", "beam(-1)", "Narrower beam", "Keep fewer translations alive in the search"),
        key("right", "beam(1)", "Wider beam", "Keep more translations alive in the search"),
    ]

    beam = 3

    def history_key(self) -> Hashable:
        return self.pin, self.beam

    def question(self, side: Side[Translated]) -> Query:
        source, reference = source_and_reference(self.pin)
        return Translate(source, self.beam, reference)

    def setting(self) -> str:
        return f"beam {self.beam}" if self.beam > 1 else "beam 1 (greedy)"

    def action_beam(self, by: int) -> None:
        self.beam = BEAMS[max(0, min(len(BEAMS) - 1, BEAMS.index(self.beam) + by))]
        self.post_message(self.Changed())

    def draw_head(self, width: int, height: int, palette: Palette) -> list[Text]:
        """The source, if the field is too short to show all of it."""
        lines = prose(source_and_reference(self.pin)[0], width, palette.muted)
        gap = [Text()] if height >= 20 else []
        return [*lines, *gap] if 1 < len(lines) <= height // 4 else gap

    def draw(
        self, side: Side[Translated], answer: Translated, width: int, height: int, palette: Palette
    ) -> list[Text]:
        pin = side.history_key[0] if isinstance(side.history_key, tuple) else self.pin
        source, reference = source_and_reference(pin)
        if not source:
            return prose("Type a sentence to translate.", width, palette.muted)
        if not answer.hypotheses:
            return []
        best = answer.hypotheses[0]
        lines = _confidences(best, width, palette)
        if answer.note:
            lines += prose(answer.note, width, palette.muted)
        lines += palette.unknown_words(answer.unknown, width, limit=max(1, height // 8))
        gap = [Text()] if height >= 20 else []
        if reference is not None and answer.chrf is not None:
            exact = f"{palette.dot}exact" if best.text.split() == reference.split() else ""
            title = palette.rule(f"Reference{palette.dot}chrF {answer.chrf:.0f}{exact}", width)
            lines += [*gap, title, *prose(reference, width, palette.good)]
        extras = []
        if len(answer.hypotheses) > 1:
            extras.append(_alternatives(answer.hypotheses, width, palette))
        if len(side.past) > 1:
            extras.append(_earlier(side.past, side.step, width, palette))
        for extra in extras:
            # Beside another model they must fit the height, or they would hide it.
            if len(self.sides) == 1 or len(lines) + 2 * len(gap) + len(extra) <= height:
                lines += [*gap, *extra]
        return lines

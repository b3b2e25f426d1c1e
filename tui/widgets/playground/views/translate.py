"""What does the model make of a sentence, and what did it make of it before?"""

import difflib
from collections.abc import Hashable, Mapping, Sequence
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual.binding import BindingType

from tx_tui.engine.runs.queries import Hypothesis, Query, Translate, Translated
from tx_tui.tui.widgets.playground.field import Pin
from tx_tui.tui.widgets.playground.render.cells import clip, flow, fold, interlinear, prose, shown
from tx_tui.tui.widgets.playground.render.palette import BOLD, Ink
from tx_tui.tui.widgets.playground.views.base import Side, View, key

BEAMS = (1, 2, 3, 4, 5, 8)
REFERENCE_MARK = "=>"
MAX_VERSIONS = 30


def source_and_reference(pin: Pin) -> tuple[str, str | None]:
    source, _, reference = pin.text.partition(REFERENCE_MARK)
    return source.strip(), reference.strip() or pin.truth


def marked_changes(text: str, before: str, ink: Ink, base: Style | str = "") -> list[Text]:
    """The words of `text`; those that `before` lacks are underlined."""
    words = text.split()
    matcher = difflib.SequenceMatcher(None, before.split(), words, autojunk=False)
    same = {m.b + offset for m in matcher.get_matching_blocks() for offset in range(m.size)}
    changed = ink.strong + Style(underline=True)
    return [Text(shown(word), base if at in same else changed) for at, word in enumerate(words)]


def versions(past: Mapping[int, Translated]) -> list[tuple[int, str]]:
    """Each step at which the best translation became another, oldest first."""
    found: list[tuple[int, str]] = []
    for step in sorted(past):
        text = past[step].hypotheses[0].text if past[step].hypotheses else ""
        if not found or found[-1][1] != text:
            found.append((step, text))
    return found


def _confidences(best: Hypothesis, width: int, ink: Ink) -> list[Text]:
    pairs = []
    for word in best.words:
        style = ink.good if word.p >= 0.6 else ink.warning if word.p >= 0.3 else ink.bad
        for text in fold(Text(shown(word.token), BOLD), width):
            gloss = Text(f"{min(99, word.p * 100):.0f}", style)
            gloss.append(ink.bar(word.p, max(0, text.cell_len - len(gloss)), style))
            pairs.append((text, gloss))
    lines = interlinear(pairs, width) or prose("(an empty translation)", width, ink.muted)
    if not best.finished:
        lines += prose("The length limit came before the model ended.", width, ink.warning)
    return lines


def _alternatives(hypotheses: Sequence[Hypothesis], width: int, ink: Ink) -> list[Text]:
    lines = [ink.rule(f"The {len(hypotheses)} best, by score", width)]
    for hypothesis in hypotheses:
        words = marked_changes(hypothesis.text, hypotheses[0].text, ink)
        lines += flow(words, width, Text(f"{hypothesis.score:z5.2f} ", ink.muted))
    return lines


def _earlier(past: Mapping[int, Translated], step: int | None, width: int, ink: Ink) -> list[Text]:
    found = versions(past)
    current = max((since for since, _ in found if since <= (step or 0)), default=None)
    digits = len(str(found[-1][0]))
    most_lines = len(prose(found[-1][1], max(1, width - digits - 2))) + 1
    lines = [ink.rule("Versions, by step", width)]
    for at in reversed(range(len(found))[-MAX_VERSIONS:]):
        since, text = found[at]
        mark = ink.glyph("▸", ">") if since == current else " "
        words = marked_changes(text, found[max(0, at - 1)][1], ink)
        version = flow(words, width, Text(f"{mark}{since:>{digits}} ", ink.muted))
        # An untrained model babbles on to the length limit.
        if len(version) > most_lines:
            version[most_lines - 1 :] = [clip(Text(" ").join(version[most_lines - 1 :]), width)]
        lines += version
    return lines


def draw_translation(
    side: Side[Translated], reference: str | None, alone: bool, width: int, height: int, ink: Ink
) -> list[Text]:
    """Unless `alone`, the extras must fit the height, or they would hide the other model."""
    answer = side.answer
    if answer is None or not answer.hypotheses:
        return []
    best = answer.hypotheses[0]
    sections = [_confidences(best, width, ink)]
    if answer.note:
        sections[0] += prose(answer.note, width, ink.muted)
    sections[0] += ink.unknown_words(answer.unknown, width, limit=max(1, height // 8))
    if reference is not None and answer.chrf is not None:
        exact = f"{ink.dot}exact" if best.text.split() == reference.split() else ""
        title = ink.rule(f"Reference{ink.dot}chrF {answer.chrf:.0f}{exact}", width)
        sections.append([title, *prose(reference, width, ink.good)])
    extras = [_alternatives(answer.hypotheses, width, ink)] if len(answer.hypotheses) > 1 else []
    if len(side.past) > 1:
        extras.append(_earlier(side.past, side.step, width, ink))
    gap = [Text()] if height >= 20 else []
    for extra in extras:
        if alone or sum(len(gap) + len(section) for section in (*sections, extra)) <= height:
            sections.append(extra)
    return [clip(line, width) for section in sections for line in (*gap, *section)][len(gap) :]


class TranslateView(View[Translated]):
    TITLE = "Translate"
    CAPTIONS = (
        "The model's translation, and its confidence in each word, in %",
        "Translation, and % confidence per word",
    )
    KEYS = (("←→", "beam"), ("↑↓", "scroll"))
    REMEMBERS = True
    HELP = """\
Translate. Under each word is the probability that the model gave it, in percent. Beam search keeps
several beginnings alive at once; a score is a log probability, adjusted for length, and underlined
words differ from the best. Under Versions, underlined words are new since the version below.

chrF compares letters with a reference translation: 100 is a match. Give your own reference as
source => reference. Left and Right change the beam; a beam of 1 is greedy decoding.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        key("left", "beam(-1)", "Narrower beam", "Keep fewer translations alive in the search"),
        key("right", "beam(1)", "Wider beam", "Keep more translations alive in the search"),
    ]

    beam = 3

    def subject(self) -> Hashable:
        return self.pin, self.beam

    def question(self, side: Side[Translated]) -> Query:
        source, reference = source_and_reference(self.pin)
        return Translate(source, self.beam, reference)

    def setting(self) -> str:
        return f"beam {self.beam}" if self.beam > 1 else "beam 1 (greedy)"

    def action_beam(self, by: int) -> None:
        self.beam = BEAMS[max(0, min(len(BEAMS) - 1, BEAMS.index(self.beam) + by))]
        self.post_message(self.Changed())

    def draw_head(self, width: int, height: int, ink: Ink) -> list[Text]:
        """The source, if the field is too short to show all of it."""
        lines = prose(source_and_reference(self.pin)[0], width, ink.muted)
        gap = [Text()] if height >= 20 else []
        return [*lines, *gap] if 1 < len(lines) <= height // 4 else gap

    def draw(
        self, side: Side[Translated], answer: Translated, width: int, height: int, ink: Ink
    ) -> list[Text]:
        pin = side.subject[0] if isinstance(side.subject, tuple) else self.pin
        source, reference = source_and_reference(pin)
        if not source:
            return prose("Type a sentence to translate.", width, ink.muted)
        return draw_translation(side, reference, len(self.sides) == 1, width, height, ink)

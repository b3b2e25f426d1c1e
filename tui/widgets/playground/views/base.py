"""What all views share: a question, each model's answer to it, and its earlier answers."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar, cast

from rich.text import Text
from textual.binding import Binding
from textual.message import Message

from tx_tui.engine.runs.queries import Answer, Head, Query, Refusal, Reply
from tx_tui.engine.runs.queries.base import unspelt_phrase
from tx_tui.tui.widgets.playground.field import Pin
from tx_tui.tui.widgets.playground.render.cells import clip, prose, side_by_side
from tx_tui.tui.widgets.playground.render.line_view import LineView
from tx_tui.tui.widgets.playground.render.palette import Palette
from tx_tui.tui.widgets.playground.views.shared import InputSpec, Shared, TabSpec

A = TypeVar("A", bound=Answer)

MAX_PAST = 240
COLUMN_WIDTH = 32


def key(keys: str, action: str, description: str, tooltip: str) -> Binding:
    """Makes a view's binding. It shows on the playground's last line, as the footer has no room."""
    return Binding(keys, action, description, show=False, tooltip=tooltip)


@dataclass
class Side(Generic[A]):
    """One model's part of a view."""

    name: str
    answer: A | None = None
    pin: Pin | None = None
    """The input that was answered."""
    step: int | None = None
    note: str = ""
    """Stands in for the answer: what is awaited, or why there is none."""
    refused: bool = False
    history_key: Hashable = None
    past: dict[int, A] = field(default_factory=dict)
    """Answers on the same subject, by step."""
    history_asked: set[tuple[int, Query]] = field(default_factory=set)

    def remember(self, step: int, answer: A) -> None:
        if len(self.past) >= MAX_PAST:
            self.past = {kept: self.past[kept] for kept in sorted(self.past)[::2]}
        self.past[step] = answer


class View(LineView, Generic[A]):
    """A view of the playground.

    A subclass in this package is found if it has a `TITLE` and a `TAB`.
    """

    NEEDS: ClassVar[type[Query]]
    """The query that a model must answer for the view to be offered."""
    TAB: ClassVar[TabSpec]
    ORDER: ClassVar[int] = 0
    """Its place among the views of the tab."""
    INPUT: ClassVar[InputSpec | None] = None
    TITLE: ClassVar[str]
    CAPTIONS: ClassVar[tuple[str, ...]]
    """What the view shows, in one line: the longest wording first."""
    KEYS: ClassVar[tuple[tuple[str, str], ...]] = ()
    FOLLOWS: ClassVar[bool] = True
    COMPARES: ClassVar[bool] = True
    BESIDE_WHOLE: ClassVar[bool] = True
    """Whether the whole model's answer is shown too while heads are off."""
    HAS_HISTORY: ClassVar[bool] = False
    CLEARS_FIELD: ClassVar[bool] = False
    """Whether the field opens empty, as what is entered next is no edit of the last text."""

    class Changed(Message):
        """The view has a new question."""

    class ChoiceMade(Message):
        """The view has a new `detail_query`, or other keys."""

    @dataclass
    class Opened(Message):
        """A passage for the first view to take up."""

        text: str
        truth: str

    @dataclass
    class Referred(Message):
        """Another view is to be shown, whose input has been set."""

        title: str

    def __init__(self, shared: Shared) -> None:
        super().__init__()
        self.inputs = shared.inputs(self.INPUT) if self.INPUT else None
        self.pin = Pin("")
        self.sides: list[Side[A]] = [Side("")]
        self.without: tuple[Head, ...] = ()
        """The heads that are off in `own`."""
        self._detail: Reply | None = None

    @property
    def own(self) -> Side[A]:
        return self.sides[0]

    @property
    def slot(self) -> str:
        return type(self).__name__.lower()

    def sync(self) -> None:
        """Take up the pinned input, which another view may have changed."""
        if self.inputs and self.inputs.pin != self.pin:
            self.pin = self.inputs.pin
            self.start_over()
            if self.scroll_y:
                self.scroll_home(animate=False)

    def submit(self, text: str) -> None:
        """Takes the text that the user has entered in the field."""
        if self.inputs:
            self.inputs.enter(text)

    def asked_text(self, pin: Pin) -> str:
        """Returns an input as this view asks it, which is how the field shows it."""
        return pin.text

    def is_stale(self, side: Side[A]) -> bool:
        """Whether the answer is to another text than the field's, and so would mislead."""
        return side.pin != self.pin and not self.CLEARS_FIELD

    def second_side(self) -> str:
        """Names another answer of the same model, which training doesn't change, if it has one."""
        return ""

    def start_over(self) -> None:
        """Called when the input is new."""

    def question(self, side: Side[A]) -> Query:
        raise NotImplementedError

    def continuation(self, side: Side[A]) -> Query | None:
        """What to ask next, if the answer comes in parts and some are missing."""
        return None

    def cost(self) -> float | None:
        """The seconds that the model spent on the answer, if it says so."""
        return None

    @property
    def held(self) -> bool:
        """Whether the user is examining the answer, so that training must not replace it."""
        return False

    def history_key(self) -> Hashable:
        """Returns a key. Answers belong to one history while it stays the same."""
        return self.pin

    def keys(self) -> tuple[tuple[str, str], ...]:
        return self.KEYS

    def captions(self) -> tuple[str, ...]:
        return self.CAPTIONS

    def setting(self) -> str:
        """A choice made with the view's keys, in a few words."""
        return ""

    def history_query(self, step: int) -> Query | None:
        """What to ask the checkpoint at `step`, if the history lacks its answer."""
        return None if step in self.own.past else self.question(self.own)

    def detail_query(self) -> Query | None:
        """A second, smaller question, whose answer becomes `detail`."""
        return None

    def take_detail(self, reply: Reply) -> None:
        self._detail = reply
        self.redraw()

    @property
    def detail(self) -> Answer | None:
        reply = self._detail
        return reply.answer if reply and reply.question.query == self.detail_query() else None

    def turn_to(self, part: str) -> None:
        """Show the part of this name, if the view has parts."""

    def switches(self) -> tuple[Head, ...] | None:
        """The heads that are to be off in every view, if this is where they are switched."""
        return None

    def long_query(self) -> Query | None:
        """The next part of a long job, answered to `take_long`. Training does not wait for it."""
        return None

    def take_long(self, reply: Reply) -> None:
        raise NotImplementedError

    def take(self, side: Side[A], reply: Reply) -> None:
        if side.history_key != self.history_key():
            side.history_key, side.past, side.history_asked = self.history_key(), {}, set()
        side.pin = self.pin
        side.step, side.refused = reply.step, isinstance(reply.answer, Refusal)
        if isinstance(reply.answer, Refusal):
            side.answer, side.note = None, reply.answer.reason
        else:
            side.answer = cast(A, reply.answer)
            if self.HAS_HISTORY and reply.step is not None:
                side.remember(reply.step, side.answer)
            self.answered(side, side.answer)
        self.redraw()

    def answered(self, side: Side[A], answer: A) -> None:
        """Called before a new answer is drawn."""

    def draw(
        self, side: Side[A], answer: A, width: int, height: int, palette: Palette
    ) -> list[Text]:
        """Draws one side's answer. A line that is too long gets clipped."""
        return []

    def saved_lines(self) -> list[Text]:
        """The answer for a report. A view that shows a part of a long list gives all of it."""
        return self.lines

    def draw_body(self, width: int, height: int, palette: Palette) -> list[Text]:
        if len(self.sides) == 1:
            return self._draw_side(self.own, width, height, palette)
        in_columns = width >= 2 * COLUMN_WIDTH + 3
        width, height = ((width - 3) // 2, height) if in_columns else (width, height // 2)
        blocks = []
        for side in self.sides:
            has_step = side.step is not None and (
                side is self.own or side.name != self.second_side()
            )
            step_label = "" if not has_step else f"{palette.dot}step {side.step:,}"
            lines = self._draw_side(side, width, max(1, height - 1), palette)
            blocks.append([palette.rule(side.name + step_label, width), *lines])
        if in_columns:
            return side_by_side(blocks, width, Text("   "))
        return [line for block in blocks for line in block]

    def _draw_side(self, side: Side[A], width: int, height: int, palette: Palette) -> list[Text]:
        if side.answer is not None:
            note = []
            if share := side.answer.unspelt:
                note = prose(
                    unspelt_phrase(share), width, palette.warning, Text("! ", palette.warning)
                )
            lines = self.draw(side, side.answer, width, max(1, height - len(note)), palette)
            return [*note, *(clip(line, width) for line in lines)]
        if side.refused:
            return prose(side.note, width, palette.warning, Text("! ", palette.warning))
        return prose(side.note, width, palette.muted)

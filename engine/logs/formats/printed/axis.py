"""Puts the values of printed lines on one x axis, and each shape's on curves of its own."""

import math
from collections import defaultdict
from enum import IntEnum
from typing import NamedTuple

from tx_tui.engine.logs.formats.printed.meaning import is_telling
from tx_tui.engine.logs.formats.printed.pairs import layout_of
from tx_tui.engine.logs.formats.printed.shapes import Shape
from tx_tui.engine.logs.formats.steps import BY_EPOCH, COUNTED_ON, StepCounter
from tx_tui.engine.logs.roles import is_held_out, role, words
from tx_tui.engine.logs.source import MAX_STEP
from tx_tui.engine.runs.events import Rewind

UNKNOWN = -1.0
"""The value of a `Landmark`'s field that its line doesn't give."""
_KEPT_LINES = 20_000  # after these, what has been placed stays where it is
_MOST_REPLAYED = 200_000  # lines, in all


class PlacedValues(NamedTuple):
    step: float
    """A whole number, unless the lines give nothing but a fraction of an epoch."""
    values: dict[str, float]


class PrintedLine(NamedTuple):
    """One line's numbers. NaN stands for what it doesn't say."""

    shape: Shape
    values: dict[str, float]
    epoch: float = math.nan
    step: float = math.nan
    length: float = math.nan
    """The total number of steps: the 500 of `step 10/500`."""
    counter: str = ""
    """What the line calls its step."""
    bar_epoch: float = math.nan
    """The epoch that is printed on or above a bar, whose `epoch` only counts its rounds."""


class Landmark(NamedTuple):
    """The first training line of an epoch: what it says, and where it was put on the axis."""

    epoch: float
    step: float
    length: float
    at: float
    is_bar: bool


class _Evidence(IntEnum):
    """What the x axis goes by. A later member outranks an earlier one."""

    NOTHING = 0
    SOME_EPOCH = 1
    SOME_STEP = 2
    TRAINING_EPOCHS = 3
    TRAINING_ORDER = 4
    BAR = 5
    TRAINING_STEPS = 6

    @property
    def unit(self) -> str:
        return ("order", "epoch", "step", "epoch", "order", "bar", "step")[self]


class _Pace:
    """How a shape of training lines without a step keeps time with the epochs and steps."""

    def __init__(self) -> None:
        self.last: PrintedLine | None = None
        self.steps_before = self.lines = self.same_epoch = self.same_step = 0


class PrintedAxis:
    """Places lines on the x axis.

    It keeps the first ones, to place again if a better axis shows.
    """

    def __init__(self, whole_steps: bool, reserved: dict[str, Shape]) -> None:
        """`reserved` holds the names that the user's patterns give."""
        self.notes: list[str] = []
        self._whole_steps, self._reserved = whole_steps, reserved
        self._evidence = _Evidence.NOTHING
        self._paces: defaultdict[Shape, _Pace] = defaultdict(_Pace)
        self._steps_seen = self._replayed = 0
        self._kept: list[PrintedLine] | None = []
        self._given: list[PlacedValues] = []
        self._held: dict[Shape, PlacedValues] = {}
        self._placer = _Placer("order", reserved, whole_steps)

    @property
    def has_begun(self) -> bool:
        return not math.isnan(self._placer.latest)

    @property
    def landmarks(self) -> list[Landmark]:
        """The first training line of each epoch.

        They are noted only with `whole_steps`, which is how a run's output is read.
        """
        return self._placer.landmarks

    def add(self, line: PrintedLine) -> list[PlacedValues | Rewind]:
        shape, before = line.shape, self._evidence.unit
        if self._kept is not None:
            self._kept.append(line)
            if len(self._kept) > _KEPT_LINES or self._replayed > _MOST_REPLAYED:
                self._kept, self._given = None, []
        if self._evidence < _Evidence.TRAINING_STEPS:
            evidence = self._weigh(line)
            if shape.is_trusted:
                self._evidence = max(self._evidence, evidence)
        if not shape.is_trusted:
            if len(self._held) < _KEPT_LINES:
                self._held.setdefault(shape, PlacedValues(self._placer.latest, line.values))
            return []
        held, unit = self._held.pop(shape, None), self._evidence.unit
        if self._kept is not None and (held or unit != before):
            return self._place_again(self._kept)
        self._placer.unit = unit
        rows = self._placer.place(line)
        if held and held.step >= 0:
            rows.insert(
                0, PlacedValues(held.step, self._placer.named(line._replace(values=held.values)))
            )
        if self._kept is not None:
            self._given += rows
        self._tell()
        return [*rows]

    def _tell(self) -> None:
        if len(self.notes) != len(self._placer.notes):
            self.notes = list(self._placer.notes)

    def _place_again(self, lines: list[PrintedLine]) -> list[PlacedValues | Rewind]:
        """Places the kept lines on a new axis.

        It rewinds only if some earlier point no longer holds.
        """
        self._replayed += len(lines)
        for line in lines:
            line.shape.curves = {}
        self._placer = _Placer(self._evidence.unit, self._reserved, self._whole_steps)
        given = {repr(row) for row in self._given}  # as text, NaN equals NaN
        rows = [row for line in lines if line.shape.is_trusted for row in self._placer.place(line)]
        self._given, self.notes = rows, list(self._placer.notes)
        if given <= {repr(row) for row in rows}:
            return [row for row in rows if repr(row) not in given]
        return [Rewind(0), *rows]

    def _weigh(self, line: PrintedLine) -> _Evidence:
        if line.shape.source == "bar":
            return _Evidence.BAR
        training = [name for name in line.values if not is_held_out(name)]
        has_loss = any(role(name) == "train loss" for name in training)
        is_given = line.shape.source == "pattern"
        trains = bool(training) and (is_given or any(map(is_telling, training)))
        if not math.isnan(line.step):
            self._steps_seen += 1
            if self._evidence is _Evidence.BAR:
                trains = has_loss
            elif self._evidence >= _Evidence.TRAINING_EPOCHS:
                trains &= line.shape.count > 1  # a closing remark doesn't change the axis
            return _Evidence.TRAINING_STEPS if trains else _Evidence.SOME_STEP
        if self._whole_steps and line.epoch % 1 > 0:
            return _Evidence.TRAINING_ORDER
        evidence = _Evidence.NOTHING if math.isnan(line.epoch) else _Evidence.SOME_EPOCH
        if not trains:
            return evidence
        pace = self._paces[line.shape]
        if pace.last and pace.last.values != line.values:
            pace.lines += 1
            if pace.steps_before == self._steps_seen:
                pace.same_step += 1
                pace.same_epoch += math.isnan(line.epoch) or pace.last.epoch == line.epoch
        pace.last, pace.steps_before = line, self._steps_seen
        # An epoch that comes twice now and then is a restart's.
        if 3 * pace.same_epoch > pace.lines:
            return _Evidence.TRAINING_ORDER
        return (
            _Evidence.TRAINING_EPOCHS if evidence and 3 * pace.same_step > pace.lines else evidence
        )


class _Placer:
    def __init__(self, unit: str, reserved: dict[str, Shape], notes_landmarks: bool) -> None:
        self.unit = unit
        self.landmarks: list[Landmark] = []
        self._notes_landmarks = notes_landmarks
        self.latest = math.nan
        self.notes: dict[str, None] = {}
        self._counters: defaultdict[object, StepCounter] = defaultdict(StepCounter)
        self._has_pacer = False
        self._owners = dict(reserved)
        self._last: dict[Shape, tuple[float, PrintedLine]] = {}

    def place(self, line: PrintedLine) -> list[PlacedValues]:
        shape = line.shape
        if shape.source == "bar" and self.unit != "bar":
            shape.use = "a progress bar; the printed lines are read instead"
            return []
        if shape.is_summary and self._have_curves(line):
            shape.use = "a closing summary, which is no point of the curve"
            return []
        before = self._last.get(shape)
        at, shape.placed_by = self._step_of(line, before[0] if before else math.nan)
        if not 0 <= at <= MAX_STEP:
            return []
        self._last[shape] = at, line
        if self._notes_landmarks and self.unit != "epoch":
            self._note_landmark(line, at)
        self._has_pacer = self._has_pacer or (shape.is_telling and line.step >= 0)
        if shape.is_telling or not self._has_pacer:  # a library's own lines may count otherwise
            self.latest = at
        if before and at <= before[0] and any(map(is_telling, line.values)):
            if at < before[0]:
                self.notes["The steps go back, as after a restart. Both passes are shown."] = None
            elif shape.source != "bar" and repr(line.values) != repr(before[1].values):
                self.notes["Some steps have several values of one metric. All are shown."] = None
        return [PlacedValues(at, self.named(line))]

    def _note_landmark(self, line: PrintedLine, at: float) -> None:
        is_bar, is_numbered = line.shape.source == "bar", self.unit == "order"
        if math.isnan(line.step) and not is_numbered:
            return
        said = line.bar_epoch if is_bar else line.epoch, math.nan if is_numbered else line.step
        epoch, step, length = (x if math.isfinite(x) else UNKNOWN for x in (*said, line.length))
        for last in self.landmarks[-1:]:
            if last.epoch == epoch and (is_numbered or last.at - last.step == at - step):
                return
        if any(role(name) == "train loss" for name in line.values):
            self.landmarks.append(Landmark(epoch, step, length, at, is_bar))

    def _have_curves(self, line: PrintedLine) -> bool:
        """Whether lines that were printed during training gave all of its metrics."""
        return not any(self._owners.get(name, line.shape).is_summary for name in line.values)

    def _step_of(self, line: PrintedLine, last_of_shape: float) -> tuple[float, str]:
        latest = 0 if math.isnan(self.latest) else self.latest
        if self.unit == "order":
            self.notes["No step is printed, so the lines are numbered instead."] = None
            return max(latest + (last_of_shape == latest), 1), "its order"
        if self.unit == "epoch":
            if line.epoch % 1 > 0:
                self.notes[BY_EPOCH] = None
            return (latest if math.isnan(line.epoch) else line.epoch), "its epoch"
        if math.isnan(line.step):
            self.notes["A line without a step is put at the step before it."] = None
            return latest, "the step before it"
        counter = self._counters[line.counter, line.shape.fold, line.shape.is_telling]
        is_total = math.isnan(line.length) and counter.is_past_an_epoch(line.step)
        if is_total or line.shape.rounds_steps:
            return line.step, f"its {line.counter or 'count'}"
        epoch = -1 if math.isnan(line.epoch) else line.epoch
        at = counter.place(line.step, epoch, line.length, may_repeat=last_of_shape >= 0)
        if counter.offset:
            self.notes[COUNTED_ON] = None
        return at, f"its {line.counter or 'count'}" + ", counted on" * bool(counter.offset)

    def named(self, line: PrintedLine) -> dict[str, float]:
        curves = line.shape.curves
        for name in line.values:
            if name not in curves:
                curves[name] = self._curve_for(name, line)
        return {curves[name]: value for name, value in line.values.items()}

    def _curve_for(self, name: str, line: PrintedLine) -> str:
        """Names a value's curve.

        If another kind of line has the name, words are added to tell them apart.
        """
        shape, curve, attempt = line.shape, name, 1
        while not self._may_share(owner := self._owners.setdefault(curve, shape), line):
            own = [word for word in shape.label if word not in (*owner.label, *words(name))]
            if not own and "epoch" in shape.label:
                own = ["epoch"]
            spelt = {layout_of(word): word for word in words(shape.example)}  # with their digits
            own = [spelt.get(word, word) for word in own]
            is_first = attempt == 1 and bool(own)
            curve = f"{' '.join(own[-2:])}/{name}" if is_first else f"{name} ({attempt + 1})"
            attempt += 1
        return curve

    def _may_share(self, owner: Shape, line: PrintedLine) -> bool:
        """Whether two shapes share a curve: they are one kind of line, give or take a value."""
        shape = line.shape
        if owner is shape or shape.source == "pattern":
            return True
        if owner.source != shape.source or owner not in self._last:
            return False
        at, other = self._last[owner]
        if at == self.latest and shape.source != "bar":
            return other.values == line.values  # two handlers may print each line
        return owner.label == shape.label and math.isnan(other.step) == math.isnan(line.step)

"""Metrics in what a training script prints: lines in, steps and values out.

Lines that differ only in their numbers have one shape. What a shape means is worked out once
(`meaning`), and its values then go on curves of their own (`axis`).
"""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from tx_tui.engine.logs.formats.printed.axis import Landmark, PlacedValues, PrintedAxis, PrintedLine
from tx_tui.engine.logs.formats.printed.headings import Headings
from tx_tui.engine.logs.formats.printed.meaning import Meaning, meaning_of, split_of
from tx_tui.engine.logs.formats.printed.pairs import (
    PairSpans,
    find_pairs,
    has_decimal_comma,
    layout_of,
    to_number,
)
from tx_tui.engine.logs.formats.printed.patterns import LinePattern
from tx_tui.engine.logs.formats.printed.shapes import Shape, ShapeReport, reports
from tx_tui.engine.logs.formats.printed.tables import BOX_ROW, Box, as_pairs, header_of
from tx_tui.engine.logs.roles import is_held_out, role
from tx_tui.engine.runs.events import Rewind

_LONGEST_LINE = 5000
_LONGEST_HEADING = 200
_SHORTEST_PROSE = 40
_MOST_LAYOUTS = 5000
_MOST_SHAPES = 4000
_NAN = math.nan
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_TQDM = re.compile(
    r"(.*?)(?<! ) *+(?:\d+%\|[^|]*\| *(\d{1,12})/(\d{1,12})|\b(\d{1,12})it) \[([^\]]*)(\]?)"
)
_ULTRALYTICS = re.compile(r"(.*): +\d+% [━╸─]+ (\d{1,12})/(\d{1,12})")
_RICH = re.compile(r"([^━╸╺]*)[━╸╺]+ +(\d{1,12})/(\d{1,12}) +[\d:]+ • [\d:-]+ +\S+it/s(.*)")
_KERAS = re.compile(r" *(\d{1,12})/(\d{1,12}) (?:\[[=>.]+\]|━+|-) ")
_TIMED_HEADING = re.compile(r"(?i)(\W*epoch:? *\d+) \| (?:epoch )?time: [\d.hms ]+\W*")
_BEFORE_THE_BEST_AGAIN = re.compile(r"best iteration is:|^Validating .*best\.pt")
_MAY_MATTER = re.compile(r"(?i)1|val|test|dev|train|best|nan|inf|\s\s\S|\t")
_MAY_BE_READ = re.compile(
    r"1[./]1|1e|[^1][:=]\s*1|[^\x00-\x7f]"
    r"|(?i:step|epoch|episode|iter|batch|update|train|val|test|dev|loss|acc|reward|score)"
)
_DECIMAL_COMMA = "A comma inside a value is read as a decimal mark."


class _Layout(NamedTuple):
    meaning: Meaning
    places: list[PairSpans]
    names: list[tuple[slice, str]]
    """The names that hold digits, which a layout doesn't tell apart."""


class PrintedLines:
    """Finds the steps and values in printed lines.

    When later lines show a better x axis, all points are taken back with a `Rewind` and given
    again. With `whole_steps`, lines that have only a fraction of an epoch are numbered.
    """

    def __init__(
        self, step_name: str | None = None, whole_steps: bool = False, patterns: Sequence[str] = ()
    ) -> None:
        self._step_name = step_name
        self._patterns = {
            LinePattern(one): Shape(one, "", "pattern") for one in dict.fromkeys(patterns)
        }
        reserved = {name: shape for one, shape in self._patterns.items() for name in one.names}
        self._axis = PrintedAxis(whole_steps, reserved)
        self._layouts: dict[object, _Layout] = {}
        self._shapes: dict[tuple[str, ...], Shape] = {}
        self._found: list[PlacedValues | Rewind] = []
        self._notes: dict[str, None] = {}
        # What the lines so far say about those that follow.
        self._epoch = self._step = self._training_length = self._training_epoch = _NAN
        self._header: list[str] = []
        self._headings, self._other_counter = Headings(), ""
        self._box: Box | None = None
        self._skips_a_row = False
        # A bar is drawn many times, so it is held until it moves on.
        self._bar: PrintedLine | None = None
        self._bar_values: dict[str, float] = {}
        self._bar_round = self._bar_step = self._keras_length = 0

    @property
    def notes(self) -> list[str]:
        """What was guessed, each kind once. A note never quotes the log."""
        return [*self._notes, *self._axis.notes]

    @property
    def landmarks(self) -> list[Landmark]:
        return self._axis.landmarks

    def shapes(self) -> list[ShapeReport]:
        return reports([*self._patterns.values(), *self._shapes.values()])

    def read(self, text: str) -> list[PlacedValues | Rewind]:
        """Reads one whole line or several. A carriage return ends a line too."""
        text = _ESCAPE.sub("", text).replace("\r", "\n").replace("\b", "\n")
        for line, layout in zip(text.split("\n"), layout_of(text).split("\n"), strict=True):
            if not 0 < len(line) <= _LONGEST_LINE or (self._patterns and self._read_given(line)):
                continue
            if "old" in line or "OLD" in line:
                self._headings.see_fold(line)
            if (self._box or line[0] == "-") and self._read_box(line):
                continue
            if "1/1" in layout or "1it [" in layout:
                if rest := self._read_bars(line):
                    self._read_line(rest, layout[-len(rest) :])
            elif _MAY_MATTER.search(layout):
                self._read_line(line, layout)
        found, self._found = self._found, []
        return found

    def flush(self) -> list[PlacedValues | Rewind]:
        """Returns the last state of a progress bar. Call it when the output has ended."""
        self._end_bar()
        return self.read("")

    def _shape(
        self,
        meaning: Meaning,
        line: str,
        source: Literal["line", "bar"] = "line",
        block: str = "",
        own: str = "",
    ) -> Shape:
        """Returns a line's shape.

        `own` tells a second set that is scored in such lines from the first.
        """
        fold = self._headings.fold if meaning.fields and source == "line" else ""
        key = meaning.template, source, block, fold
        if (shape := self._shapes.get(key)) is None:
            if len(self._shapes) >= _MOST_SHAPES:  # prose has a new shape in each line
                ranked = sorted(self._shapes.items(), key=lambda e: (not e[1].curves, -e[1].count))
                self._shapes = dict(ranked[: _MOST_SHAPES // 4])
            label = (*meaning.label, *filter(None, (own, fold)))
            shape = self._shapes[key] = Shape(meaning.template, line, source, label, fold)
            shape.is_telling, shape.is_summary = meaning.is_telling, meaning.is_summary
            shape.rounds_steps = meaning.step_factor > 1
        return shape

    def _lay_out(self, line: str, layout: str) -> _Layout:
        key: object = layout
        known = self._layouts.get(key)
        if known and known.names and any(line[place] != name for place, name in known.names):
            key = (layout, *(line[place] for place, _ in known.names))
            known = self._layouts.get(key)
        if known is None:
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
            pairs, places, tail = find_pairs(line, layout)
            meaning = meaning_of(pairs, tail, self._step_name)
            names = [(at.name, line[at.name]) for at in places if "1" in layout[at.name]]
            known = self._layouts[key] = _Layout(meaning, places, names * bool(meaning.fields))
        return known

    def _values(self, line: str, laid: _Layout) -> dict[str, float]:
        values = {}
        for name, pair, factor, is_ratio in laid.meaning.fields:
            place = laid.places[pair]
            digits = line[place.number]
            if "," in digits and has_decimal_comma(digits, name):
                self._notes[_DECIMAL_COMMA] = None
            values[name] = to_number(digits, name) * factor
            if is_ratio:
                values[name] /= to_number(line[place.total]) or _NAN
        return values

    def _read_given(self, line: str) -> bool:
        for pattern, shape in self._patterns.items():
            if (values := pattern.match(line)) is not None:
                shape.see(None)
                shape.example, shape.is_trusted = shape.example or line, True
                step, epoch = values.pop("step", _NAN), values.pop("epoch", _NAN)
                self._epoch = self._epoch if math.isnan(epoch) else epoch
                if not values:
                    shape.use = "a heading" if pattern.names else "left out, as asked"
                    self._step = step if pattern.names else self._step
                elif not step % 1 > 0:
                    step = self._step if math.isnan(step) else step
                    self._add(PrintedLine(shape, values, self._epoch, step, _NAN, "step"))
                return True
        return False

    def _read_box(self, line: str) -> bool:
        if self._box and (row := BOX_ROW.fullmatch(line)):
            self._box.add(*row.groups())
            return True
        if self._box and (rows := self._box.close()):
            self._read_line(rows, layout_of(rows))
        self._box = None if line.strip("- ") else Box()
        return self._box is not None

    def _read_line(self, line: str, layout: str) -> None:
        if self._header and (row := as_pairs(line, self._header)):
            line, layout = row, layout_of(row)
        elif "ime: " in line and (heading := _TIMED_HEADING.fullmatch(line)):
            line, layout = heading[1], layout[: heading.end(1)]
        if "1" not in layout and len(line) > _LONGEST_HEADING:
            return
        is_prose = len(line) > _SHORTEST_PROSE and "1" in layout and not self._step_name
        if is_prose and layout not in self._layouts and not _MAY_BE_READ.search(layout):
            # Each line of a sample has a new shape, whose meaning would take long to work out.
            template = re.sub("1+", "#", " ".join(layout.split()))
            self._shape(Meaning(template), line).see(re.findall(r"\d+", line.rpartition(":")[2]))
            return
        laid = self._lay_out(line, layout)
        meaning, places, _ = laid
        step = length = epoch = _NAN
        if meaning.step is not None:
            step = to_number(line[places[meaning.step].number])
            if meaning.step_factor > 1:
                step = round(step * meaning.step_factor, 0)
            length = to_number(line[places[meaning.step].total] or "nan")
        if meaning.epoch is not None:
            epoch = to_number(line[places[meaning.epoch].number])
        if meaning.fields:
            if not self._skips_a_row:
                self._read_values(line, laid, step, length, epoch)
            self._skips_a_row = False
            return
        use = ""
        if "best" in line and _BEFORE_THE_BEST_AGAIN.search(line):
            self._skips_a_row, use = True, "a heading: the next line repeats the best one"
        elif not places and (header := header_of(line)):
            self._header, use = header, "a table's header"
        elif meaning.is_heading:
            use = self._read_heading(line, meaning, step, epoch)
        if places or use:
            axes = meaning.step, meaning.epoch
            shape = self._shape(meaning, line)
            shape.see([line[at.number] for pair, at in enumerate(places) if pair not in axes])
            shape.use = use

    def _read_heading(self, line: str, meaning: Meaning, step: float, epoch: float) -> str:
        """Returns what the heading is good for, if anything."""
        use = ""
        if math.isfinite(epoch):
            if epoch != self._epoch:
                self._end_bar()
            self._epoch, use = epoch, "a heading: the epoch of the lines below"
            self._headings.open("")
        if step % 1 == 0:
            self._step, use = step, "a heading: the step of the lines below"
        # `Loading the test set` may come before the first line of training.
        if meaning.split and (use or self._axis.has_begun or line.rstrip()[-1] in ":*=-#"):
            self._headings.open(meaning.split, line)
            return use or f"a heading: the lines below are {meaning.split}"
        return use

    def _read_values(
        self, line: str, laid: _Layout, step: float, length: float, epoch: float
    ) -> None:
        meaning, values, headings = laid.meaning, self._values(line, laid), self._headings
        first = meaning.fields[0]
        is_placed = meaning.step is not None or meaning.epoch is not None
        block, split = "", meaning.split or split_of(first.name)
        if not (is_placed or split or any(map(is_held_out, values))):
            block = headings.split_of(line, meaning.template, values)
        elif not is_placed and headings.is_test(meaning):
            block = "test"
        elif not split and self._is_second_loop(meaning, length, epoch):
            block = "val"
        if block:
            values = {f"{block}/{name.removeprefix('val/')}": values[name] for name in values}
        shape = self._shape(meaning, line, block=block)
        if is_scored := (block or split) in ("val", "test"):
            title = headings.title_of(line[: laid.places[first.pair].name.start])
        if meaning.is_telling and (is_placed or split):
            headings.see_placed_line(block or split)
        if is_scored and (meaning.split or block):
            is_another_count = length != self._training_length > 0 and length > 0
            if meaning.counts_batches or is_another_count:
                headings.open(block or split, meaning.template)
                if step != length:
                    shape.see(None)
                    shape.use = "a validation's batches, which are left out"
                    return
                step = _NAN
        elif not is_scored and (meaning.is_telling or meaning.step is not None):
            headings.see_training()
            if meaning.is_telling and meaning.step is not None:
                self._training_length, self._step = length, _NAN
                self._training_epoch = self._epoch if math.isnan(epoch) else epoch
                self._other_counter = meaning.other_counter or self._other_counter
        if is_scored:
            if meaning.step_name and meaning.step_name == self._other_counter:
                step = _NAN  # the axis counts something else
            number, own = headings.which_set(shape, f"{step} {epoch} {self._epoch}", title)
            if number:
                shape = self._shape(meaning, line, block=f"{block} {number}", own=own)
        shape.see(None if shape.varies else repr(values))
        if not (meaning.is_telling or meaning.is_tidy) or (step % 1 > 0 and not self._step_name):
            return
        # DeepSpeed's timer has a step and an epoch of its own, which is always 0 in the Trainer.
        if math.isfinite(epoch) and (meaning.is_telling or meaning.step_name != "global step"):
            self._epoch = epoch
        if not shape.is_trusted:
            shape.is_trusted = self._is_metric(meaning, shape, values)
        if meaning.step is None and not math.isnan(self._step):
            self._add(PrintedLine(shape, values, self._epoch, self._step, _NAN, "heading's step"))
        else:
            self._add(PrintedLine(shape, values, self._epoch, step, length, meaning.step_name))

    def _is_second_loop(self, meaning: Meaning, length: float, epoch: float) -> bool:
        """Whether a line counts to another total within one epoch, as a validation does."""
        is_same_epoch = self._training_epoch == (self._epoch if math.isnan(epoch) else epoch)
        is_another = length > 0 and length != self._training_length > 0
        return is_same_epoch and is_another and meaning.counts_batches and meaning.is_telling

    def _is_metric(self, meaning: Meaning, shape: Shape, values: dict[str, float]) -> bool:
        """Whether a line has metrics.

        Settings and messages have numbers too, but don't keep changing.
        """
        has_begun = self._axis.has_begun or self._bar is not None
        if meaning.is_telling:
            if meaning.step is not None or meaning.epoch is not None or shape.varies:
                return True
            if meaning.may_be_setting:
                return False
            is_result = any(is_held_out(name) or role(name) == "score" for name in values)
            return (has_begun and is_result) or self._epoch >= 0 or self._step >= 0
        if meaning.step is not None:
            is_measured = not meaning.may_be_setting and "other" in map(role, values)
            return has_begun or is_measured
        is_foreign = not "".join(values).isascii()
        may_be = has_begun or is_foreign or meaning.epoch is not None
        return may_be and shape.varies and not meaning.may_be_setting

    def _add(self, line: PrintedLine) -> None:
        if self._bar and self._bar.shape.source == "bar":
            self._end_bar()
        self._found += self._axis.add(line)

    def _read_bars(self, line: str) -> str:
        """Reads a line's progress bars, and returns the rest of it, as a print can follow a bar."""
        while ("%|" in line or "it [" in line) and (bar := _TQDM.match(line)):
            title, done, length, count, end, closed = bar.groups("")
            if closed:
                postfix = "".join(end.split(", ", 2)[2:])
                self._read_tqdm(title, int(done or count), float(length or "nan"), postfix)
            line = line[bar.end() :]
        if "% " in line and (bar := _ULTRALYTICS.match(line)):
            self._read_tqdm(bar[1], int(bar[2]), float(bar[3]), "")
            return ""
        if " • " in line and (bar := _RICH.match(line)):
            self._read_tqdm(bar[1], int(bar[2]), float(bar[3]), bar[4].strip())
            return ""
        if bar := _KERAS.match(line):
            if " - " not in line:
                return ""
            if self._epoch > 0 or bar[0][-2] != "-":
                self._read_keras(int(bar[1]), int(bar[2]), line[bar.end() :])
                return ""
        return line

    def _read_tqdm(self, title: str, done: int, length: float, postfix: str) -> None:
        if self._header and (row := as_pairs(title, self._header)):
            self._hold_epoch(row)
            return
        if header := header_of(title):
            self._end_bar()
            self._header = header
            return
        text = f"{title} | {postfix}"
        laid = self._lay_out(text, layout_of(text))
        if not laid.meaning.fields:
            return
        values = self._values(text, laid)
        shape = self._shape(laid.meaning, text, "bar")
        shape.see(None if shape.varies else repr(values))
        if is_held_out(title) and not any(role(name) == "train loss" for name in values):
            shape.use = "a validation's batches, which are left out"
        elif laid.meaning.is_telling:
            self._bar_round += done < self._bar_step
            self._bar_step, shape.is_trusted = done, True
            if self._bar and (self._bar.epoch, self._bar.step) != (self._bar_round, done):
                self._end_bar()
            if done:
                place = laid.meaning.epoch
                epoch = self._epoch if place is None else to_number(text[laid.places[place].number])
                self._bar = PrintedLine(
                    shape, values, self._bar_round, done, length, "bar's count", epoch
                )
                self._headings.see_training()
                self._headings.open("")

    def _read_keras(self, done: int, length: int, end: str) -> None:
        """Reads an epoch's full bar. One of another length is a later `evaluate`."""
        is_full = done == length == (self._keras_length or length) and "ETA" not in end
        if is_full and self._epoch > 0 and ": " in end:
            self._keras_length = length
            self._hold_epoch(" - ".join(part for part in end.split(" - ") if ": " in part))

    def _hold_epoch(self, text: str) -> None:
        """Keeps the state of a bar of which only the last in each epoch counts."""
        laid = self._lay_out(text, layout_of(text))
        if laid.meaning.epoch is not None:
            epoch = to_number(text[laid.places[laid.meaning.epoch].number])
            if epoch != self._epoch:
                self._end_bar()
            self._epoch = epoch
        if laid.meaning.fields:
            shape = self._shape(laid.meaning, text)
            shape.is_trusted, shape.use = True, "a bar that was drawn again"
            self._bar = PrintedLine(shape, self._values(text, laid), self._epoch)

    def _end_bar(self) -> None:
        bar, self._bar = self._bar, None
        if bar and bar.shape.source == "bar":
            # A bar goes on showing the last validation until there is another.
            values = {
                name: value
                for name, value in bar.values.items()
                if not (is_held_out(name) or name.endswith("_epoch"))
                or self._bar_values.get(name) != value
            }
            self._bar_values |= values
            bar = bar._replace(values=values)
        elif bar:
            bar.shape.see(None)
        if bar and bar.values:
            self._found += self._axis.add(bar)

"""Metrics in what a training script prints: lines in, steps and values out."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from tx_tui.engine.logs.formats.printed_pairs import Pair, find_pairs
from tx_tui.engine.logs.formats.steps import BY_EPOCH, COUNTED_ON, StepCounter
from tx_tui.engine.logs.roles import is_held_out, is_loss, role, words
from tx_tui.engine.logs.source import MAX_STEP
from tx_tui.engine.runs.events import Rewind

_LONGEST_LINE = 5000
_NAN = math.nan
# The first that a line has is its step.
_STEPS = (
    *("global step", "num updates", "step", "iteration", "iter", "iter num", "itr", "it"),
    *("update", "current steps", "total timesteps", "steps", "iters", "batch idx", "batch", "s"),
)
_NOT_THE_STEP = {"max", "total", "per", "warmup", "num", "start", "best", "last", "every", "save"}
_TELLING = {"ppl", "perplexity", "reward", "norm", "nll", "xent", "bpb", "bpc", "mse", "mae"}
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_REDRAW = re.compile(r"[\r\n\x08]+")
_CODE = re.compile(
    r"""\s*(?:\#|>>>|(?:def|class|if|elif|for|while|return|assert|import|from)\ )
    |\s*[\w.]+\ [-+*/]?=\ [^,|;]*$
    |\s*(?:[\w., ]+\ =\ )?[\w.]+\((?!\w+\))""",
    re.VERBOSE,
)
_TQDM = re.compile(r"([^|]*?) *\d+%\|[^|]*\| *(\d+)/(\d+) \[([^\]]*)(\]?)")
_KERAS = re.compile(r" *(\d+)/(\d+) (?:\[[=>.]+\]|━+|-) ")
_EPOCH_HEADING = re.compile(
    r"\W*epoch:? *\[?(\d{1,9})(?: ?/ ?\d+)?(?: \| (?:epoch )?time: [\d.hms ]+)?\W*", re.IGNORECASE
)
# Well-known lines, spelt as names and values.
_RESPELLINGS = {
    re.compile(r"\A\[(\d+), +(\d+)\]"): r"epoch \1 batch \2",  # PyTorch's tutorials
    re.compile(r"\bTrain: (\d+) \["): r"epoch \1 [",  # timm
    re.compile(r"\A(\d+) (train|val) (?=(?:\d+\.\d+|nan)\Z)"): r"step \1 \2 loss ",  # build-nanogpt
    re.compile(  # `Loss at step 10: 2.5`
        r"(?i)\b(loss|cost|accuracy) (?:at|after|for|on|in) (step|iteration|iter|epoch|batch)"
        r" (\d+) ?[:=] *([-\d.,e+]*\d|nan|inf)"
    ): r"\1: \4, \2 \3",
}


class Row(NamedTuple):
    step: float
    """A whole number, unless the lines give nothing but a fraction of an epoch."""
    values: dict[str, float]


class PrintedLines:
    """Reads `name: value`, `name=value` and `name value` in lines that have a step or an epoch.

    Progress bars count until the first such line, which takes their points back with a `Rewind`.
    With `whole_steps`, lines that have only a fraction of an epoch are numbered instead.
    """

    def __init__(self, step_name: str | None = None, whole_steps: bool = False) -> None:
        self.notes: list[str] = []
        """What was guessed or left out, each kind once."""
        self._step_names = (" ".join(words(step_name)),) if step_name else _STEPS
        self._whole_steps = whole_steps
        self._counter, self._bar_counter = StepCounter(), StepCounter()
        self._heading = self._latest = self._trained = _NAN
        self._numbered = 0
        self._bar: Row | None = None  # held until it moves on, as it is drawn many times
        self._bar_values: dict[str, float] = {}
        self._bar_round = self._bar_step = self._keras_length = 0

    def read(self, text: str) -> list[Row | Rewind]:
        """`text` is one whole line or several. A carriage return ends a line too."""
        found: list[Row | Rewind] = []
        for line in _REDRAW.split(_ESCAPE.sub("", text)):
            if len(line) > _LONGEST_LINE:
                continue
            while "%|" in line and (bar := _TQDM.match(line)):
                found += self._read_tqdm(*bar.groups())
                line = line[bar.end() :]  # a print can follow on the same line
            if bar := _KERAS.match(line):
                self._read_keras(int(bar[1]), int(bar[2]), line[bar.end() :])
            if heading := _EPOCH_HEADING.fullmatch(line):
                found += self.flush()
                self._heading = float(heading[1])
            elif not (bar and " - " in line) and (row := self._read_line(line)):
                if math.isnan(self._latest) and self._bar_values:
                    found.append(Rewind(0))
                self._latest, self._bar = row.step, None
                found.append(row)
        return found

    def flush(self) -> list[Row]:
        """The last state of a progress bar. Call it when the output has ended."""
        bar, self._bar = self._bar, None
        if bar is None:
            return []
        # A bar goes on showing the last validation until there is another.
        values = {
            name: value
            for name, value in bar.values.items()
            if not (is_held_out(name) or name.endswith("_epoch"))
            or self._bar_values.get(name) != value
        }
        self._bar_values |= values
        return [Row(bar.step, values)] if values else []

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _read_tqdm(self, title: str, done: str, length: str, end: str, closed: str) -> list[Row]:
        if not (math.isnan(self._latest) and closed) or is_held_out(title):
            return []
        pairs = find_pairs(title) + [pair for pair in find_pairs(end) if pair.sign == "="]
        values = _values(pair for pair in pairs if words(pair.name) != ("v", "num"))
        if not any(map(is_loss, values)) or max(len(done), len(length)) > 12:
            return []
        self._bar_round += int(done) < self._bar_step
        self._bar_step = int(done)
        step = self._bar_counter.place(int(done), self._bar_round, int(length))
        rows = self.flush() if self._bar and self._bar.step != step else []
        if step:
            self._bar = Row(step, {n: v for n, v in values.items() if words(n) != ("epoch",)})
        return rows

    def _read_keras(self, done: int, length: int, end: str) -> None:
        """An epoch's full bar. One of another length is a later `evaluate`."""
        if done == length and self._heading > 0 and math.isnan(self._latest):
            values = _values(pair for pair in find_pairs(end) if ":" in pair.sign)
            if values and "ETA" not in end and (self._keras_length or length) == length:
                self._bar, self._keras_length = Row(self._heading, values), length
                self._bar_values = dict.fromkeys(values, _NAN)  # all are new

    def _read_line(self, line: str) -> Row | None:
        if _CODE.match(line) or "train_runtime" in line:  # the Trainer's closing row is no point
            return None
        for pattern, plainly in _RESPELLINGS.items():
            line = pattern.sub(plainly, line)
        pairs = find_pairs(line)
        step, epoch = _take(pairs, self._step_names), _take(pairs, ("epoch", "ep"))
        is_named = step is not None and not step.name.endswith(("(val)", "(test)"))
        counts = [pair for pair in pairs if not pair.name and pair.value <= pair.out_of]
        if step is None and counts and self._step_names is _STEPS:  # `[2/5][10/500]`
            step, epoch = counts[-1], epoch or (counts[0] if len(counts) > 1 else None)
        values = _values(pairs)
        if not _are_metrics(pairs, values, is_named, started=not math.isnan(self._latest)):
            return None
        # `[val] step 10 loss 2.1`, but not `train loss 2.0, val loss 2.1`
        label = " ".join(f"{pair.before} {pair.name}" for pair in (step, epoch) if pair)
        label = re.sub(r"\S*[/.]\S*", "", f"{label} {pairs[0].before}")  # not a path
        if is_held_out(label) and "train" not in words(label) and not any(map(is_held_out, values)):
            values = {f"val/{name}": value for name, value in values.items()}
            if step and not is_named:  # it counts the batches of the validation
                if step.value != step.out_of:
                    return None
                step = None
        at = self._place(step, epoch.value if epoch else self._heading, values)
        if self._counter.offset:
            self._note(COUNTED_ON)
        if any(pair.has_decimal_comma and pair.name for pair in pairs):
            self._note("A comma inside a value is read as a decimal mark.")
        if any(role(name) == "train loss" for name in values) and not math.isnan(at):
            if at < self._trained:
                self._note("The steps go back, as after a restart. Both passes are shown.")
            self._trained = at
        return Row(at, values) if 0 <= at <= MAX_STEP else None

    def _place(self, step: Pair | None, epoch: float, values: dict[str, float]) -> float:
        if step:
            is_whole = step.value % 1 == 0 or self._step_names is not _STEPS
            return self._counter.place(step.value, epoch, step.out_of) if is_whole else _NAN
        is_validation = any(role(name) == "val loss" for name in values)
        if math.isnan(epoch):
            if is_validation and not math.isnan(self._latest):
                self._note("A validation without a step is put at the step before it.")
                return self._latest
            if any(map(is_loss, values)) and not math.isnan(self._latest):
                self._note("Lines with a loss but no step are left out.")
            return _NAN
        if math.isnan(self._counter.latest) and (epoch % 1 or self._numbered):
            if not self._whole_steps:
                self._note(BY_EPOCH)
                return epoch
            self._note("No step is printed, so the lines are numbered instead.")
            last = int(self._latest) if self._latest > 0 else 0
            self._numbered = max(last + (not all(map(is_held_out, values))), 1)
            return self._numbered
        return self._counter.place(_NAN, epoch)


def _take(pairs: list[Pair], names: tuple[str, ...]) -> Pair | None:
    """Removes the pair with the first of these names, alone or after words such as `Train`."""
    ranked = []
    for place, pair in enumerate(pairs):
        said = words(pair.name.rpartition(" ")[2]), words(pair.name)
        ends = [" ".join(said[0]), " ".join(said[1][-2:])]
        ends += said[1][:1] if pair.name.endswith(")") else ()  # `Epoch(train)`
        ends += said[1][1:] if said[1][:1] in (("train",), ("training",)) else ()
        rank = min((names.index(end) for end in ends if end in names), default=None)
        is_count = names is not _STEPS or not (pair.is_decimal and pair.value % 1)
        if rank is not None and is_count and not is_loss(pair.name):
            qualifiers = set(said[1]) - set(names[rank].split())
            if qualifiers.isdisjoint(_NOT_THE_STEP) and (names[rank] != "s" or place == 0):
                ranked.append((rank, place))
    return pairs.pop(min(ranked)[1]) if ranked else None


def _is_telling(name: str) -> bool:
    return is_loss(name) or role(name) == "score" or not _TELLING.isdisjoint(words(name))


def _values(pairs: Iterable[Pair]) -> dict[str, float]:
    """Prose has words before numbers too, so `name 3` needs a decimal or a name of the field."""
    values: dict[str, float] = {}
    in_validation, last = False, ""
    for pair in pairs:
        # `val loss 2.1 acc 0.5`, or `train: loss=2.0 | val: loss=2.1`
        said = f"{pair.before if values else ''} {pair.name.rpartition(' ')[0]}"
        in_validation = is_held_out(said) or (in_validation and "train" not in words(said))
        is_plain = pair.name.count(" ") < 3 and (pair.is_decimal or _is_known(pair.name))
        if pair.name and math.isnan(pair.out_of) and (pair.sign.strip() or is_plain):
            name = pair.name
            if is_held_out(name):
                if len(words(name)) == 1 and role(last) == "train loss" and "train" in words(last):
                    name = re.sub(r"(?i)train", name, last)  # `loss train: 2.0, val: 2.1`
            elif in_validation and "train" not in words(name):
                name = f"val/{name}" if name in values or role(name) == "score" else name
            values.setdefault(last := name, pair.value)
    return values


def _is_known(name: str) -> bool:
    return _is_telling(name) or role(name) in ("lr", "speed")


def _are_metrics(
    pairs: list[Pair], values: dict[str, float], has_step: bool, started: bool
) -> bool:
    """Settings and messages have names and numbers as well."""
    if any(map(_is_telling, values)):
        return True
    is_tidy = all(pair.name in values and not re.search(r"\w", pair.before) for pair in pairs)
    if not (values and has_step and is_tidy):
        return False
    return started or any(p.is_decimal and role(p.name) == "other" for p in pairs)

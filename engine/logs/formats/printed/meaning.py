"""What the lines of one shape say: which number is the step, and what the others are called."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from tx_tui.engine.logs.formats.printed.pairs import Pair
from tx_tui.engine.logs.roles import is_held_out, is_loss, role, words

# The first that a line has is its step.
_STEPS = (
    *("global step", "num updates", "step", "iteration", "iter", "iter num", "itr", "it"),
    *("update", "current steps", "total timesteps", "episode", "steps", "iters", "updates"),
    *("up", "schritt", "шаг", "步数", "步骤", "迭代", "batch idx", "batch", "s"),
)
_EPOCHS: tuple[str, ...] = ("epoch", "ep", "episode", "epoche", "época", "époque", "эпоха", "轮次")
_EPOCHS += ("エポック", "에폭", "에포크")
_NOT_THE_STEP = {"max", "total", "per", "warmup", "num", "start", "best", "last", "every", "save"}
_TELLING = {"ppl", "perplexity", "reward", "norm", "nll", "xent", "bpb", "bpc", "mse", "mae"}
_TELLING |= {"cost", "ce", "rmse", "precision", "recall"}
_TRAINING = {"train", "training"}
_LINKS = {"at", "after", "for", "on", "in"}  # `loss at step 10`
_NO_END_OF_A_NAME = _LINKS | {"from", "to", "by", "than", "the", "a", "as", "took", "top", "and"}
_REMARKS = {"improved", "improve", "decreased", "increased", "reached", "reducing", "stalled"}
_LOADING = {"loading", "loaded", "restoring"}
_REMARKS |= _LOADING | {"saving", "saved", "resuming", "stopping", "improving"}
_ENDINGS = {"done", "finished", "complete", "completed", "ended", "skipping", "skipped"}
_NO_LABEL = {"info", "debug", "warning", "i", "w", "1"}
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}
_LONGEST_HEADING = 10  # words
_CODE = re.compile(
    r"""(?!\t\ \#)\s*(?:\#\ |>>>|(?:def|class|if|elif|for|while|return|assert|import|from)\ )
    |\s*(?:[\w., ]+\ =\ )?[\w.]+\((?!\w+\))""",
    re.VERBOSE,
)
_ASSIGNMENT = re.compile(r"\s*[\w.]+ +[-+*/]?= [^,|;]*$")
_ALIGNED_RESULT = re.compile(r"\s*(?:eval|test)_\w+(?:  +=| =  )")  # the Trainer's last table
_PATH_OR_TAG = re.compile(r"(?<![\w./-])[\w-]*[/.][\w./-]*\w|(?i:[\[(](?:new )?best[\])])")
_SOURCE = re.compile(r"(?i)(?:\.py|\b(?:line|lineno|rank|local_rank|pid))\Z")
_RATE = re.compile(r" ([a-z]+/s(?:ec)?)\b")
_SPLIT_AT_END = re.compile(
    r"[(\[](\w+)[)\]]\W*\Z|(?:split|mode|phase|stage|\A%? on(?: the)?)\W+(\w+)"
)
_LEVEL = re.compile(r"\b(?:INFO|DEBUG|WARNING)\b")


class NamedNumber(NamedTuple):
    name: str
    pair: int
    """The place of its number among the line's pairs."""
    factor: float = 1.0
    is_ratio: bool = False
    """Whether the value is a ratio, as `69/100` is 69 divided by 100."""


@dataclass(frozen=True, eq=False)
class Meaning:
    template: str
    """The line with # for each number."""
    fields: tuple[NamedNumber, ...] = ()
    step: int | None = None
    epoch: int | None = None
    """The place of the epoch among the line's pairs."""
    step_name: str = ""
    split: str = ""
    """`train`, `val` or `test`, where the line says that all of it is about one."""
    label: tuple[str, ...] = ()
    """The words that stand before its first value."""
    is_heading: bool = False
    """Whether the line has no value, but gives its step, epoch or split to the lines below it."""
    is_telling: bool = False
    """Whether the line has a name that only a metric has."""
    is_tidy: bool = False
    """Whether the line holds nothing but names with their values."""
    may_be_setting: bool = False
    counts_batches: bool = False
    """Whether the line's step counts within an epoch or a validation."""
    other_counter: str = ""
    """The name of a second counter: the `iter` of `iter 80 step 20`."""
    step_factor: float = 1.0
    """What the step is multiplied by: 1,000 for `step 12K`."""
    is_summary: bool = False
    """Whether the line is a row of the Trainer's closing table."""


def is_telling(name: str) -> bool:
    said = words(name)
    is_known = is_loss(name) or role(name) == "score" or not _TELLING.isdisjoint(said)
    return is_known or said[-2:] == ("cross", "entropy")


def split_of(text: str) -> str:
    """Returns `train`, `val`, `test` or nothing. The last that the text names counts."""
    split = ""
    for word in words(text):
        if word in _TRAINING:
            split = "train"
        elif is_held_out(word) and split != "test":
            split = "test" if word.startswith("test") else "val"
    return split


def _template(pairs: Iterable[Pair], tail: str) -> str:
    parts = []
    for pair in pairs:
        before, after = pair.before, pair.text[len(pair.before) + len(pair.name) :]
        parts += [
            re.sub("1+", "#", before),
            pair.name,
            after,
            "#",
            "/#" * pair.has_total,
            pair.unit,
        ]
    text = " ".join("".join([*parts, re.sub("1+", "#", tail)]).split())
    return text.replace("[ #", "[#").replace("( #", "(#").replace("[ ]", "").strip(" -|,")


@lru_cache(maxsize=4096)
def meaning_of(pairs: tuple[Pair, ...], tail: str, step_name: str | None) -> Meaning:
    template = _template(pairs, tail)
    text = "1".join([*(pair.text for pair in pairs), tail])
    if _CODE.match(text) or "train_runtime" in text:  # the Trainer's closing row is no point
        return Meaning(template)
    free = _respelt(pairs, tail)
    _drop_logger_prefix(free, tail)
    step, counter = _take(free, (" ".join(words(step_name)),) if step_name else _STEPS)
    epoch, _ = _take(free, _EPOCHS)
    _, other_counter = _take(dict(free), _STEPS)
    if step is None and not step_name:
        step, epoch = _take_counts(free, epoch)
    step_factor = 1 if step is None else _multiple(pairs[step])
    # In COCO's `AP @[ IoU=0.50 ] = 0.31`, the named numbers only say which score the last one is.
    fields = [] if pairs and pairs[-1].text.strip() == "] =" else _fields(free)
    first = fields[0].pair if fields else len(pairs)
    label = " ".join(
        pair.before if place == first else pair.text
        for place, pair in enumerate(pairs[: first + 1])
    )
    label = _PATH_OR_TAG.sub("", label if fields else f"{label} {tail}")
    split = split_of(label)
    said = tuple(word for word in words(label) if word not in _NO_LABEL and not word.isdigit())
    is_remark = not _REMARKS.isdisjoint(said) or "best" in said
    if fields and not _LOADING.isdisjoint(said) and split_of(fields[0].name) == "test":
        is_remark = False  # `Loaded the best model. Test loss: 2.5`
    if not fields or (is_remark and step is None):
        is_bare = not (is_remark or any(pair.is_decimal for pair in free.values()))
        is_heading = is_bare and len(said) <= _LONGEST_HEADING
        message = [word for word in words(_LEVEL.split(label)[-1]) if word in said]
        if len(message) > 2 or free:  # `saving at step 100` is not where the next lines belong
            step = None
        split = split if _ENDINGS.isdisjoint(said) else "train"
        heading = Meaning(template, (), step, epoch, counter, split, said, is_heading)
        return replace(heading, step_factor=step_factor)
    if not split and (end := _SPLIT_AT_END.search(tail)):
        split = split_of(end[1] or end[2])
    names = [field.name for field in fields]
    if step is None and is_held_out(names[0]) and not any(map(_is_about_training, names)):
        fields = _in_split(fields, split_of(names[0]), only_scores=True)
    has_both = {"train loss", "val loss"} <= set(map(role, names))
    if has_both or "train" in map(split_of, names):  # as in `train loss 2.0, val loss 2.1`
        split = ""
    elif split in ("val", "test"):
        fields = _in_split(fields, split)
    counts_batches = step is not None and (
        counter in ("", "batch", "batch idx") or pairs[step].name.endswith(("(val)", "(test)"))
    )
    if counts_batches and split in ("val", "test"):
        fields = [_running_mean(field, pairs) for field in fields]
    read = {field.pair for field in fields}
    is_summary = bool(_ALIGNED_RESULT.match(text))
    is_assignment = bool(_ASSIGNMENT.match(text)) and not is_summary
    is_tidy = (step is not None or len(words(tail)) < 3) and all(
        (at in read and len(words(pair.before)) < 2) or (at == 0 and not pair.name.isascii())
        for at, pair in free.items()  # the first may be an epoch, in a language that we don't know
    )
    if step is not None and sum(bool(free[at].sign) for at in read & free.keys()) > 1:
        is_tidy = True  # `step=10, skipped=0, lr=[0.1, 0.1]`
    return Meaning(
        template,
        tuple(fields),
        step,
        epoch,
        counter,
        split,
        said,
        is_telling=any(map(is_telling, names)),
        is_tidy=is_tidy and not is_remark,
        may_be_setting=is_assignment or not any(free[n].is_decimal for n in read),
        counts_batches=counts_batches,
        other_counter=other_counter,
        step_factor=step_factor,
        is_summary=is_summary,
    )


def _multiple(pair: Pair) -> float:
    """Returns the factor of a number's unit, as in `12K`. In `500/10k` only the total has one."""
    return 1 if pair.has_total else _MULTIPLES.get(pair.unit, 1)


def _is_about_training(name: str) -> bool:
    return role(name) == "train loss" or split_of(name) == "train"


def _in_split(
    fields: list[NamedNumber], split: str, only_scores: bool = False
) -> list[NamedNumber]:
    return [
        field
        if is_held_out(field.name) or (only_scores and not is_telling(field.name))
        else field._replace(name=f"{split}/{field.name}")
        for field in fields
    ]


def _running_mean(field: NamedNumber, pairs: tuple[Pair, ...]) -> NamedNumber:
    """Moves a field to its running mean.

    In `Loss 0.9 (1.2)` of a validation's last batch, the 1.2 is that of all batches.
    """
    has_mean = field.pair + 1 < len(pairs) and pairs[field.pair + 1].text.strip() == "("
    return field._replace(pair=field.pair + 1) if has_mean and not field.is_ratio else field


def _respelt(pairs: tuple[Pair, ...], tail: str) -> dict[int, Pair]:
    """Gives names to the numbers that well-known lines print without one."""
    names: dict[int, str] = {}
    dropped = set()
    for place, pair in enumerate(pairs[:-1]):
        following, said = pairs[place + 1], pair.name.split()
        gap = following.text.strip()
        if len(said) > 2 and said[-2] in _LINKS and gap in (":", "="):  # `Loss at step 10: 2.5`
            names |= {place: said[-1], place + 1: " ".join(said[:-2])}
        elif gap == "," and pair.text.endswith("[") and not pair.name and following.is_whole:
            names |= {place: "epoch", place + 1: "batch"}  # `[1, 2000]` in PyTorch's tutorials
        elif gap == "[" and pair.name.endswith("Train") and following.has_total:  # timm
            names[place] = "epoch"
        elif gap == "=" and pair.has_total:  # `HellaSwag: 2510/10042 = 0.25`
            names |= {place + 1: pair.name}
            dropped.add(place)
        elif following.text.startswith(("轮", "步")):  # `第3轮 第100步`
            names[place] = "epoch" if gap[0] == "轮" else "step"
            names[place + 1] = following.name.lstrip("轮步 ")
        elif gap in ("train", "val") and len(pairs) == 2 and not (pair.text or tail):
            names |= {0: "step", 1: f"{gap} loss"}  # build-nanogpt
        elif (pair.name, following.name) == ("E", "B"):  # Sockeye
            names |= {place: "epoch", place + 1: "updates"}
        elif "accuracy" in words(pair.text) and following.name.endswith(" images"):  # tutorials
            names[place + 1] = f"{split_of(following.name)} accuracy".strip()
            dropped.add(place)
        elif place == 0 and _counts_rounds(pair, following):
            names[place] = "iteration"
    for place, pair in enumerate(pairs):  # `900 tok/s`
        rate = _RATE.match(pairs[place + 1].before if place + 1 < len(pairs) else tail)
        if rate and not (pair.name or pair.has_total or place in names):
            names[place] = rate[1]
    return {
        place: pair._replace(name=names[place], sign=":") if place in names else pair
        for place, pair in enumerate(pairs)
        if place not in dropped
    }


def _counts_rounds(first: Pair, second: Pair) -> bool:
    """Whether a line's `[10]` or `10:` is a boosting round, and not a launcher's rank."""
    if first.text.strip() not in ("[", "") or not first.is_whole or first.has_total:
        return False
    return second.text.startswith(("]\t", ":\t")) or bool(
        second.text.startswith("]") and re.match(r"(train|val|eval|test)\w*(-|'s )", second.name)
    )


def _drop_logger_prefix(free: dict[int, Pair], tail: str) -> None:
    """Removes a source line's number, a rank or a process id from before the message."""
    level = next((place for place, pair in free.items() if _LEVEL.search(pair.text)), 0)
    for place, pair in list(free.items()):
        last_word = words(pair.name)[-1:]
        is_axis = pair.has_total or not {*_STEPS, *_EPOCHS}.isdisjoint(last_word)
        if pair.is_decimal or is_axis or is_telling(pair.name):
            return
        after = free[place + 1].text if place + 1 in free else tail
        is_tight = pair.text.endswith(":") and after.startswith(("]", ")", ":", " -", " |"))
        if is_tight or place < level or _SOURCE.search(pair.name):
            del free[place]


def _take(free: dict[int, Pair], names: tuple[str, ...]) -> tuple[int | None, str]:
    """Removes the pair with the first of these names, alone or after words such as `Train`."""
    ranked = []
    for place, pair in free.items():
        said = words(pair.name)
        ends = [" ".join(words(pair.name.rpartition(" ")[2])), " ".join(said[-2:])]
        ends += said[:1] if pair.name.endswith(")") else ()  # `Epoch(train)`
        ends += said[1:] if said[:1] in (("train",), ("training",)) else ()
        rank = min((names.index(end) for end in ends if end in names), default=None)
        is_count = (pair.is_whole or _multiple(pair) > 1) and pair.unit not in ("ms", "s")
        if rank is None or (names is _STEPS and not is_count):
            continue
        is_linked = not _LINKS.isdisjoint(said[-3:])
        qualifiers = set(said) - set(names[rank].split())
        if (is_linked or not is_loss(pair.name)) and qualifiers.isdisjoint(_NOT_THE_STEP):
            is_word = names[rank] == "up" and pair.name != "Up."  # only Marian's counts updates
            if not is_word and (names[rank] != "s" or place == 0):
                ranked.append((rank, place))
    if not ranked:
        return None, ""
    rank, place = min(ranked)
    del free[place]
    return place, names[rank]


def _take_counts(free: dict[int, Pair], epoch: int | None) -> tuple[int | None, int | None]:
    """Finds the step and the epoch of `[2/5][10/500]`, `Epoch: [2][10]` or `Test: [10/50]`."""
    counts = [
        place
        for place, pair in free.items()
        if pair.is_whole
        and (pair.has_total or (place - 1 == epoch and re.fullmatch(r"\] ?\[ *", pair.text)))
        and (not pair.name or (split_of(pair.name) and not is_telling(pair.name)))
    ]
    if not counts:
        return None, epoch
    first_value = next((place for place, pair in free.items() if pair.is_decimal), counts[-1])
    if epoch is None and counts[0] < min(first_value, counts[-1]):
        del free[epoch := counts[0]]
    del free[counts[-1]]
    return counts[-1], epoch


def _is_name(pair: Pair) -> bool:
    """Whether a number's words are a name.

    As prose has such too, it needs a decimal or a known name.
    """
    said = words(pair.name)
    if not said or not _REMARKS.isdisjoint(said) or said == ("v", "num"):
        return False
    if "best" in said and " " in pair.name:
        return False
    if said == ("took",) or (said[-1] in ("rank", "pid", "fold") and not pair.is_decimal):
        return False
    if pair.has_total:
        return role(pair.name) == "score"
    if pair.sign:
        return True
    is_known = is_telling(pair.name) or role(pair.name) in ("lr", "speed")
    is_prose = pair.name.count(" ") > 2 or pair.name.split()[-1] in _NO_END_OF_A_NAME
    return not is_prose and said != ("best",) and (pair.is_decimal or is_known)


def _fields(free: dict[int, Pair]) -> list[NamedNumber]:
    fields: dict[str, NamedNumber] = {}
    split = last = ""
    for place, pair in free.items():
        # `val loss 2.1 acc 0.5`, or `train: loss=2.0 | val: loss=2.1`
        split = split_of(f"{pair.before * bool(fields)} {pair.name.rpartition(' ')[0]}") or split
        if not _is_name(pair):
            continue
        name = pair.name
        if is_held_out(name):
            if len(words(name)) == 1 and role(last) == "train loss" and "train" in words(last):
                name = re.sub(r"(?i)train", name, last)  # `loss train: 2.0, val: 2.1`
        elif split in ("val", "test") and "train" not in words(name):
            name = f"{split}/{name}" if name in fields or is_telling(name) or not name[1:] else name
        factor = _MULTIPLES.get(pair.unit, 1)
        if pair.has_total and place + 1 in free and free[place + 1].unit == "%":
            factor = 100  # `Accuracy: 69/100 (69%)`
        last, repeats = name, 1
        while name in fields:
            name = f"{last} ({(repeats := repeats + 1)})"
        fields[name] = NamedNumber(name, place, factor, pair.has_total)
    return list(fields.values())

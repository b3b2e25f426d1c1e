"""The corpora that need no download. Their held-out items never occur in training."""

from collections.abc import Callable
from datetime import date, timedelta
from random import Random
from typing import TypeVar

from tx_tui.corpora.records import Pair, Records

T = TypeVar("T")

_HELD_OUT = {"val": 500, "test": 1000}
_SYMBOLS = [str(symbol) for symbol in range(11)]

_GERMAN = (  # noqa: SIM905
    "null ein zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn "
    "vierzehn fünfzehn sechzehn siebzehn achtzehn neunzehn"
).split()
_GERMAN_TENS = "zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig".split()  # noqa: SIM905
_ENGLISH = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen "
    "fourteen fifteen sixteen seventeen eighteen nineteen"
).split()
_ENGLISH_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_MONTHS = (  # noqa: SIM905
    "January February March April May June July August September October November December"
).split()
_DATE_FORMS = ("{day} {month} {year}", "{month} {day}, {year}", "the {nth} of {month} {year}")


def copy_records() -> Records[Pair]:
    random = Random(0)

    def draw() -> tuple[str, ...]:
        return tuple(random.choices(_SYMBOLS, k=random.randint(1, 10)))

    def can_spare(sequence: tuple[str, ...]) -> bool:
        # There are few short sequences, and training needs most of them.
        return random.random() < len(_SYMBOLS) ** len(sequence) / 2000 and len(sequence) > 1

    records = Records[Pair](symbols=True, published=True)
    for split, sequences in _draw_splits(draw, can_spare, 40_000).items():
        records.splits[split] = [(text, text) for text in map(" ".join, sequences)]
    return records


def number_records(source: str, target: str) -> Records[Pair]:
    random = Random(0)

    def draw() -> int:
        (digits,) = random.choices(range(1, 7), weights=(2, 5, 13, 22, 26, 32))
        # A zero digit changes the wording, so it gets more than its share.
        rest = random.choices("0123456789", weights=(3, *[1] * 9), k=digits - 1)
        return int(str(random.randint(1 if rest else 0, 9)) + "".join(rest))

    def can_spare(number: int) -> bool:
        own_word = number < 20 or (number < 100 and number % 10 == 0)
        return not own_word and random.random() < number / 1000

    spell = {"de": german_number, "en": english_number}
    records = Records[Pair](morphemes=("hundert", "hundred", "tausend", "und"), published=True)
    for split, numbers in _draw_splits(draw, can_spare, 30_000).items():
        records.splits[split] = [(spell[source](n), spell[target](n)) for n in numbers]
    return records


def date_records() -> Records[Pair]:
    random = Random(0)

    def draw() -> date:
        return date(1700, 1, 1) + timedelta(random.randrange(400 * 365))

    def request(day: date) -> str:
        ending = {1: "st", 2: "nd", 3: "rd"}.get(0 if day.day // 10 == 1 else day.day % 10, "th")
        written = random.choice(_DATE_FORMS).format(
            day=day.day, nth=f"{day.day}{ending}", month=_MONTHS[day.month - 1], year=day.year
        )
        return f"As an ISO date: {written}"

    records = Records[Pair]()
    for split, days in _draw_splits(draw, lambda _: True, 4000).items():
        records.splits[split] = [(request(day), day.isoformat()) for day in days]
    return records


def german_number(number: int) -> str:
    return _german_stem(number) + ("s" if number % 100 == 1 else "")


def english_number(number: int) -> str:
    for size, name in (1000, "thousand"), (100, "hundred"):
        if number >= size:
            count, rest = divmod(number, size)
            return f"{english_number(count)} {name}" + (f" {english_number(rest)}" if rest else "")
    if number < 20:
        return _ENGLISH[number]
    tens, units = divmod(number, 10)
    return _ENGLISH_TENS[tens - 2] + (f"-{_ENGLISH[units]}" if units else "")


def _german_stem(number: int) -> str:
    for size, name in (1000, "tausend"), (100, "hundert"):
        if number >= size:
            count, rest = divmod(number, size)
            return _german_stem(count) + name + (_german_stem(rest) if rest else "")
    if number < 20:
        return _GERMAN[number]
    tens, units = divmod(number, 10)
    return (f"{_GERMAN[units]}und" if units else "") + _GERMAN_TENS[tens - 2]


def _draw_splits(
    draw: Callable[[], T], can_spare: Callable[[T], bool], train_size: int
) -> dict[str, list[T]]:
    """Draws the splits.

    Held-out items are distinct. Training items repeat, or the short ones would be rare.
    """
    splits: dict[str, list[T]] = {"train": [], "val": [], "test": []}
    held_out: set[T] = set()
    for split, size in _HELD_OUT.items():
        while len(splits[split]) < size:
            if (item := draw()) not in held_out and can_spare(item):
                held_out.add(item)
                splits[split].append(item)
    while len(splits["train"]) < train_size:
        if (item := draw()) not in held_out:
            splits["train"].append(item)
    return splits

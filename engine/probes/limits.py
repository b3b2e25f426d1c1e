"""How much one question may ask for. Training waits while a live model answers."""

from tx_tui.corpora.errors import UserError

MAX_CHARACTERS = 100_000
MAX_MASKS = 64
MAX_TOP = 1000
MAX_BEAM = 64
MAX_TRANSLATED_TOKENS = 2000
MAX_ATTENDED_TOKENS = 80
MAX_POINTS = 200
MAX_ROWS = 256


def check_count(what: str, count: int, most: int) -> None:
    if not 1 <= count <= most:
        raise UserError(f"{what} can't be {count:,}. Choose from 1 to {most:,}.")


def check_size(size: int, what: str, most: int) -> None:
    if size > most:
        raise UserError(f"The input has {size:,} {what}, and this view takes {most:,}. Shorten it.")


def check_text(*texts: str) -> None:
    check_size(sum(map(len, texts)), "characters", MAX_CHARACTERS)

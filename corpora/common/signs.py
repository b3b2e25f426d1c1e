"""Signs for spaces and line breaks, where a token or a field of one line must show them."""

LINE_BREAK = "↵"
_SIGNS = {"\n": LINE_BREAK, " ": "␣", "\t": "⇥"}
_SHOW = str.maketrans(_SIGNS)
_UNSHOW = str.maketrans({sign: space for space, sign in _SIGNS.items()})


def show_spaces(text: str) -> str:
    return text.translate(_SHOW)


def unshow_spaces(text: str) -> str:
    return text.translate(_UNSHOW)

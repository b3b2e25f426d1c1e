"""One row of a training batch, as words and as the masks that go with them."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text

from tx_tui.engine.runs.queries import BatchToken, Fate, MaskedBatch, PairBatch, PairRow
from tx_tui.tui.widgets.playground.render.cells import clip, flow, interlinear, prose, shown, widest
from tx_tui.tui.widgets.playground.render.palette import BOLD, Ink

PAD = "[PAD]"
_LETTERS: dict[Fate, str] = {"masked": "M", "replaced": "R", "kept": "K"}
_NAMES: dict[Fate, str] = {"masked": "mask", "replaced": "random", "kept": "kept"}


def _style(fate: Fate, ink: Ink) -> Style:
    styles = {"masked": ink.strong, "replaced": ink.bad, "kept": ink.good}
    return styles[fate] + BOLD if fate in styles else Style()


def _padding(count: int, ink: Ink) -> list[Text]:
    return [Text(f"{PAD}{ink.glyph('×', 'x')}{count}", ink.muted)] if count else []


def _unpadded(tokens: Sequence[str]) -> tuple[list[str], int]:
    words = [shown(token) for token in tokens if token != PAD]
    return words, len(tokens) - len(words)


def summary(batch: MaskedBatch | PairBatch, width: int, ink: Ink) -> list[Text]:
    times = ink.glyph("×", "x")
    if isinstance(batch, PairBatch):
        (rows, source), (_, target) = batch.source_shape, batch.target_shape
        shapes = f"source {rows}{times}{source}{ink.dot}target {rows}{times}{target}"
        return prose(shapes, width, ink.muted)
    chosen = sum(batch.fates.get(fate, 0) for fate in _LETTERS)
    real = chosen + batch.fates.get("plain", 0)
    shape = f"{batch.shape[0]}{times}{batch.shape[1]}"
    shares = [Text(f"{shape}{ink.dot}{chosen} of {real:,} chosen ({chosen / max(1, real):.0%}):")]
    for fate, letter in _LETTERS.items():
        share = f" {_NAMES[fate]} {batch.fates.get(fate, 0) / max(1, chosen):.0%}"
        shares.append(Text.assemble((letter, _style(fate, ink)), (share, ink.muted)))
    return flow(shares, width, gap=2)


def masked_words(row: Sequence[BatchToken], width: int, ink: Ink) -> list[Text]:
    pairs = []
    for token in row:
        style, gloss = _style(token.fate, ink), Text()
        if token.fate in _LETTERS:
            gloss = Text.assemble(
                (_LETTERS[token.fate], style), (f":{shown(token.truth)}", ink.muted)
            )
        if token.fate != "padding":
            pairs.append((Text(shown(token.seen), style), gloss))
    pairs += [(text, Text()) for text in _padding(len(row) - len(pairs), ink)]
    return [line for line in interlinear(pairs, width) if line.plain.strip()]


def pair_words(row: PairRow, width: int, ink: Ink) -> list[Text]:
    source, padding = _unpadded(row.source)
    words = [*map(Text, source), *_padding(padding, ink)]
    lines = flow(words, width, Text("source ", ink.muted))
    target, padding = _unpadded(row.target)
    pairs = [
        (Text(shown(given), ink.accent), Text(wanted, ink.good + BOLD))
        for given, wanted in zip(row.decoder_input, target, strict=False)
    ]
    pairs += [(text, text) for text in _padding(padding, ink)]
    return lines + interlinear(
        pairs, width, (Text("reads  ", ink.muted), Text("writes ", ink.muted))
    )


def _digit(allowed: bool, ink: Ink) -> tuple[str, Style]:
    return ("1", ink.accent + BOLD) if allowed else ("0", ink.muted)


def _strips(strips: dict[str, Text], width: int, ink: Ink) -> list[Text]:
    """Named rows of one character a position, wrapped together."""
    margin = max(map(len, strips)) + 1
    room = max(1, width - margin)
    return [
        clip(Text.assemble((name.ljust(margin), ink.muted), strip[start : start + room]), width)
        for start in range(0, max(map(len, strips.values())), room)
        for name, strip in strips.items()
        if start < len(strip)
    ]


def masked_masks(row: Sequence[BatchToken], width: int, ink: Ink) -> list[Text]:
    unscored = (ink.glyph("·", "."), ink.faint)
    loss = [
        (_LETTERS[t.fate], _style(t.fate, ink)) if t.fate in _LETTERS else unscored for t in row
    ]
    attend = [_digit(token.fate != "padding", ink) for token in row]
    return _strips({"attend": Text.assemble(*attend), "loss": Text.assemble(*loss)}, width, ink)


def pair_masks(row: PairRow, width: int, ink: Ink) -> list[Text]:
    strips = {
        name: Text.assemble(*(_digit(token != PAD, ink) for token in tokens))
        for name, tokens in (("source", row.source), ("loss", row.target))
    }
    lines = [*_strips(strips, width, ink), *prose("Causal mask: no looking ahead", width, BOLD)]
    length = len(_unpadded(row.target)[0])
    tokens = row.decoder_input[:length]
    margin = widest(tokens, width // 4)
    gap = " " if margin + 2 * length <= width else ""
    for position, token in enumerate(tokens):
        name = clip(Text(shown(token)), margin)
        line = Text.assemble(" " * (margin - name.cell_len), name, "" if gap else " ")
        for other in range(length):
            line.append(gap).append(*_digit(other <= position, ink))
        lines.append(clip(line, width))
    return lines

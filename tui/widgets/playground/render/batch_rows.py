"""One row of a training batch, as words and as the masks that go with them."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text

from tx_tui.corpora.common.signs import LINE_BREAK
from tx_tui.engine.runs.queries import (
    AnyBatch,
    BatchToken,
    ChatBatch,
    ChatToken,
    MaskAction,
    PairBatch,
    PairRow,
    WindowBatch,
)
from tx_tui.tui.widgets.playground.render.cells import flow, interlinear, prose, shown, widest
from tx_tui.tui.widgets.playground.render.labels import row_label
from tx_tui.tui.widgets.playground.render.palette import BOLD, Palette

PAD = "[PAD]"
_CORNER = 16
_LETTERS: dict[MaskAction, str] = {"masked": "M", "replaced": "R", "kept": "K"}
_NAMES: dict[MaskAction, str] = {"masked": "mask", "replaced": "random", "kept": "kept"}


def _style(action: MaskAction, palette: Palette) -> Style:
    styles = {"masked": palette.strong, "replaced": palette.bad, "kept": palette.good}
    return styles[action] + BOLD if action in styles else Style()


def _padding(count: int, palette: Palette) -> list[Text]:
    return [Text(f"{PAD}×{count}", palette.muted)] if count else []


def _unpadded(tokens: Sequence[str]) -> tuple[list[str], int]:
    words = [shown(token) for token in tokens if token != PAD]
    return words, len(tokens) - len(words)


def summary(batch: AnyBatch, width: int, palette: Palette) -> list[Text]:
    if isinstance(batch, PairBatch):
        (rows, source), (_, target) = batch.source_shape, batch.target_shape
        shapes = f"source {rows}×{source}{palette.dot}target {rows}×{target}"
        return prose(shapes, width, palette.muted)
    if isinstance(batch, WindowBatch):
        shape = f"{batch.shape[0]}×{batch.shape[1]}"
        return prose(f"{shape}{palette.dot}every token is a target", width, palette.muted)
    if isinstance(batch, ChatBatch):
        counts = (
            f"{batch.shape[0]}×{batch.shape[1]}{palette.dot}{batch.scored:,} of {batch.tokens:,}"
        )
        return flow([Text(counts, palette.muted), Text("scored", _scored(palette))], width)
    chosen = sum(batch.actions.get(action, 0) for action in _LETTERS)
    real = chosen + batch.actions.get("plain", 0)
    shape = f"{batch.shape[0]}×{batch.shape[1]}"
    shares = [
        Text(f"{shape}{palette.dot}{chosen} of {real:,} chosen ({chosen / max(1, real):.0%}):")
    ]
    for action, letter in _LETTERS.items():
        share = f" {_NAMES[action]} {batch.actions.get(action, 0) / max(1, chosen):.0%}"
        shares.append(Text.assemble((letter, _style(action, palette)), (share, palette.muted)))
    return flow(shares, width, gap=2)


def masked_words(row: Sequence[BatchToken], width: int, palette: Palette) -> list[Text]:
    pairs = []
    for token in row:
        style, gloss = _style(token.action, palette), Text()
        if token.action in _LETTERS:
            gloss = Text.assemble(
                (_LETTERS[token.action], style), (f":{shown(token.truth)}", palette.muted)
            )
        if token.action != "padding":
            pairs.append((Text(shown(token.seen), style), gloss))
    pairs += [(text, Text()) for text in _padding(len(row) - len(pairs), palette)]
    return [line for line in interlinear(pairs, width) if line.plain.strip()]


def pair_words(row: PairRow, width: int, palette: Palette) -> list[Text]:
    source, padding = _unpadded(row.source)
    words = [*map(Text, source), *_padding(padding, palette)]
    lines = flow(words, width, Text("source ", palette.muted))
    return lines + _reads_and_writes(row.decoder_input, row.target, width, palette)


def window_words(row: Sequence[str], width: int, palette: Palette) -> list[Text]:
    return _reads_and_writes(row[:-1], row[1:], width, palette)


def _scored(palette: Palette) -> Style:
    return palette.good + BOLD + Style(underline=True)


def chat_words(row: Sequence[ChatToken], width: int, palette: Palette) -> list[Text]:
    lines: list[list[Text]] = [[]]
    for token in row:
        lines[-1].append(
            Text(shown(token.text), _scored(palette) if token.scored else palette.muted)
        )
        if token.text.endswith(LINE_BREAK):
            lines.append([])
    return [line for words in filter(None, lines) for line in flow(words, width)]


def _reads_and_writes(
    reads: Sequence[str], writes: Sequence[str], width: int, palette: Palette
) -> list[Text]:
    target, padding = _unpadded(writes)
    pairs = [
        (Text(shown(given), palette.accent), Text(wanted, palette.good + BOLD))
        for given, wanted in zip(reads, target, strict=False)
    ]
    pairs += [(text, text) for text in _padding(padding, palette)]
    return interlinear(
        pairs, width, (Text("reads  ", palette.muted), Text("writes ", palette.muted))
    )


def _digit(allowed: bool, palette: Palette) -> tuple[str, Style]:
    return ("1", palette.accent + BOLD) if allowed else ("0", palette.muted)


def _strips(strips: dict[str, Text], width: int, palette: Palette) -> list[Text]:
    """Named rows of one character a position, wrapped together."""
    margin = max(map(len, strips)) + 1
    room = max(1, width - margin)
    return [
        Text.assemble((name.ljust(margin), palette.muted), strip[start : start + room])
        for start in range(0, max(map(len, strips.values())), room)
        for name, strip in strips.items()
        if start < len(strip)
    ]


def masked_masks(row: Sequence[BatchToken], width: int, palette: Palette) -> list[Text]:
    unscored = ("·", palette.faint)
    loss = [
        (_LETTERS[t.action], _style(t.action, palette)) if t.action in _LETTERS else unscored
        for t in row
    ]
    attend = [_digit(token.action != "padding", palette) for token in row]
    return _strips({"attend": Text.assemble(*attend), "loss": Text.assemble(*loss)}, width, palette)


def pair_masks(row: PairRow, width: int, palette: Palette) -> list[Text]:
    strips = {
        name: Text.assemble(*(_digit(token != PAD, palette) for token in tokens))
        for name, tokens in (("source", row.source), ("loss", row.target))
    }
    tokens = row.decoder_input[: len(_unpadded(row.target)[0])]
    return _strips(strips, width, palette) + _causal_mask(tokens, width, palette)


def window_masks(row: Sequence[str], width: int, palette: Palette) -> list[Text]:
    corner = row[: min(_CORNER, len(row) - 1)]
    note = f"The first {len(corner)} of {len(row) - 1} positions"
    return _causal_mask(corner, width, palette) + prose(note, width, palette.muted)


def chat_masks(row: Sequence[ChatToken], width: int, palette: Palette) -> list[Text]:
    pairs = [(Text(shown(token.text)), Text(*_digit(token.scored, palette))) for token in row]
    return interlinear(pairs, width, (Text("text ", palette.muted), Text("loss ", palette.muted)))


def _causal_mask(tokens: Sequence[str], width: int, palette: Palette) -> list[Text]:
    lines, length = prose("Causal mask: no looking ahead", width, BOLD), len(tokens)
    margin = widest(tokens, width // 4)
    gap = " " if margin + 2 * length <= width else ""
    for position, token in enumerate(tokens):
        line = Text.assemble(row_label(token, margin), "" if gap else " ")
        for other in range(length):
            line.append(gap).append(*_digit(other <= position, palette))
        lines.append(line)
    return lines

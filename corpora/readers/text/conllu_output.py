"""Tagged words as CoNLL-U."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from tx_tui.corpora.labelled import is_iob
from tx_tui.corpora.readers.text.tagged import CONLLU_COLUMNS

_UPOS = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X"


def column_for(labels: Collection[str]) -> str:
    """Chooses the CoNLL-U column for a tag set. Names go into MISC, and unknown sets into XPOS."""
    if set(labels) <= set(_UPOS.split()):
        return "upos"
    if all("=" in label or label == "_" for label in labels):
        return "feats"
    if {"root", "punct"} <= set(labels):
        return "deprel"
    return "misc" if is_iob(labels) else "xpos"


def sentence_rows(
    name: str, text: str, words: Sequence[tuple[str, str]], column: str
) -> Iterator[list[str]]:
    """Takes the words of `text` with their tags, and yields the cells of each line."""
    yield [f"# sent_id = {'_'.join(name.split())}"]
    yield [f"# text = {' '.join(text.split())}"]
    end = 0
    for number, (word, label) in enumerate(words, 1):
        end = max(end, text.find(word, end)) + len(word)
        remarks = [f"NE={label}"] if column == "misc" else []
        remarks += ["SpaceAfter=No"] if text[end : end + 1].strip() else []
        cells = {column: label, "id": str(number), "form": word, "misc": "|".join(remarks)}
        yield [cells.get(each) or "_" for each in CONLLU_COLUMNS]
    yield []


def retagged(lines: Sequence[str], tags: Sequence[str], column: str) -> Iterator[list[str]]:
    """Yields the cells of a treebank's sentence, with new tags and all else as it was.

    `column` is from `column_in`.
    """
    column, _, feature = column.partition(".")
    at, new = CONLLU_COLUMNS.index(column), iter(tags)
    for cells in (line.split("\t") for line in lines):
        if _is_word(cells):
            tag = next(new)
            cells[at] = _with_feature(cells[at], feature, tag, column) if feature else tag
        yield cells
    yield []


def column_in(lines: Iterable[str], labels: Collection[str]) -> str:
    """Chooses where a treebank gets new tags: a column, or a feature such as `feats.Case`.

    They replace tags of their own set, and never those of another.
    """
    values = defaultdict[str, Counter[str]](Counter)
    for cells in filter(_is_word, (line.split("\t") for line in lines)):
        for column, cell in zip(CONLLU_COLUMNS[2:], cells[2:], strict=True):
            if cell not in ("", "_"):
                values[column][cell] += 1
            if column in ("feats", "misc"):
                for name, value in _pairs(cell):
                    values[f"{column}.{name}"][value] += 1
    usual = column_for(labels)
    if usual != "xpos":
        return "misc.NE" if usual == "misc" else usual
    shares = {name: sum(it[label] for label in labels) for name, it in values.items()}
    fitting = [name for name in values if shares[name] > values[name].total() / 2]
    return max(fitting, key=shares.__getitem__, default="misc.Tag" if "xpos" in values else "xpos")


def _is_word(cells: Sequence[str]) -> bool:
    return len(cells) == len(CONLLU_COLUMNS) and cells[0].isdigit() and bool(cells[1])


def _pairs(cell: str) -> list[tuple[str, str]]:
    return [each.partition("=")[::2] for each in cell.split("|") if "=" in each]


def _with_feature(cell: str, name: str, value: str, column: str) -> str:
    parts = {it.partition("=")[0]: it for it in cell.split("|") if it not in ("", "_")}
    parts[name] = "" if value == "_" else f"{name}={value}"
    names = sorted(parts, key=str.lower) if column == "feats" else list(parts)
    return "|".join(filter(None, map(parts.get, names))) or "_"

"""Words with their tags, one a line: CoNLL-U, and IOB files of two or more columns."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from msgspec.structs import asdict

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.labelled import OUTSIDE, Labelled, TreebankSentence, is_iob
from tx_tui.corpora.readers import files
from tx_tui.corpora.readers.base import File

CONLLU_COLUMNS = (
    *("id", "form", "lemma", "upos", "xpos"),
    *("feats", "head", "deprel", "deps", "misc"),
)
SUFFIXES = (".conllu", ".conllup", ".conll", ".iob", ".iob2", ".bio")
_TABLES = (".tsv", ".tab")
_MAY_BE_TAGGED = (".txt", "", *_TABLES)
_FEATURE_COLUMNS = ("feats", "misc")
_PLUS_COLUMNS = re.compile(r"# global\.columns *=(.*)")
_SENTENCE_ID = re.compile(r"#\s*sent_id\s*=(.*)")
_COMMENT = re.compile(r"#(\s*\w[\w. ]*=|\s*new(doc|par)\b)")
_NEW_DOCUMENT = re.compile(r"#\s*newdoc\b|-DOCSTART-")
_WORD_ID = re.compile(r"\d+([-.]\d+)?")
_HEADER = re.compile(r"(word|token|form|text)s?", re.I)
_TAG_NAMES = ("upos", "tag", "label", "ner")
_SAMPLE_SENTENCES = 50


@dataclass
class _Sentence:
    document: int
    start: int = 0  # how many lines lie above it and its comments
    name: str = ""
    rows: list[tuple[int, list[str]]] = field(default_factory=list)  # with their line numbers


def holds_tagged_words(file: File) -> bool:
    """Whether a file holds tagged words: by its suffix, or by a word and its tags on each line."""
    suffix = files.format_suffix(file.path)
    if suffix not in _MAY_BE_TAGGED:
        return suffix in SUFFIXES
    sentences = list(islice(_sentences(file.lines()), _SAMPLE_SENTENCES))
    rows = [cells for sentence in sentences for _, cells in sentence.rows]
    if not rows or (width := _usual_width(sentences)) < 2:
        return False
    regular = [cells for cells in rows if len(cells) == width and " " not in cells[0]]
    if len(regular) < 0.9 * len(rows):
        return False
    tags = {cells[-1] for cells in regular[1:]}
    if OUTSIDE in tags and is_iob(tags):
        return len(sentences) > 1 or suffix not in _TABLES  # a table may number its sentences
    # Lines of verse may have equally many words too, but their last ones seldom repeat.
    return 1 < len(sentences) < len(rows) / 2 and (suffix in _TABLES or len(tags) < len(rows) / 2)


def read(file: File, keeps_lines: bool = False) -> Iterator[Labelled]:
    """Yields the sentences. With `keeps_lines`, those of CoNLL-U can be written back whole."""
    lines = file.lines()
    sentences = list(_sentences(lines))
    if not sentences:
        return
    names = _column_names(lines, sentences)
    word, tag, feature = _chosen(file, names, sentences)
    # In CoNLL-U `_` is a missing value. Having no features is a label like any other.
    missing = "_" if "form" in names and names[tag] not in _FEATURE_COLUMNS else ""
    keeps_lines &= names == list(CONLLU_COLUMNS)
    for sentence in sentences:
        file.tick()
        words, labels = [], []
        for number, cells in sentence.rows:
            if len(cells) > len(names) or ("id" in names and len(cells) < len(names)):
                raise UserError(
                    f"{file.path}, line {number} has {len(cells)} columns, and the others have "
                    f"{len(names)}: mend it there, with a tab between the columns"
                )
            cells += [""] * (len(names) - len(cells))
            if "id" in names and not cells[names.index("id")].isdigit():
                continue  # a range of words that are written as one, or an elided word
            if cells[word]:
                label = _features(cells[tag]).get(feature, "_") if feature else cells[tag]
                words.append(cells[word])
                labels.append("" if label == missing else label)
        if words:
            where = sentence.name or f"{file.label}:{sentence.rows[0][0]}"
            document = f"{file.label}:{sentence.document}" if sentences[-1].document else ""
            record = Labelled.of_words(words, labels, where, document)
            if keeps_lines:
                above = lines[sentence.start : sentence.rows[0][0] - 1]
                own = [*filter(str.strip, above), *("\t".join(it) for _, it in sentence.rows)]
                record = TreebankSentence(**asdict(record), lines=tuple(own))
            yield record


def _sentences(lines: Sequence[str]) -> Iterator[_Sentence]:
    sentence = _Sentence(0)
    for number, line in enumerate([*lines, ""], 1):
        begins_document = bool(_NEW_DOCUMENT.match(line))
        if begins_document or not line.strip():
            if sentence.rows:
                yield sentence
                sentence = _Sentence(sentence.document, number - 1)
            sentence.document += begins_document
            continue
        cells = [cell.strip() for cell in line.rstrip().split("\t" if "\t" in line else None)]
        is_remark = line.startswith("# ") and "\t" not in line and not sentence.rows
        if name := _SENTENCE_ID.match(line):
            sentence.name = name[1].strip()
        elif not (_COMMENT.match(line) or (is_remark and not _is_tagged_hash(cells))):
            sentence.rows.append((number, _unquoted(cells) if '"' in line else cells))


def _is_tagged_hash(cells: list[str]) -> bool:
    """Whether a line is the word `#` and its tags, which are in capitals, and not a remark."""
    return len(cells) == 2 or (len(cells) <= 4 and not any(map(str.islower, cells)))


def _usual_width(sentences: Sequence[_Sentence]) -> int:
    widths = Counter(len(cells) for sentence in sentences for _, cells in sentence.rows)
    return widths.most_common(1)[0][0]


def _column_names(lines: Sequence[str], sentences: list[_Sentence]) -> list[str]:
    """Names the columns, taking a header off the first sentence. Without one they count from 1."""
    if declared := _PLUS_COLUMNS.match(lines[0]):
        return declared[1].lower().split()
    width, rows = _usual_width(sentences), sentences[0].rows
    if width == len(CONLLU_COLUMNS) and _WORD_ID.fullmatch(rows[-1][1][0]):
        for sentence in sentences:
            sentence.rows = [row for row in sentence.rows if not row[1][0].startswith("#")]
        return list(CONLLU_COLUMNS)
    first = rows[0][1]
    tags = {cells[-1] for sentence in sentences for _, cells in sentence.rows if cells is not first}
    if len(first) == width and any(map(_HEADER.fullmatch, first)) and first[-1] not in tags:
        return [name.lower() for name in rows.pop(0)[1]]
    return [str(number) for number in range(1, width + 1)]


def _chosen(file: File, names: list[str], sentences: list[_Sentence]) -> tuple[int, int, str]:
    """Returns the columns of the word and of its tag, and the tag's name if it is a feature."""
    if len(names) < 2:
        raise UserError(f"{file.path} has one column: put each word's tag after it, with a tab")
    asked = file.spec.column_names
    word, usual_tag = _usual_columns(names, sentences)
    if not asked:
        return word, usual_tag, ""

    def position(name: str) -> int | None:
        if name.lower() in names:
            return names.index(name.lower())
        return int(name) - 1 if name in map(str, range(1, len(names) + 1)) else None

    text, label = asked[:2] if len(asked) > 1 else (str(word + 1), asked[0])
    own, tag, feature = position(text), position(label), ""
    for column in (names.index(name) for name in _FEATURE_COLUMNS if tag is None and name in names):
        rows = (cells for each in sentences for _, cells in each.rows if len(cells) > column)
        if any(label.lower() in _features(cells[column]) for cells in rows):
            tag, feature = column, label.lower()
    if own is None or tag is None:
        raise UserError(
            f"{file.path} has no column {text if own is None else label!r}: give --columns two of "
            + ", ".join(names)
        )
    return own, tag, feature


def _usual_columns(names: list[str], sentences: Sequence[_Sentence]) -> tuple[int, int]:
    """Guesses the columns of word and tag.

    Unless named, the tag is the last IOB column, or the last.
    """
    rows = [cells for each in sentences for _, cells in each.rows if len(cells) == len(names)]
    tags = [names.index(name) for name in _TAG_NAMES if name in names]
    columns = range(len(names))
    tags = tags or [at for at in reversed(columns) if is_iob(cells[at] for cells in rows[1:])]
    tag = next(iter(tags), columns[-1])
    words = [at for at in columns if _HEADER.fullmatch(names[at])]
    words += [at for at in columns if at != tag and not all(cells[at].isdigit() for cells in rows)]
    return next(iter(words), 0), tag


def _unquoted(cells: list[str]) -> list[str]:
    """Undoes a spreadsheet's quotes, around all cells or around a word that has a quote in it."""
    quoted = [len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in cells]
    return [
        cell[1:-1].replace('""', '"') if is_quoted and (all(quoted) or '""' in cell[1:-1]) else cell
        for cell, is_quoted in zip(cells, quoted, strict=True)
    ]


def _features(cell: str) -> dict[str, str]:
    pairs = (feature.partition("=") for feature in cell.split("|"))
    return {name.lower(): value for name, _, value in pairs if value}

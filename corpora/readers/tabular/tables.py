"""The chosen columns of CSV, TSV, JSON, Parquet and Arrow files. Every cell stays as typed."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest
from typing import Any

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.readers import files
from tx_tui.corpora.readers.base import File, Rows
from tx_tui.corpora.readers.columns import ColumnChoice
from tx_tui.corpora.readers.tabular.delimited import DELIMITERS, Layout, find_layout, read_rows
from tx_tui.corpora.summary import excerpt

_MOST_TITLE_LINES = 20
_NO_DELIMITER = "\x1f"
_SAMPLE_ROWS = 100
_SAMPLE_CHARACTERS = 200_000
_BARE_WORD = re.compile(r"[\w-]{0,30}")
_NOT_SPACE = re.compile(r"\S")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def read_delimited(file: File) -> Rows:
    if file.card.csv:
        return _as_the_card_says(file)
    suffix = files.format_suffix(file.path)
    return delimited_rows(file.text(), suffix, file.choice, file.records.dropped)


def read_json(file: File) -> Rows:
    return json_rows(file.text(), file.choice, file.card.json_field)


def delimited_rows(
    text: str,
    suffix: str,
    choice: ColumnChoice,
    dropped: Counter[str],
    delimiters: str = DELIMITERS,
) -> Rows:
    layout = _layout(text, suffix, choice, delimiters)
    if layout is None:
        return
    has_header = choice.is_header(layout.header)
    if not has_header and _stands_out(text, layout):
        has_header = True
        dropped[f"row taken for a header: {excerpt(' | '.join(layout.header))}"] += 1
    chosen, width = choice.columns(layout.header), len(layout.header)
    above = text[:_SAMPLE_CHARACTERS].split("\n")[: layout.header_line]
    if titles := sum(bool(line.strip(f" {layout.delimiter}")) for line in above):
        dropped["lines above a table"] += titles
    kept, too_wide = 0, []
    try:
        rows = read_rows(text, layout.delimiter, layout.header_line)
        for number, row in islice(rows, has_header, None):
            if any(row[width:]):
                too_wide.append(number)
            elif has_header and row == layout.header and choice.named(row):
                dropped["rows that repeat the header"] += 1  # as where files were joined
            else:
                kept += 1
                yield number, [row[column] if column < len(row) else "" for column in chosen]
    except csv.Error as error:
        raise UserError(f"{choice.name} is not a sound table ({error}): mend it there") from error
    if len(too_wide) > max(1, kept / 10):
        raise UserError(
            f"{choice.name}, line {too_wide[0]} and {len(too_wide) - 1:,} more have over {width} "
            f"cells: put quotes around text that contains {layout.delimiter!r}"
        )
    if too_wide:
        dropped[f"rows with over {width} cells, the first in line {too_wide[0]}"] += len(too_wide)


def json_rows(text: str, choice: ColumnChoice, field: str = "") -> Rows:
    """Reads rows from JSON Lines, or from one list of records, which may lie in a `field`."""
    values = _json_values(text, choice.name, field, _Number if choice.objects else str)
    records = ((start, dict(_flat(value, choice.objects))) for start, value in values)
    # Nested records have optional fields, which may first occur anywhere.
    first = list(islice(records, None if choice.nested else _SAMPLE_ROWS))
    if not first:
        return
    names = list(dict.fromkeys(name for _, record in first for name in record))
    chosen = [names[column] for column in choice.columns(names)]
    for number, (start, record) in enumerate(chain(first, records), 1):
        cells = [record.get(name, "") for name in chosen]
        if not choice.nested and any(isinstance(cell, list) for cell in cells):
            raise UserError(
                f"{choice.name}, line {_line(text, start)} has a list in {' or '.join(chosen)}: "
                "choose text with --columns, or give one record a line"
            )
        try:
            yield number, list(map(_typed_cell if choice.objects else _cell, cells))
        except RecursionError as error:
            raise _too_deep(choice.name) from error


class _Number(str):
    """A JSON number as it is spelt."""


def _typed_cell(value: object, is_inside: bool = False) -> object:
    """Like `_cell`, but numbers and booleans inside a list or an object stay what they are."""
    if isinstance(value, list):
        return [_typed_cell(part, True) for part in value]
    if isinstance(value, dict):
        return {_cell(key): _typed_cell(part, True) for key, part in value.items()}
    if isinstance(value, _Number):
        with suppress(ValueError):  # Python limits the digits of an integer
            return json.loads(value) if is_inside else str(value)
        return str(value)
    return value if is_inside and not isinstance(value, str) else _cell(value)


def _cell(value: object) -> object:
    """A JSON value in which all but lists, objects and null has become valid text."""
    if isinstance(value, list):
        return list(map(_cell, value))
    if isinstance(value, dict):
        return {key: None if part is None else _cell(part) for key, part in value.items()}
    return _SURROGATE.sub("", value) if isinstance(value, str) else json.dumps(value)


def read_arrow(file: File) -> Rows:
    import pyarrow as pa
    import pyarrow.parquet

    content, suffix, choice = file.content, files.format_suffix(file.path), file.choice
    done = 0
    try:
        if suffix == ".parquet":
            batches = pyarrow.parquet.ParquetFile(pa.BufferReader(content)).iter_batches(1000)
        else:
            batches = pa.ipc.open_stream(content)
        for batch in batches:
            table = pa.Table.from_batches([batch]).flatten()
            for field, cells in zip(batch.schema, batch.columns, strict=True):
                if pa.types.is_struct(field.type) and field.name.lower() in choice.objects:
                    table = table.append_column(field, pa.chunked_array([cells]))
            columns = []
            for column in choice.columns(table.column_names):
                cells = table[column]
                if not pa.types.is_nested(cells.type):
                    cells = cells.cast(pa.large_string()).fill_null("")
                elif not choice.nested:
                    raise UserError(
                        f"{choice.name} has no plain text in {table.column_names[column]!r}: "
                        "choose another column with --columns"
                    )
                columns.append([cell or "" for cell in cells.to_pylist()])
            yield from enumerate(map(list, zip(*columns, strict=True)), done + 1)
            done += len(table)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise UserError(
            f"{choice.name} is not a whole {suffix} file with text in it: fetch or save it again"
        ) from error


def _as_the_card_says(file: File) -> Rows:
    """Reads a CSV through pandas, as `datasets` does, but with every cell as typed."""
    import pandas as pd

    try:
        table = pd.read_csv(io.StringIO(file.text()), **file.card.csv, dtype=str, na_filter=False)
    except (ValueError, TypeError, csv.Error) as error:
        cause = " ".join(str(error).split())
        raise UserError(
            f"{file.path} doesn't fit its dataset's card ({cause}): give the file itself to --data"
        ) from error
    names = [name if isinstance(name, str) else str(name + 1) for name in table.columns]
    chosen = table.iloc[:, file.choice.columns(names)].fillna("")
    return enumerate(map(list, chosen.itertuples(index=False)), 1)


def _layout(text: str, suffix: str, choice: ColumnChoice, delimiters: str) -> Layout | None:
    # Sentences have commas, so a tab in a file that isn't called CSV outranks them.
    delimiters = "\t" if suffix != ".csv" and "\t" in text[:10_000] else delimiters
    layout = find_layout(text, lambda row: bool(choice.named(row)), delimiters)
    if layout and layout.header_line > _MOST_TITLE_LINES:  # data that only looks like a header
        layout = find_layout(text, None, delimiters)
    wants_lines = choice.count == 1 and suffix != ".csv" and not choice.spec.columns
    if layout and wants_lines and not choice.named(layout.header):
        return find_layout(text, None, "\t")
    if layout and len(layout.header) == 1 and layout.delimiter != "\t":
        return Layout(_NO_DELIMITER, layout.header, layout.header_line)
    return layout


def _stands_out(text: str, layout: Layout) -> bool:
    """Whether the first row is bare words, and the rows below it are sentences."""
    rows = islice(read_rows(text[:_SAMPLE_CHARACTERS], layout.delimiter, layout.header_line), 21)
    bare: list[bool] = []
    with suppress(csv.Error):
        bare += (all(map(_BARE_WORD.fullmatch, row)) for _, row in rows)
    return len(bare) > 1 and bare[0] and not any(bare[1:])


def _json_values(
    text: str, name: str, field: str, number: type[str]
) -> Iterator[tuple[int, object]]:
    """Each record, with its offset. Numbers keep their spelling."""
    decoder = json.JSONDecoder(
        parse_int=number, parse_float=number, parse_constant=number, strict=False
    )
    end = 0
    while found := _NOT_SPACE.search(text, end):
        start, is_first = found.start(), not end
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise UserError(
                f"{name}, line {_line(text, start) if not is_first else error.lineno} is not JSON "
                f"({error.msg}): mend it there"
            ) from error
        except RecursionError as error:
            raise _too_deep(name) from error
        is_whole_file = is_first and not _NOT_SPACE.search(text, end)
        if field:
            value = _in_field(value, field, name)
        for record in value if (is_whole_file or field) and isinstance(value, list) else [value]:
            yield start, record


def _too_deep(name: str) -> UserError:
    return UserError(f"{name} nests its JSON too deeply: give flat records")


def _in_field(value: object, field: str, name: str) -> object:
    if not isinstance(value, dict) or field not in value:
        raise UserError(f"{name} has no field {field!r}, which its dataset's card names: mend one")
    inner = value[field]
    if isinstance(inner, dict) and all(isinstance(column, list) for column in inner.values()):
        return [dict(zip(inner, row, strict=True)) for row in zip_longest(*inner.values())]
    return inner


def _flat(record: object, objects: frozenset[str]) -> Iterator[tuple[str, Any]]:
    """The cells of a record, and of the objects directly in it."""
    if isinstance(record, list) and objects and all(isinstance(cell, dict) for cell in record):
        record = {"messages": record}
    elif isinstance(record, list):
        record = {str(number): cell for number, cell in enumerate(record, 1)}
    for name, cell in record.items() if isinstance(record, dict) else [("text", record)]:
        if isinstance(cell, dict):
            yield from ((f"{name}.{key}", part) for key, part in cell.items() if part is not None)
        if cell is not None and (not isinstance(cell, dict) or name.lower() in objects):
            yield name, cell


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1

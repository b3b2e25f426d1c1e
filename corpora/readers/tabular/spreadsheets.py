"""Excel workbooks. Each sheet is read as the CSV that it would be saved as."""

import csv
import datetime
import io
import warnings
import zipfile
from collections.abc import Iterable

from tx_tui.corpora.errors import Cancelled, UserError
from tx_tui.corpora.readers import files
from tx_tui.corpora.readers.base import File, Rows
from tx_tui.corpora.readers.tabular.delimited import find_layout
from tx_tui.corpora.readers.tabular.tables import delimited_rows

_NEWLINE = "\v"  # stands for one inside a cell, so that the CSV's lines are the sheet's rows


def read(file: File) -> Rows:
    """Reads the sheets whose headers name the columns, or else the first sheet."""
    sheets = _sheets(file)
    named = [title for title, text in sheets.items() if _names_columns(text, file)]
    chosen = named or list(sheets)[:1]
    if others := [title for title in sheets if title not in chosen]:
        listed = ", ".join(others[:5])
        file.drop(f"sheets of {file.label} that --columns doesn't name ({listed})", len(others))
    for title in chosen:
        for row, cells in delimited_rows(
            sheets[title], ".csv", file.choice, file.records.dropped, ","
        ):
            where = f"{title}:{row}" if len(chosen) > 1 else row
            yield where, [cell.replace(_NEWLINE, "\n") for cell in cells]


def _names_columns(text: str, file: File) -> bool:
    layout = find_layout(text, lambda row: bool(file.choice.named(row)), ",")
    return bool(layout and file.choice.named(layout.header))


def _sheets(file: File) -> dict[str, str]:
    import openpyxl

    sheets, room = {}, file.room
    try:
        packed = zipfile.ZipFile(io.BytesIO(file.content))
        files.check_zip(packed, file.path)
        if sum(member.file_size for member in packed.infolist()) > room:
            raise files.too_large(file.path)
        with warnings.catch_warnings(action="ignore"):  # of styles and features that it skips
            book = openpyxl.load_workbook(io.BytesIO(file.content), read_only=True, data_only=True)
            for sheet in book.worksheets:
                if sheet.sheet_state != "visible":
                    file.drop(f"hidden sheets of {file.label}")
                    continue
                sheet.reset_dimensions()  # some programs declare wrong ones
                if text := _as_csv(sheet.iter_rows(values_only=True), file, room):
                    sheets[sheet.title] = text
                    room -= len(text)
    except (UserError, Cancelled):
        raise
    except Exception as error:  # openpyxl lets those of zipfile and of the XML parser through
        raise UserError(
            f"{file.path} is not a whole Excel workbook, or has a password: save it as CSV"
        ) from error
    return sheets


def _as_csv(values: Iterable[Iterable[object]], file: File, room: int) -> str:
    rows = []
    for row in values:
        file.tick()
        cells = list(map(_spelt, row))
        room -= 1 + len(cells) + sum(map(len, cells))
        if room < 0:
            raise files.too_large(file.path)
        rows.append({column: cell for column, cell in enumerate(cells) if cell})
    columns = sorted({column for row in rows for column in row})
    if len(rows) * len(columns) > room:
        raise files.too_large(file.path)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [row.get(c, "") for c in columns] for row in rows
    )
    return text.getvalue() if columns else ""


def _spelt(value: object) -> str:
    """A cell much as Excel shows it."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case float():
            return f"{value:.15g}"
        case datetime.datetime():
            return str(value).removesuffix(" 00:00:00")
    return str(value).replace("_x000D_", "").replace("\r", "").replace("\n", _NEWLINE).strip()

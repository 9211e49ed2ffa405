"""A workbook's cells as text. Only the parser's process imports this."""

from __future__ import annotations

import datetime
import io
import itertools
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import openpyxl
import python_calamine

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import format_size

_MAX_UNPACKED_BYTES = 1 << 30
_MAX_SHEETS = 200
_CHARACTERS_A_CELL = 50  # A long text counts as several cells.

_Rows = Iterable[Sequence[object]]


def sheets_in(data: bytes, rows: int, columns: int, cells: int, computed: bool) -> list[dict[str, Any]]:
    """At most `rows` and `columns` of each, and about `cells` in all. A formula is its own text.

    With `computed`, it is the result that was saved with it, if there is one. No formula is ever worked out.
    """
    warnings.simplefilter("ignore")
    if not _is_xlsx(data):
        return _as_text(_others(data, rows + 1), rows, columns, cells)
    sheets = _as_text(_xlsx(data, results=False), rows, columns, cells)
    if computed and any(cell.startswith("=") for sheet in sheets for _, row in sheet["rows"] for cell in row):
        for sheet, results in zip(sheets, _as_text(_xlsx(data, results=True), rows, columns, cells), strict=True):
            by_number = dict(results["rows"])
            for number, row in sheet["rows"]:
                row[:] = [
                    new or old for old, new in itertools.zip_longest(row, by_number.get(number, ()), fillvalue="")
                ]
    return sheets


def _is_xlsx(data: bytes) -> bool:
    """By content, since scripts often give one the name of the older format."""
    if not data.startswith(b"PK"):
        return False
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise InputError(
                f"This workbook is too large to show: it unpacks to over {format_size(_MAX_UNPACKED_BYTES)}."
            )
        return {"xl/workbook.bin", "content.xml"}.isdisjoint(archive.namelist())


def _xlsx(data: bytes, *, results: bool) -> list[tuple[str, _Rows]]:
    """Scripts save formulas with no results, and only this library gives their text."""
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=results, keep_links=False)
    sheets: list[Any] = book.worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # Many programs write a wrong size, which would hide cells.
    return [(sheet.title, sheet.iter_rows(values_only=True)) for sheet in sheets]


def _others(data: bytes, most_rows: int) -> list[tuple[str, _Rows]]:
    def rows_of(name: str) -> Iterator[Sequence[object]]:
        yield from book.get_sheet_by_name(name).to_python(skip_empty_area=False, nrows=most_rows)

    try:
        book = python_calamine.load_workbook(io.BytesIO(data))
    except python_calamine.CalamineError as error:  # It does not say which.
        raise InputError("This file is damaged, needs a password, or is not a workbook.") from error
    with_cells = (each.name for each in book.sheets_metadata if each.typ == python_calamine.SheetTypeEnum.WorkSheet)
    return [(name, rows_of(name)) for name in with_cells]


def _as_text(sheets: list[tuple[str, _Rows]], most_rows: int, columns: int, room: int) -> list[dict[str, Any]]:
    if len(sheets) > _MAX_SHEETS:
        raise InputError(f"This workbook has more than {_MAX_SHEETS} sheets, so it cannot be shown.")
    found = []
    for place, (name, values) in enumerate(sheets):
        # A long sheet leaves a little for each that follows it.
        reserved, rows, is_cut = min(room // 2, 5000 * (len(sheets) - place - 1)), [], False
        for number, row in enumerate(values, 1):
            texts = list(map(_text, row[:columns]))
            while texts and not texts[-1]:
                texts.pop()
            is_cut |= any(value not in (None, "") for value in row[columns:])
            # Formatting a whole column makes a million empty rows, which take long to go through.
            if (texts and (number > most_rows or room <= reserved)) or number > 4 * most_rows:
                is_cut = True
                break
            rows += [(number, texts)] * bool(texts)
            room -= len(texts) + sum(map(len, texts)) // _CHARACTERS_A_CELL
        found.append({"name": name, "rows": rows, "is_cut": is_cut})
    return found


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel keeps no more digits than that.
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if type(value).__name__.endswith("Formula"):  # one for an array, or a data table
        return str(getattr(value, "text", None) or "=TABLE()")
    return "" if value is None else str(value)

"""The cells that differ between two versions of a workbook, sheet by sheet."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass

from helse_desktop.files.documents.reading import Sheet, read_workbook
from helse_desktop.files.table_page import TablePage, page_of_rows
from helse_desktop.model.changes import ChangeKind


@dataclass(frozen=True)
class SheetPage:
    name: str
    kind: ChangeKind | None  # None when no cell of it changed
    table: TablePage
    last_row: int = 0  # that was compared, if it has more than could be read
    old_name: str = ""  # if it was renamed


async def compare_workbooks(old_data: bytes | None, new_data: bytes | None) -> list[SheetPage]:
    """None stands for a file that is not there."""
    old, new = [[] if data is None else await read_workbook(data, to_compare=True) for data in (old_data, new_data)]
    return await asyncio.to_thread(_compare, old, new)


def _compare(old: list[Sheet], new: list[Sheet]) -> list[SheetPage]:
    """A sheet that was replaced by one of another name, in the same place, was renamed. pandas does that unasked."""
    names = {sheet.name for sheet in new}
    left, pages = {sheet.name: sheet for sheet in old}, []
    for place, sheet in enumerate(new):
        is_renamed = sheet.name not in left and place < len(old) and old[place].name not in names
        pages.append(_page(left.pop(old[place].name if is_renamed else sheet.name, None), sheet))
    return pages + [_page(sheet, None) for sheet in left.values()]


def _page(old: Sheet | None, new: Sheet | None) -> SheetPage:
    sides = [sheet for sheet in (old, new) if sheet]
    ends = [sheet.rows[-1][0] if sheet.rows else 1 for sheet in sides if sheet.is_cut]
    table = page_of_rows(old.rows if old else [], new.rows if new else [], is_cut=bool(ends) and len(sides) == 2)
    old_name, kind = sides[0].name if sides[0].name != sides[-1].name else "", None
    if old is None or new is None:
        kind = ChangeKind.ADDED if new else ChangeKind.DELETED
    elif table.totals or any(kind for _, kind in table.columns) or bool(old.rows) != bool(new.rows):
        kind = ChangeKind.MODIFIED
    elif old_name:
        kind = ChangeKind.RENAMED
    return SheetPage(sides[-1].name, kind, table, min(ends, default=0), old_name)

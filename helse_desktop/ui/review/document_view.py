"""A workbook's changed cells, or the pages of a PDF before and after."""

from __future__ import annotations

import asyncio
from dataclasses import replace

from PySide6.QtWidgets import QWidget

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.model.changes import ChangeKind
from helse_desktop.service.exports.documents import SheetPage, compare_workbooks, read_pdf_page
from helse_desktop.service.exports.reviews import DiffPage, PageKind
from helse_desktop.ui.review.image_view import ImageView, Picture, decode_picture
from helse_desktop.ui.review.table_view import TableView, summary_of
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel
from helse_desktop.ui.widgets.layout import column, stack
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.part_chooser import PartChooser
from helse_desktop.ui.widgets.tasks import Tasks

_WORDS = {
    ChangeKind.ADDED: "added",
    ChangeKind.DELETED: "removed",
    ChangeKind.MODIFIED: "changed",
    ChangeKind.RENAMED: "renamed",
}


class DocumentView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._tasks = Tasks(self, self._show_error)
        self._documents: tuple[bytes | None, bytes | None] = (None, None)
        self._titles = ("Before", "After")
        self.sheets: list[SheetPage] = []
        self.table, self.pages, self.parts = TableView(), ImageView(), PartChooser()
        self._message = EmptyState("clock", "")
        self._stack = stack(self._message, self.table, self.pages)
        self._summary = ElidedLabel(role=Role.MUTED, scale=SMALL)  # The tabs of the sheets leave no room for it.
        self._summary.setContentsMargins(12, 4, 12, 4)
        self._summary.hide()
        self.setLayout(column(self._stack, self._summary, self.parts, spacing=0, grow=self._stack))
        self.parts.chosen.connect(self._choose)

    def show_page(self, page: DiffPage | None, titles: tuple[str, str] = ("Before", "After")) -> None:
        """For any other kind of page, or none, it stops reading."""
        documents = page.documents if page else (None, None)
        if (documents, titles) == (self._documents, self._titles):
            return
        self._tasks.cancel("read")
        self._documents, self._titles, self.sheets = documents, titles, []
        self.parts.hide()
        self._summary.hide()
        self._say("clock", "", "Reading…")
        if page is not None and page.kind is PageKind.WORKBOOK:
            self._tasks.start(self._compare(), key="read")
        elif page is not None and page.kind is PageKind.PDF:
            self._choose(0)

    def _choose(self, number: int) -> None:
        if self.sheets:
            self._show_sheet(self.sheets[number])
        else:
            self._tasks.start(self._draw(number), key="read")

    async def _compare(self) -> None:
        self.sheets = await compare_workbooks(*self._documents)
        if not self.sheets:
            raise InputError("This workbook has no sheet with cells.")
        first = next((number for number, sheet in enumerate(self.sheets) if sheet.kind), 0)
        self.parts.show_sheets([f"{s.name} ({_WORDS[s.kind]})" if s.kind else s.name for s in self.sheets], first)
        self._choose(first)

    def _show_sheet(self, sheet: SheetPage) -> None:
        notes = [f"Renamed from {sheet.old_name}"] if sheet.old_name else []
        notes += [f"It is too large to compare in full: read up to row {sheet.last_row:,}"] * bool(sheet.last_row)
        if (
            sheet.table.rows
            or any(kind for _, kind in sheet.table.columns)
            or sheet.kind not in (None, ChangeKind.RENAMED)
        ):
            self.table.show_table(sheet.table)
            self._stack.setCurrentWidget(self.table)
            notes += [summary_of(sheet.table)] * bool(sheet.table.rows or any(kind for _, kind in sheet.table.columns))
        else:
            title = "No cell changed in the part that was read" if sheet.last_row else "No cell of this sheet changed"
            self._say("table", title, "Formatting, charts, comments and macros are not compared.")
        self._summary.show_text(". ".join(notes))

    async def _draw(self, number: int) -> None:
        pictures: list[Picture | None] = []
        most = 0
        for data in self._documents:
            try:
                page = None if data is None else await read_pdf_page(data, number)
            except InputError as error:
                pictures.append(Picture(None, "", error.problem))
                continue
            most = max(most, page.pages if page else 0)
            if page is None or page.picture is None:
                pictures.append(Picture(None, "", "It has no such page.") if page else None)
            else:
                picture = await asyncio.to_thread(decode_picture, page.picture)
                pictures.append(replace(picture, caption=f"Page {number + 1:,} of {page.pages:,}"))
        self.pages.show_pictures(self._titles, pictures)
        self._stack.setCurrentWidget(self.pages)
        if most:
            self.parts.show_pages(most, number)
            if all(pictures) and len(images := [each.image for each in pictures if each and each.image]) == 2:
                self.parts.note.setText("This page looks the same" if images[0] == images[1] else "This page changed")

    def _show_error(self, error: HelseError) -> None:
        self._say("warning", "It cannot be shown", f"{error} It can still be applied whole.", Role.WARNING)

    def _say(self, icon: str, title: str, detail: str, role: Role = Role.FAINT) -> None:
        self._message.show_message(icon, title, detail, role=role)
        self._stack.setCurrentWidget(self._message)

"""One output, under a bar with its name and what can be done with it."""

from __future__ import annotations

import asyncio
import os
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QPlainTextEdit, QWidget

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.text import format_size, printable
from helse_desktop.model.artifact import Artifact
from helse_desktop.model.results import RunResult
from helse_desktop.service.core import Service
from helse_desktop.service.exports.documents import Sheet, read_pdf_page, read_workbook
from helse_desktop.service.exports.outputs import Kind, for_spreadsheet, kind_of, read_start, rows_in, text_of
from helse_desktop.ui.outputs.page_view import PageView
from helse_desktop.ui.outputs.previews import Preview, preview_of, preview_of_pdf_page, preview_of_table
from helse_desktop.ui.outputs.table_view import RowsView
from helse_desktop.ui.outputs.zoom_view import ZoomView
from helse_desktop.ui.pages.live_page import LivePage
from helse_desktop.ui.theme.fonts import mono_font
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.dialogs import pick_save_path
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel
from helse_desktop.ui.widgets.layout import Panel, column, divider, row, stack
from helse_desktop.ui.widgets.notices import Banner, EmptyState
from helse_desktop.ui.widgets.part_chooser import PartChooser
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.widgets.wording import for_window

_MAX_COPIED_BYTES = 10 * 1024 * 1024
_MAX_LINE_LENGTH = 2000
_CONFIRMATION_MS = 2500


class Viewer(QWidget):
    def __init__(self, service: Service) -> None:
        super().__init__()
        self.artifact: Artifact | None = None
        self.preview: Preview | None = None  # None until it has been read
        self.folder = Path.home()  # where saving starts
        self._service = service
        self.banner = Banner(closable=True)
        self._tasks = Tasks(self, on_error=self.banner.show_error)
        self.picture, self.rows, self.page = ZoomView(), RowsView(), PageView()
        self.text = QPlainTextEdit(readOnly=True, tabChangesFocus=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
        self.text.setFont(mono_font())
        self.text.setAccessibleName("Text")
        self._message = EmptyState("file", "")
        self.live = LivePage(service)
        self._views = stack(self._message, self.live, self.picture, self.rows, self.page, self.text)

        self._name = ElidedLabel(bold=True, mode=Qt.TextElideMode.ElideMiddle)
        self._caption = ElidedLabel(role=Role.MUTED, scale=SMALL)
        self._zoom = Button("100%", self.picture.actual_size, kind="ghost", small=True, tooltip="Actual size (1)")
        self._zoom.setMinimumWidth(52)
        zoom_out = IconButton("zoom-out", "Zoom out", self.picture.zoom_out)
        zoom_in = IconButton("zoom-in", "Zoom in", self.picture.zoom_in)
        fit = IconButton("fit", "Fit", self.picture.fit)
        self._zooming = Panel(row(zoom_out, self._zoom, zoom_in, fit, 4, divider(vertical=True), 4, spacing=0))
        self._copy = IconButton("copy", "Copy", self.copy)
        save = IconButton("download", "Save as", self.save)
        self.live.tools.hide()
        self.tools = row(self._zooming, self.live.tools, self._copy, save, spacing=2)
        bar = row(self._name, self._caption, self.tools, spacing=10, margins=(12, 3, 6, 3), grow=self._caption)
        self.parts = PartChooser()
        self._document, self._sheets = Preview(), list[Sheet]()
        self._version: tuple[int, int] | None = None  # of the file, when it was read
        parts = Panel(bar, edge="bottom"), self.banner, self._views, self.parts
        self.setLayout(column(*parts, spacing=0, grow=self._views))
        self.parts.chosen.connect(lambda number: self._tasks.start(self._show_part(number), key="load"))
        self._confirming = QTimer(self, singleShot=True, interval=_CONFIRMATION_MS)
        self._confirming.timeout.connect(self._show_caption)
        self.picture.zoomed.connect(self._show_zoom)

    def show_output(self, artifact: Artifact, result: RunResult | None = None) -> None:
        """Without its run, a page cannot be shown."""

        async def load() -> None:
            self._version = await asyncio.to_thread(_version_of, artifact)
            if self._version is None and result is None:
                self._show(Preview(problem="This file is no longer there."))
                return
            preview = await asyncio.to_thread(preview_of, artifact, result.artifacts if result else ())
            if preview.is_live and result:
                self.live.show_page(result, artifact.name)
            else:
                self.live.clear()
            if preview.document is None:
                self._show(preview)
            else:
                self._document = preview
                await self._show_part(0)

        self.artifact, self.preview = artifact, None
        self._document, self._sheets = Preview(), []
        self.parts.hide()
        self.picture.setAccessibleDescription("")
        self._name.setText(artifact.name)
        self._caption.setText("")
        self._message.show_message("clock", "Opening")
        self._views.setCurrentWidget(self._message)
        self.banner.hide()
        self._tasks.start(load(), key="load")

    def refresh(self) -> None:
        """Read the file again, if it has changed."""

        async def check(artifact: Artifact) -> None:
            if await asyncio.to_thread(_version_of, artifact) != self._version:
                self.show_output(artifact)

        if self.artifact and self.preview:
            self._tasks.start(check(self.artifact), key="check")

    async def _show_part(self, number: int) -> None:
        """One sheet of a workbook, or one page of a PDF."""
        data, size = self._document.document or b"", self._document.caption
        try:
            if self.artifact and kind_of(self.artifact.media_type) is Kind.PDF:
                page = await read_pdf_page(data, number)
                preview = await asyncio.to_thread(preview_of_pdf_page, page, size)
                self.parts.show_pages(page.pages, number)
                self.picture.setAccessibleDescription(page.text)
            else:
                if not self._sheets:
                    self._sheets = await read_workbook(data) or [Sheet("", [])]
                    self.parts.show_sheets([sheet.name for sheet in self._sheets])
                preview = preview_of_table(await asyncio.to_thread(self._sheets[number].as_table), size)
        except HelseError as error:
            preview = Preview(size, problem=for_window(str(error)))
        self._show(preview)

    def clear(self) -> None:
        self._tasks.cancel("load")
        self.live.clear()

    def copy(self) -> None:
        if self.preview and self.preview.image is not None:
            QApplication.clipboard().setImage(self.preview.image)
            self.confirm("Copied")
        elif self.preview and self.preview.table and self._sheets:
            QApplication.clipboard().setText(for_spreadsheet(self.preview.table.rows))
            self.confirm("Copied the rows that are shown" if self.preview.table.is_cut else "Copied")
        elif self.artifact and self._copy.isEnabled():
            self._tasks.start(self._copy_text(self.artifact), key="copy")

    def save(self) -> None:
        if self.artifact:
            self._tasks.start(self._save(self.artifact), key="save")

    def confirm(self, words: str) -> None:
        self._caption.setText(words)
        self._caption.set_role(Role.SUCCESS)
        self._confirming.start()

    async def _copy_text(self, artifact: Artifact) -> None:
        def read() -> str:
            data, size_bytes = read_start(artifact, _MAX_COPIED_BYTES)
            if size_bytes > len(data):
                raise InputError(f"Too large to copy: the limit is {format_size(_MAX_COPIED_BYTES)}.", "Save it.")
            text = text_of(data, is_cut=False)
            return for_spreadsheet(rows_in(text)) if kind_of(artifact.media_type) is Kind.TABLE else text

        QApplication.clipboard().setText(await asyncio.to_thread(read))
        self.confirm("Copied")

    async def _save(self, artifact: Artifact) -> None:
        if target := await pick_save_path(self, "Save output", self.folder / Path(artifact.name).name):
            await self._service.outputs.save_as(artifact, target)
            self.folder = target.parent
            self.confirm(f"Saved as {target}")

    def _show(self, preview: Preview) -> None:
        self.preview = preview
        self._show_caption()
        self._zooming.setVisible(preview.image is not None)
        self.live.tools.setVisible(preview.is_live)
        self._copy.setEnabled(not preview.problem and not preview.is_binary)
        if preview.image is not None:
            self._views.setCurrentWidget(self.picture)
            self.picture.show_image(preview.image)
        elif preview.table:
            self.rows.show_table(preview.table)
            self._views.setCurrentWidget(self.rows)
        elif preview.is_live:
            self._views.setCurrentWidget(self.live)
        elif preview.page:
            self.page.show_page(preview.page, preview.pictures)
            self._views.setCurrentWidget(self.page)
        elif preview.text is not None:
            lines = (
                line[:_MAX_LINE_LENGTH] + "…" * (len(line) > _MAX_LINE_LENGTH) for line in preview.text.split("\n")
            )
            self.text.setPlainText("\n".join(map(printable, lines)))
            self._views.setCurrentWidget(self.text)
        else:
            self._explain(preview)
        self.setFocusProxy(self._views.currentWidget() or self._message)

    def _explain(self, preview: Preview) -> None:
        if preview.problem:
            self._message.show_message("warning", "It cannot be shown", preview.problem, role=Role.WARNING)
        else:
            self._message.show_message("binary", "There is no preview for this kind of file")
        self._message.add_button("Save it", self.save, icon="download")

    def _show_caption(self) -> None:
        self._caption.setText(self.preview.caption if self.preview else "")
        self._caption.set_role(Role.MUTED)

    def _show_zoom(self, zoom: float) -> None:
        self._zoom.setText(f"{zoom:.0%}")
        self._zoom.setAccessibleName("Actual size")


def _version_of(artifact: Artifact) -> tuple[int, int] | None:
    try:
        status = os.stat(artifact.path)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns

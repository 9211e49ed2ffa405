"""The Preview tab of a run: one of its servers or of the pages that it changed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, QUrl
from PySide6.QtWidgets import QComboBox, QDialog, QLineEdit, QWidget

from helse_desktop.base.text import printable
from helse_desktop.service.core import Service
from helse_desktop.ui.pages.live_page import LivePage
from helse_desktop.ui.widgets.buttons import IconButton
from helse_desktop.ui.widgets.dialogs import show_dialog
from helse_desktop.ui.widgets.layout import Panel, column, row
from helse_desktop.ui.widgets.tasks import Tasks

if TYPE_CHECKING:
    from helse_desktop.service.pages import Source


class Preview(QWidget):
    def __init__(self, service: Service, large_in: QDialog | None = None) -> None:
        super().__init__()
        self._service = service
        self._tasks = Tasks(self)
        self._source: Source | None = None
        self._pages: Sequence[str | int] = ()
        self._shown: str | int | None = None
        self._large: LargePreview | None = None
        self.live = LivePage(service)
        self.chooser = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.chooser.setAccessibleName("What to preview")
        self.chooser.setMaximumWidth(220)
        self.address = QLineEdit(placeholderText="/")
        self.address.setAccessibleName("Address")
        last = (
            IconButton("close", "Close", large_in.reject)
            if large_in
            else IconButton("external", "Open large", self._open)
        )
        tools = row(self.live.tools, last, spacing=2)
        bar = Panel(row(self.chooser, self.address, tools, margins=(8, 4, 6, 4), grow=self.address), edge="bottom")
        self.setLayout(column(bar, self.live, spacing=0, grow=self.live))
        self.setFocusProxy(self.address)
        self.chooser.activated.connect(lambda number: self._show(self._pages[number]))
        self.address.returnPressed.connect(lambda: self.live.go_to(self.address.text()))
        self.live.address_changed.connect(self._show_address)

    def offer(self, source: Source | None, pages: Sequence[str | int]) -> None:
        """The best of `pages` comes first. The one on screen stays, if it is still among them."""
        is_same = source is not None and self._source is not None and source.id == self._source.id
        self._source, self._pages = source, pages
        self.chooser.clear()
        self.chooser.addItems([f"Port {page}" if isinstance(page, int) else printable(page) for page in pages])
        if is_same and self._shown in pages:
            self.chooser.setCurrentIndex(pages.index(self._shown))
        else:
            self._show(pages[0] if pages else None)
        if self._large:
            self._large.preview.offer(source, pages)
            if not pages:
                self._tasks.cancel("large")

    def _show(self, page: str | int | None) -> None:
        self._shown = page
        self.address.clear()
        self.address.setEnabled(False)
        if self._source is None or page is None:
            self.live.clear()
        else:
            self.live.show_page(self._source, page)

    def _show_address(self, url: QUrl) -> None:
        self.address.setEnabled(True)
        self.address.setText(printable(url.path() + f"?{url.query()}" * url.hasQuery())[:2000])
        self.address.setCursorPosition(0)

    def _open(self) -> None:
        self._tasks.start(self._show_large(), key="large")

    async def _show_large(self) -> None:
        self._large = LargePreview(self, self._service)
        self._large.preview.offer(self._source, sorted(self._pages, key=lambda page: page != self._shown))
        try:
            await show_dialog(self._large)
        finally:
            self._large = None


class LargePreview(QDialog):
    def __init__(self, parent: QWidget, service: Service) -> None:
        super().__init__(parent)
        self.preview = Preview(service, self)
        self.setWindowTitle("Preview")
        self.setAccessibleName("Preview")
        self.setLayout(column(Panel(column(self.preview), "surface")))
        self.resize((parent.window().size() * 0.9).expandedTo(QSize(800, 600)))

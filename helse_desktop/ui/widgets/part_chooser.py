"""A footer that chooses one sheet of a workbook, or one page of a PDF."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QSpinBox, QTabBar

from helse_desktop.base.text import shorten
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import IconButton
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, Label
from helse_desktop.ui.widgets.layout import Panel, row
from helse_desktop.ui.widgets.plain import plain_caption


class PartChooser(Panel):
    chosen = Signal(int)  # from 0, and only for the person's choices

    def __init__(self) -> None:
        self.sheets = QTabBar(expanding=False, drawBase=False)
        self.sheets.setAccessibleName("Sheets")
        self.page = QSpinBox(minimum=1)
        self.page.setKeyboardTracking(False)
        self.page.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.page.setAccessibleName("Page")
        self._total, self.note = Label(role=Role.MUTED, scale=SMALL), ElidedLabel(role=Role.MUTED, scale=SMALL)
        previous = IconButton("chevron-left", "Previous page", self.page.stepDown)
        following = IconButton("chevron-right", "Next page", self.page.stepUp)
        self._pager = Panel(row(previous, self.page, self._total, following, spacing=6, margins=(6, 3)))
        super().__init__(row(self.sheets, self._pager, self.note, margins=(0, 0, 12, 0), grow=self.note), edge="top")
        self.sheets.currentChanged.connect(self.chosen)
        self.page.valueChanged.connect(lambda number: self.chosen.emit(number - 1))
        self.hide()

    def show_sheets(self, names: Sequence[str], current: int = 0) -> None:
        with QSignalBlocker(self.sheets):
            while self.sheets.count():
                self.sheets.removeTab(0)
            for name in names:
                self.sheets.addTab(plain_caption(shorten(name, 48)))
            self.sheets.setCurrentIndex(current)
        self._show(has_pages=False)

    def show_pages(self, total: int, current: int) -> None:
        with QSignalBlocker(self.page):
            self.page.setMaximum(max(1, total))
            self.page.setValue(current + 1)
        self._total.setText(f"of {total:,}")
        self._show(has_pages=True)

    def _show(self, *, has_pages: bool) -> None:
        self.sheets.setVisible(not has_pages)
        self._pager.setVisible(has_pages)
        self.note.setText("")
        self.show()

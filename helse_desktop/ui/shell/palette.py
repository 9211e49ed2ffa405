"""The command palette: type a few letters of anything, and press Enter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QIcon, QKeyEvent
from PySide6.QtWidgets import QApplication, QDialog, QHeaderView, QLineEdit, QTreeWidget, QTreeWidgetItem, QWidget

from helse_desktop.base.text import printable
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.fonts import ui_font
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.dialogs import show_dialog
from helse_desktop.ui.widgets.labels import IconLabel, Label
from helse_desktop.ui.widgets.layout import Panel, column, divider, row

_MAX_ROWS, _SHOWN_ROWS = 80, 11
_NOTHING_HEIGHT = 40
_FRAME_HEIGHT = 15  # the border, the divider and the list's margins
_LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


@dataclass(frozen=True)
class PaletteEntry:
    label: str
    act: Callable[[], object]
    icon: QIcon = field(default_factory=QIcon)
    hint: str = ""


def best_matches(query: str, entries: Sequence[PaletteEntry]) -> list[PaletteEntry]:
    """Labels that start with the query, then those with all its words, then those with its letters in order."""
    query = query.casefold().strip()
    words = query.split()

    def rank(label: str) -> int:
        if label.startswith(query):
            return 0
        if all(word in label for word in words):
            return 1
        letters = iter(label)
        return 2 if all(letter in letters for word in words for letter in word) else 3

    ranked = [(rank(entry.label.casefold()), position) for position, entry in enumerate(entries)]
    return [entries[position] for score, position in sorted(ranked) if score < 3]


class Palette(QDialog):
    def __init__(self, window: QWidget, prompt: str, entries: Sequence[PaletteEntry]) -> None:
        super().__init__(window, Qt.WindowType.Popup)
        self.setAccessibleName(prompt)
        self._entries = entries
        self._matches: list[PaletteEntry] = []
        self.chosen: PaletteEntry | None = None
        self.query = QLineEdit(placeholderText=prompt)
        self.query.setAccessibleName(prompt)
        self.query.setProperty("bare", True)
        self.query.setFont(ui_font(1.1))
        self.rows = QTreeWidget(columnCount=2)
        self.rows.setProperty("roomy", True)
        self.rows.setHeaderHidden(True)
        self.rows.setRootIsDecorated(False)
        self.rows.setAccessibleName("Matches")
        self.rows.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.rows.header().setStretchLastSection(False)
        self.rows.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.rows.setColumnWidth(1, 190 if any(entry.hint for entry in entries) else 0)
        self.rows.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self._nothing = Label("Nothing matches.", Role.MUTED)
        self._nothing.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._search = row(IconLabel("search"), self.query, spacing=2, margins=(14, 8))
        body = column(self._search, divider(), column(self.rows, self._nothing, margins=6), spacing=0)
        self.setLayout(column(Panel(body, "popup")))
        self.setFixedWidth(580)
        self.ensurePolished()
        self.move(window.mapToGlobal(QPoint((window.width() - self.width()) // 2, 76)))
        self.query.textChanged.connect(self._filter)
        self.query.returnPressed.connect(self._choose)
        self.query.installEventFilter(self)
        self.rows.itemClicked.connect(self._choose)
        self.query.setFocus()
        self._filter()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and event.key() in _LIST_KEYS:
            return QApplication.sendEvent(self.rows, event)
        return False

    def _filter(self) -> None:
        self._matches = best_matches(self.query.text(), self._entries)[:_MAX_ROWS]
        self.rows.clear()
        for entry in self._matches:
            item = QTreeWidgetItem(self.rows, [printable(entry.label), printable(entry.hint)])
            item.setIcon(0, icon("dot", Role.BORDER_STRONG) if entry.icon.isNull() else entry.icon)
            item.setForeground(1, color(Role.MUTED))
            item.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.rows.setCurrentIndex(self.rows.model().index(0, 0))
        self.rows.setVisible(bool(self._matches))
        self._nothing.setVisible(not self._matches)
        rows_height = min(len(self._matches), _SHOWN_ROWS) * self.rows.sizeHintForRow(0) or _NOTHING_HEIGHT
        self.setFixedHeight(self._search.sizeHint().height() + rows_height + _FRAME_HEIGHT)

    def _choose(self) -> None:
        if self._matches:
            self.chosen = self._matches[self.rows.currentIndex().row()]
            self.accept()


async def offer(window: QWidget, prompt: str, entries: Sequence[PaletteEntry]) -> None:
    palette = Palette(window, prompt, entries)
    if await show_dialog(palette) and palette.chosen is not None:
        palette.chosen.act()

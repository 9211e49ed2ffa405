"""The tabs in the middle of the window: documents, and pages such as a review."""

from __future__ import annotations

from typing import NamedTuple

from PySide6.QtCore import QEvent, QObject, QPoint, QSize, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QTabBar, QWidget

from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import IconButton
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row
from helse_desktop.ui.widgets.plain import plain_caption, plain_tooltip

_MAX_TITLE_WIDTH = 220
_NARROWEST_TAB = 140


class Mark(NamedTuple):
    """What a tab's run is doing. It stands in for the tab's icon."""

    icon: str
    role: Role
    words: str


class _Caption(NamedTuple):
    title: str
    icon: str
    tooltip: str
    unsaved: bool


class _Bar(QTabBar):
    """Its tabs get narrower before it scrolls, but stay readable."""

    def minimumTabSizeHint(self, index: int) -> QSize:
        size = self.tabSizeHint(index)
        return QSize(min(size.width(), _NARROWEST_TAB), size.height())


class Tabs(Panel):
    current_changed = Signal()
    close_requested = Signal(QWidget)
    removed = Signal(QWidget)
    new_requested = Signal()
    list_requested = Signal()
    rename_requested = Signal(QWidget)
    menu_requested = Signal(QWidget, QPoint)

    def __init__(self) -> None:
        super().__init__(kind="surface")
        self.pages: list[QWidget] = []
        self._captions: dict[QWidget, _Caption] = {}
        self._marks: dict[QWidget, Mark | None] = {}
        self.bar = _Bar(movable=True, expanding=False)
        self.bar.setAccessibleName("Open tabs")
        self.bar.setProperty("documents", True)
        self.bar.setElideMode(Qt.TextElideMode.ElideRight)
        self.bar.setSelectionBehaviorOnRemove(QTabBar.SelectionBehavior.SelectPreviousTab)
        self.bar.installEventFilter(self)
        self._stack = QStackedWidget()
        new = IconButton("plus", "New script", self.new_requested.emit)
        listing = IconButton("chevron-down", "List the tabs", self.list_requested.emit)
        self.corner = row(self.bar, new, listing, STRETCH, spacing=2, margins=(0, 0, 6, 0))
        strip = Panel(self.corner, "window", edge="bottom")
        self.setLayout(column(strip, self._stack, spacing=0, grow=self._stack))
        self.bar.currentChanged.connect(self._show_current)
        self.bar.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.bar.customContextMenuRequested.connect(self._ask_for_menu)
        self.bar.tabBarDoubleClicked.connect(self._ask_to_rename)
        self.bar.tabMoved.connect(self._moved)

    @property
    def current(self) -> QWidget | None:
        return self._stack.currentWidget()

    @property
    def documents(self) -> list[Document]:
        return [page for page in self.pages if isinstance(page, Document)]

    def open(self, page: QWidget, title: str, icon_name: str) -> None:
        if page not in self.pages:
            self.pages.append(page)
            self._stack.addWidget(page)
            close = IconButton("close", "Close tab", lambda: self.close_requested.emit(page))
            close.setProperty("closes", True)
            close.setFixedSize(24, 20)
            close.setIconSize(QSize(14, 14))
            close.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            self.bar.setTabButton(self.bar.addTab(""), QTabBar.ButtonPosition.RightSide, close)
        self.label(page, title, icon_name)
        self.select(page)

    def label(self, page: QWidget, title: str, icon_name: str, *, tooltip: str = "", unsaved: bool = False) -> None:
        self._captions[page] = _Caption(title, icon_name, tooltip, unsaved)
        self._draw(page)

    def mark(self, page: QWidget, mark: Mark | None) -> None:
        if page in self._captions and mark != self._marks.get(page):
            self._marks[page] = mark
            self._draw(page)

    def title_of(self, page: QWidget) -> str:
        return self._captions[page].title

    def state_of(self, page: QWidget) -> str:
        mark = self._marks.get(page)
        return mark.words if mark else "Unsaved" * self._captions[page].unsaved

    def select(self, page: QWidget) -> None:
        self.bar.setCurrentIndex(self.pages.index(page))
        page.setFocus()

    def step(self, direction: int) -> None:
        self.select(self.pages[(self.bar.currentIndex() + direction) % len(self.pages)])

    def remove(self, page: QWidget) -> None:
        """The page stays a hidden child, for its owner to open again or delete."""
        index = self.pages.index(page)
        del self.pages[index], self._captions[page]
        self._marks.pop(page, None)
        self._stack.removeWidget(page)
        self.bar.removeTab(index)
        self._show_current()
        self.removed.emit(page)
        if self.current is not None:
            self.current.setFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        released = event.type() == QEvent.Type.MouseButtonRelease
        if released and isinstance(event, QMouseEvent) and event.button() == Qt.MouseButton.MiddleButton:
            index = self.bar.tabAt(event.position().toPoint())
            if index >= 0:
                self.close_requested.emit(self.pages[index])
        return False

    def _ask_to_rename(self, index: int) -> None:
        if index >= 0:
            self.rename_requested.emit(self.pages[index])

    def _ask_for_menu(self, point: QPoint) -> None:
        if (index := self.bar.tabAt(point)) >= 0:
            self.menu_requested.emit(self.pages[index], self.bar.mapToGlobal(point))

    def _draw(self, page: QWidget) -> None:
        index, caption, mark = self.pages.index(page), self._captions[page], self._marks.get(page)
        short = self.fontMetrics().elidedText(caption.title, Qt.TextElideMode.ElideRight, _MAX_TITLE_WIDTH)
        self.bar.setTabText(index, plain_caption(short) + (" •" if caption.unsaved else ""))
        self.bar.setTabIcon(index, icon(mark.icon, mark.role) if mark else icon(caption.icon))
        self.bar.setTabToolTip(index, plain_tooltip(mark.words if mark else caption.tooltip))
        self.bar.setAccessibleTabName(index, f"{caption.title}, {mark.words}" if mark else caption.title)

    def _moved(self, source: int, target: int) -> None:
        self.pages.insert(target, self.pages.pop(source))

    def _show_current(self) -> None:
        # A stack is as large as its largest page, so a wide one out of sight would push the window off a small screen.
        for page in self.pages:
            page.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        if 0 <= self.bar.currentIndex() < len(self.pages):
            self._stack.setCurrentWidget(self.pages[self.bar.currentIndex()])
        # Qt would pass that upwards only later, and meanwhile widen the window for the panes that now come back.
        holder: QWidget | None = self._stack
        while holder is not None:
            if (layout := holder.layout()) is not None:
                layout.activate()
            holder = holder.parentWidget()
        self.current_changed.emit()
        if self.current is not None:
            self.current.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)

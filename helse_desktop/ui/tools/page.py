"""What the Settings pages of tools share: a heading, a notice, and cards that are read whenever the page is shown."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFormLayout, QLayout, QLineEdit, QWidget

from helse_desktop.base.errors import InputError
from helse_desktop.model.option_kinds import Number
from helse_desktop.service.core import Service
from helse_desktop.service.exports.tools import Setup
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, Heading, IconLabel, Label
from helse_desktop.ui.widgets.layout import STRETCH, Panel, clear_layout, column, row, scrolling
from helse_desktop.ui.widgets.notices import Banner, EmptyState
from helse_desktop.ui.widgets.tasks import Tasks


class CardsPage(QWidget):
    changed = Signal()

    def __init__(self, service: Service, title: str, about: str, empty: EmptyState, add_label: str) -> None:
        super().__init__()
        self.service = service
        self.notice = Banner(rounded=True, closable=True)
        self.add_button = Button(add_label, self.action(self.add), kind="primary", icon="plus")
        self._tasks = Tasks(self, self.notice.show_error)
        self._cards = column(spacing=6)
        self._list, self._empty = scrolling(Panel(column(self._cards, STRETCH)), title), empty
        self._list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        heading = column(Heading(title), Label(about, Role.MUTED, wrap=True), spacing=2)
        body = column(self._list, empty)
        top = row(heading, self.add_button, spacing=16, grow=heading)
        self.setLayout(column(top, self.notice, body, spacing=12, margins=20, grow=body))
        empty.hide()

    async def add(self) -> None:
        raise NotImplementedError

    def cards(self, setup: Setup) -> list[QWidget]:
        raise NotImplementedError

    def action(self, work: Callable[..., Awaitable[object]], *arguments: object) -> Callable[[], object]:
        """A button's handler that does `work`, and then shows what has come of it."""

        async def act() -> None:
            self.notice.hide()
            await work(*arguments)
            await self._load()
            self.changed.emit()

        return lambda: self._tasks.start(act(), key="action")

    def showEvent(self, event: QShowEvent) -> None:
        self._tasks.start(self._load(), key="load")

    async def _load(self) -> None:
        cards = self.cards(await self.service.tools.setup.read())
        clear_layout(self._cards)
        for each in cards:
            self._cards.addWidget(each)
        self._list.setVisible(bool(cards))
        self._empty.setVisible(not cards)


def card(icon_name: str, title: str, badge: QWidget | None, lines: Iterable[str], buttons: Sequence[QWidget]) -> Panel:
    words = column(row(ElidedLabel(title, bold=True), *([badge] if badge else []), STRETCH), spacing=2)
    for line in lines:
        words.addWidget(ElidedLabel(line, Role.MUTED, mode=Qt.TextElideMode.ElideMiddle, scale=SMALL))
    parts = IconLabel(icon_name), words, row(*buttons, spacing=2)
    return Panel(row(*parts, spacing=12, margins=(12, 8), grow=words), "card")


def form(*rows: tuple[str, QWidget | QLayout]) -> QFormLayout:
    layout = QFormLayout(horizontalSpacing=12, verticalSpacing=8)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for label, field in rows:
        caption = Label(label)
        caption.setMinimumHeight(28)
        layout.addRow(caption, field)
    return layout


def number_in(field: QLineEdit, kind: Number) -> float:
    try:
        return kind.parse(field.text())
    except ValueError as error:
        field.setFocus()
        raise InputError(f"{field.accessibleName()} cannot be used.", str(error)) from error


SECONDS = Number("seconds", 0.001, 3600, {"s": 1, "min": 60}, whole=False)

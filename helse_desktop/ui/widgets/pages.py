"""What pages share: a banner, reading afresh when shown, their headings, and lists of cards."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLayout, QWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, Heading, IconLabel, Label
from helse_desktop.ui.widgets.layout import STRETCH, Item, Panel, column, refill, row, scrolling
from helse_desktop.ui.widgets.notices import Banner, EmptyState
from helse_desktop.ui.widgets.tasks import Tasks

if TYPE_CHECKING:
    from helse_desktop.service.core import Service


class LivePage(Panel):
    """Loads whenever it is shown, since a run or the command line may have changed what it lists."""

    changed = Signal()

    def __init__(self, service: Service, kind: Literal["clear", "surface"] = "clear") -> None:
        """A page of Settings is clear, and one among the editor's tabs is a surface."""
        super().__init__(kind=kind)
        self._service = service
        self._project: Path | None = None
        self.banner = Banner(rounded=kind == "clear", closable=True)
        self._tasks = Tasks(self, self._show_error)

    def set_project(self, project: Path | None) -> None:
        self._project = project
        self.refresh()

    def refresh(self) -> None:
        if self.isVisible():
            self._tasks.start(self._load(), key="load")

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    async def _load(self) -> None:
        raise NotImplementedError

    def _show_error(self, error: HelseError) -> None:
        self.banner.show_error(error)

    def _arrange(self, *items: Item, grow: QWidget | QLayout) -> None:
        """With the margins and gaps of a page of Settings."""
        self.setLayout(column(*items, spacing=12, margins=20, grow=grow))

    def _action(self, work: Callable[..., Awaitable[object]], *arguments: object) -> Callable[[], object]:
        """A button's handler that does `work`, and then shows what has come of it."""

        async def act() -> None:
            self.banner.hide()
            await work(*arguments)
            await self._load()
            self.changed.emit()

        return lambda: self._tasks.start(act(), key="action")


class CardList(Panel):
    """Cards that scroll, or `empty` when there are none. Neither shows until they have been read."""

    def __init__(self, name: str, empty: EmptyState, *, spacing: int = 6) -> None:
        self._cards = column(spacing=spacing)
        self._list, self._empty = scrolling(Panel(column(self._cards, STRETCH)), name), empty
        self._list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        super().__init__(column(self._list, empty))
        self._list.hide()
        empty.hide()

    def show_cards(self, cards: Sequence[QWidget]) -> None:
        refill(self._cards, cards)
        self._list.setVisible(bool(cards))
        self._empty.setVisible(not cards)


def card(
    icon_name: str,
    title: str,
    badges: Iterable[QWidget],
    lines: Iterable[str],
    buttons: Iterable[QWidget],
    elide: Qt.TextElideMode = Qt.TextElideMode.ElideMiddle,
) -> Panel:
    details = (ElidedLabel(line, Role.MUTED, mode=elide, scale=SMALL) for line in lines)
    words = column(row(ElidedLabel(title, bold=True), *badges, STRETCH), *details, spacing=2)
    parts = IconLabel(icon_name), words, row(*buttons, spacing=2)
    return Panel(row(*parts, spacing=12, margins=(12, 8), grow=words), "card")


def page_heading(title: str, about: str, *buttons: QWidget, gap: int = 2, spacing: int = 8) -> QLayout:
    """The top of a page of Settings. `gap` is under the title, and `spacing` is before each button."""
    words = column(Heading(title), Label(about, Role.MUTED, wrap=True), spacing=gap)
    return row(words, *buttons, spacing=spacing, grow=words)


def title_bar(title: str, *items: Item, grow: QWidget) -> Panel:
    """The top of a page among the editor's tabs."""
    return Panel(row(Heading(title), 2, *items, margins=(16, 10, 12, 10), grow=grow), edge="bottom")

"""Rows, columns and the backgrounds that they stand on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal, TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLayout,
    QScrollArea,
    QSplitter,
    QStackedWidget,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

STRETCH = None
Item = QWidget | QLayout | int | None  # a number is a gap in pixels
Margins = int | tuple[int, int] | tuple[int, int, int, int]  # all; (sides, ends); or left, top, right, bottom
_Box = TypeVar("_Box", bound=QBoxLayout)


class Panel(QFrame):
    def __init__(
        self,
        layout: QLayout | None = None,
        kind: Literal["clear", "window", "surface", "card", "popup"] = "clear",
        *,
        edge: Literal["", "top", "bottom", "left", "right"] = "",
    ) -> None:
        super().__init__()
        self.setProperty("panel", kind)
        self.setProperty("edge", edge)
        if layout is not None:
            self.setLayout(layout)


def row(*items: Item, spacing: int = 8, margins: Margins = 0, grow: QWidget | QLayout | None = None) -> QHBoxLayout:
    """`grow` is the item that takes the spare room."""
    return _fill(QHBoxLayout(), items, spacing, margins, grow)


def column(*items: Item, spacing: int = 8, margins: Margins = 0, grow: QWidget | QLayout | None = None) -> QVBoxLayout:
    return _fill(QVBoxLayout(), items, spacing, margins, grow)


def stack(*pages: QWidget) -> QStackedWidget:
    """One page is shown at a time, to begin with the first."""
    stacked = QStackedWidget()
    for page in pages:
        stacked.addWidget(page)
    return stacked


def splitter(sizes: dict[QWidget, int], *, grow: QWidget | None = None, vertical: bool = False) -> QSplitter:
    """`sizes` has each pane, with the room that it starts with."""
    direction = Qt.Orientation.Vertical if vertical else Qt.Orientation.Horizontal
    panes = QSplitter(direction, childrenCollapsible=False, handleWidth=1)
    for position, pane in enumerate(sizes):
        panes.addWidget(pane)
        panes.setStretchFactor(position, int(pane is grow))
    panes.setSizes(list(sizes.values()))
    return panes


def divider(*, vertical: bool = False) -> QFrame:
    line = QFrame()
    line.setProperty("panel", "divider")
    if vertical:
        line.setFixedSize(1, 18)
    else:
        line.setFixedHeight(1)
    return line


def divided(widgets: Iterable[QWidget]) -> list[QWidget]:
    return [part for widget in widgets for part in (divider(), widget)][1:]


def toolbar(layout: QLayout) -> Panel:
    bar = Panel(layout, edge="bottom")
    bar.setFixedHeight(38)
    return bar


def tab_widget(name: str, pages: Mapping[str, QWidget]) -> QTabWidget:
    tabs = QTabWidget()
    tabs.tabBar().setAccessibleName(name)
    for title, page in pages.items():
        tabs.addTab(page, title)
    return tabs


def scrolling(content: QWidget, name: str) -> QScrollArea:
    area = QScrollArea()
    area.setAccessibleName(name)
    area.setWidgetResizable(True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(content)
    content.setAutoFillBackground(False)
    return area


def refill(layout: QLayout, widgets: Iterable[QWidget]) -> None:
    clear_layout(layout)
    for widget in widgets:
        layout.addWidget(widget)


def clear_layout(layout: QLayout) -> None:
    while (item := layout.takeAt(0)) is not None:
        if (widget := item.widget()) is not None:
            widget.hide()
            widget.deleteLater()
        elif (inner := item.layout()) is not None:
            clear_layout(inner)
            inner.deleteLater()


def _fill(box: _Box, items: tuple[Item, ...], spacing: int, margins: Margins, grow: Item) -> _Box:
    sides = (margins,) if isinstance(margins, int) else margins
    box.setContentsMargins(*(sides * (4 // len(sides))))
    box.setSpacing(spacing)
    for item in items:
        if item is None:
            box.addStretch(1)
        elif isinstance(item, int):
            box.addSpacing(item)
        elif isinstance(item, QLayout):
            box.addLayout(item, int(item is grow))
        else:
            box.addWidget(item, int(item is grow))
    return box

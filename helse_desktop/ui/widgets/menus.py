"""Context menus."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu, QWidget

from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.widgets.plain import plain_caption


class Item(NamedTuple):
    label: str
    act: Callable[[], object]
    icon: str = ""
    enabled: bool = True


def pop_up(owner: QWidget, name: str, items: Iterable[Item | None], where: QPoint) -> None:
    """None is a separator. The menu deletes itself when it closes."""
    menu = QMenu(owner)
    menu.setAccessibleName(name)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for item in items:
        if item is None:
            menu.addSeparator()
            continue
        action = menu.addAction(plain_caption(item.label))
        if item.icon:
            action.setIcon(icon(item.icon))
        action.setEnabled(item.enabled)
        action.triggered.connect(lambda _, act=item.act: act())
    menu.popup(where)

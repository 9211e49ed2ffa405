"""Makes Tab follow the layout. Left alone, Qt puts a control that is made late at the end, wherever it stands."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cmp_to_key

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QWidget


def move_focus(root: QWidget, *, forwards: bool) -> bool:
    """Returns whether any control in `root` could take the keyboard."""
    focused = root.focusWidget()
    widgets = list(_shown(root, focused))[:: 1 if forwards else -1]
    here = widgets.index(focused) if focused in widgets else -1
    if (target := next(filter(_is_stop, widgets[here + 1 :] + widgets[: here + 1]), None)) is not None:
        root.setAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange)
        target.setFocus(Qt.FocusReason.TabFocusReason if forwards else Qt.FocusReason.BacktabFocusReason)
    return target is not None


def _is_stop(widget: QWidget) -> bool:
    if not widget.isVisible() or not widget.isEnabled() or widget.focusProxy() is not None:
        return False
    if isinstance(widget, QAbstractButton) and (group := widget.group()) and (chosen := group.checkedButton()):
        return widget is chosen or not chosen.isVisible()  # The arrow keys reach the other choices.
    return bool(widget.focusPolicy() & Qt.FocusPolicy.TabFocus)


def _shown(widget: QWidget, focused: QWidget | None) -> Iterator[QWidget]:
    """With `focused` even if it is hidden, which is when Qt asks where the keyboard should go."""
    yield widget
    children = [
        child
        for child in widget.children()
        if isinstance(child, QWidget)
        and not child.isWindow()
        and (child.isVisible() or (focused is not None and child.isAncestorOf(focused)))
    ]
    for child in sorted(children, key=cmp_to_key(_reading_order)):
        yield from _shown(child, focused)


def _reading_order(first: QWidget, second: QWidget) -> int:
    one, other = first.geometry(), second.geometry()
    share_a_row = one.top() <= other.bottom() and other.top() <= one.bottom()
    return one.left() - other.left() if share_a_row else one.top() - other.top()

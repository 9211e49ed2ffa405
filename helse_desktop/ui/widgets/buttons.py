"""Buttons, and a row of them of which one is chosen."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Literal

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QIcon, QPaintEvent
from PySide6.QtWidgets import (
    QButtonGroup,
    QFrame,
    QHBoxLayout,
    QPushButton,
    QSizePolicy,
    QStyle,
    QStyleOptionButton,
    QStylePainter,
    QToolButton,
)

from helse_desktop.base.text import printable
from helse_desktop.ui.theme.fonts import ui_font
from helse_desktop.ui.theme.icons import icon as themed_icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.labels import SMALL
from helse_desktop.ui.widgets.plain import plain_caption, restyle, set_tooltip

Kind = Literal["default", "primary", "danger", "ghost", "link", "segment"]
_ICON_ROLES = {"primary": Role.ON_ACCENT, "danger": Role.ON_ACCENT, "link": Role.ACCENT}
_ELIDED_WIDTH = 100
_MNEMONIC = Qt.TextFlag.TextShowMnemonic


class Button(QPushButton):
    def __init__(
        self,
        text: str,
        on_click: Callable[[], object] | None = None,
        *,
        kind: Kind = "default",
        icon: str = "",
        small: bool = False,
        tooltip: str = "",
    ) -> None:
        super().__init__()
        self.setProperty("kind", kind)
        self.setProperty("small", small)
        if small:
            self.setFont(ui_font(SMALL))
        self.setAutoDefault(False)
        # A click leaves the keyboard where it was, and the focus ring appears only for those who use Tab.
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setIconSize(QSize(14, 14))
        self._caption = text
        self.set_icon(icon)
        set_tooltip(self, tooltip)
        if on_click is not None:
            self.clicked.connect(lambda: on_click())

    def setText(self, text: str) -> None:
        self._caption = text
        # Qt puts an icon hard against its text, and a style sheet cannot part them.
        gap = " " if text and not self.icon().isNull() else ""
        super().setText(gap + plain_caption(text))
        self.setAccessibleName(printable(text))

    def text(self) -> str:
        return self._caption

    def set_kind(self, kind: Kind) -> None:
        restyle(self, kind=kind)

    def set_icon(self, name: str, role: Role | None = None) -> None:
        role = role or _ICON_ROLES.get(self.property("kind"), Role.MUTED)
        self.setIcon(themed_icon(name, role) if name else QIcon())
        self.setText(self._caption)


class ElidedButton(Button):
    """A quiet button whose words give way when space is short, and never take more than `max_width`."""

    def __init__(self, icon: str, max_width: int, on_click: Callable[[], object] | None = None) -> None:
        super().__init__("", on_click, kind="ghost", icon=icon)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.setMaximumWidth(max_width)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint().boundedTo(QSize(_ELIDED_WIDTH, self.maximumHeight()))

    def paintEvent(self, event: QPaintEvent) -> None:
        option, metrics = QStyleOptionButton(), self.fontMetrics()
        self.initStyleOption(option)
        if (lacking := self.sizeHint().width() - self.width()) > 0:
            room = metrics.size(_MNEMONIC, option.text).width() - lacking
            option.text = metrics.elidedText(option.text, Qt.TextElideMode.ElideRight, room, _MNEMONIC)
        painter = QStylePainter(self)
        with painter:
            painter.drawControl(QStyle.ControlElement.CE_PushButton, option)


class IconButton(QToolButton):
    """`label` is both its tooltip and its accessible name."""

    def __init__(
        self, icon: str, label: str, on_click: Callable[[], object] | None = None, *, checkable: bool = False
    ) -> None:
        super().__init__()
        self.setIcon(themed_icon(icon))
        self.setIconSize(QSize(16, 16))
        self.setCheckable(checkable)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName(printable(label))
        set_tooltip(self, label)
        if on_click is not None:
            self.clicked.connect(lambda: on_click())


class Segmented(QFrame):
    """One choice of a few. `chosen` is emitted for the person's choices, not for `set_value`."""

    chosen = Signal(str)

    def __init__(self, name: str, options: Iterable[tuple[str, str]] = ()) -> None:
        super().__init__()
        self.setProperty("segmented", True)
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.buttons: dict[str, Button] = {}
        self._group = QButtonGroup(self)
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(2, 2, 2, 2)
        self._row.setSpacing(2)
        for value, label in options:
            self.add(value, label)
        self.set_value(next(iter(self.buttons), ""))

    def add(self, value: str, label: str, icon: str = "") -> Button:
        button = Button(label, lambda: self.chosen.emit(value), kind="segment", icon=icon)
        button.setCheckable(True)
        self._group.addButton(button)
        self._row.addWidget(button)
        self.buttons[value] = button
        return button

    def value(self) -> str:
        return next((value for value, button in self.buttons.items() if button.isChecked()), "")

    def set_value(self, value: str) -> None:
        self._group.setExclusive(False)  # An exclusive group refuses to have nothing chosen.
        for candidate, button in self.buttons.items():
            button.setChecked(candidate == value)
        self._group.setExclusive(True)

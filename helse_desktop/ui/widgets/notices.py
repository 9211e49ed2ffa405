"""A banner that says what happened, and the screen of a panel that has nothing to show. Both offer a next step."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button, IconButton, Kind
from helse_desktop.ui.widgets.labels import IconLabel, Label
from helse_desktop.ui.widgets.layout import STRETCH, Panel, clear_layout, column, row
from helse_desktop.ui.widgets.plain import restyle
from helse_desktop.ui.widgets.wording import for_window

_LEAST_FOR_WORDS = 300  # pixels, with the icon and the margins


class Banner(QFrame):
    """Hidden until it has a message. Each message starts without buttons."""

    def __init__(self, *, rounded: bool = False, closable: bool = False) -> None:
        super().__init__()
        self.setProperty("banner", "rounded" if rounded else "square")
        self._icon = IconLabel("info")
        self.title = Label(wrap=True, selectable=True)
        self.detail = Label(role=Role.MUTED, wrap=True, selectable=True)
        self._buttons, self._buttons_width = row(spacing=6), 0
        words = column(self.title, self.detail, spacing=2)
        said = row(self._icon, words, spacing=10, grow=words)
        if rounded:  # These hold a paragraph, which its icon heads.
            said.setAlignment(self._icon, Qt.AlignmentFlag.AlignTop)
        self._parts = row(said, self._buttons, spacing=8, grow=said)
        self._parts.setAlignment(said, Qt.AlignmentFlag.AlignVCenter)
        self._parts.setAlignment(self._buttons, Qt.AlignmentFlag.AlignRight)
        line = row(self._parts, spacing=10, margins=(12, 8), grow=self._parts)
        if closable:
            line.addWidget(IconButton("close", "Dismiss", self.hide))
        self.setLayout(line)
        self.hide()

    def show_message(self, tone: Tone, title: str, detail: str = "", *, icon: str = "") -> None:
        restyle(self, tone=tone.value)
        self._icon.set_icon(icon or tone.icon_name, tone.role)
        self.title.setText(title)
        self.detail.show_text(detail)
        self.setAccessibleName(self.text())
        clear_layout(self._buttons)
        self._buttons_width = 0
        self._arrange()
        self.show()

    def show_error(self, error: HelseError) -> None:
        self.show_message(Tone.DANGER, for_window(error.problem), for_window(error.fix))

    def add_button(
        self, text: str, on_click: Callable[[], object], *, kind: Kind = "default", icon: str = ""
    ) -> Button:
        button = Button(text, on_click, kind=kind, icon=icon)
        self._buttons.addWidget(button)
        self._buttons_width += button.sizeHint().width()
        self._arrange()
        return button

    def text(self) -> str:
        return f"{self.title.text()} {self.detail.text()}".strip()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _arrange(self) -> None:
        """The buttons go below the words, if they would leave those only a narrow column."""
        is_narrow = self._buttons_width > 0 and self.width() - self._buttons_width < _LEAST_FOR_WORDS
        self._parts.setDirection(QBoxLayout.Direction.TopToBottom if is_narrow else QBoxLayout.Direction.LeftToRight)


class EmptyState(QWidget):
    def __init__(self, icon: str, title: str, detail: str = "") -> None:
        super().__init__()
        self._icon = IconLabel(icon, Role.FAINT, 28)
        self.title = Label(bold=True, wrap=True)
        self.detail = Label(role=Role.MUTED, wrap=True)
        for label in (self.title, self.detail):
            label.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self._buttons = row()
        icon_row, button_row = row(STRETCH, self._icon, STRETCH), row(STRETCH, self._buttons, STRETCH)
        self._body = Panel(column(STRETCH, icon_row, 4, self.title, self.detail, 6, button_row, STRETCH, spacing=4))
        self.setLayout(row(self._body, margins=(16, 8)))
        self.show_message(icon, title, detail)

    def show_message(self, icon: str, title: str, detail: str = "", *, role: Role = Role.FAINT) -> None:
        """Say something else, and drop the buttons."""
        self._icon.set_icon(icon, role)
        self.title.setText(title)
        self.detail.setText(for_window(detail))
        clear_layout(self._buttons)

    def add_button(
        self, text: str, on_click: Callable[[], object], *, kind: Kind = "default", icon: str = ""
    ) -> Button:
        button = Button(text, on_click, kind=kind, icon=icon)
        self._buttons.addWidget(button)
        return button

    def resizeEvent(self, event: QResizeEvent) -> None:
        side = max(0, (self.width() - 460) // 2)  # Long lines are hard to read when centred.
        self._body.setContentsMargins(side, 0, side, 0)

    def minimumSizeHint(self) -> QSize:
        """Without those margins, which would keep it, and so the window, as wide as it has ever been."""
        return super().minimumSizeHint().shrunkBy(self._body.contentsMargins())

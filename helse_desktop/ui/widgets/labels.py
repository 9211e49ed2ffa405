"""Labels that never interpret their text."""

from __future__ import annotations

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QFont, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from helse_desktop.base.text import printable
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.fonts import mono_font, ui_font
from helse_desktop.ui.theme.icons import paint_icon
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.plain import restyle, set_tooltip

SMALL = 0.92


class Label(QLabel):
    def __init__(
        self,
        text: str = "",
        role: Role = Role.TEXT,
        *,
        wrap: bool = False,
        bold: bool = False,
        mono: bool = False,
        scale: float = 1,
        selectable: bool = False,
    ) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(wrap)
        if wrap:
            # Otherwise one long word, such as a path, would set the width of the whole panel.
            self.setMinimumWidth(1)
        weight = QFont.Weight.DemiBold if bold else QFont.Weight.Normal
        self.setFont(mono_font(scale * SMALL) if mono else ui_font(scale, weight))
        if selectable:
            self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setProperty("role", role.key)
        self.setText(text)

    def setText(self, text: str) -> None:
        super().setText(printable(text, keep_newlines=True))

    def show_text(self, text: str) -> None:
        """Without any, it takes no room."""
        self.setText(text)
        self.setVisible(bool(text))

    def set_role(self, role: Role) -> None:
        restyle(self, role=role.key)


class ElidedLabel(Label):
    """One line that gives way when space is short. Its tooltip has the whole text."""

    def __init__(
        self,
        text: str = "",
        role: Role = Role.TEXT,
        *,
        mode: Qt.TextElideMode = Qt.TextElideMode.ElideRight,
        bold: bool = False,
        mono: bool = False,
        scale: float = 1,
    ) -> None:
        super().__init__(text, role, bold=bold, mono=mono, scale=scale)
        self._mode = mode

    def setText(self, text: str) -> None:
        super().setText(printable(text))
        set_tooltip(self, text)

    def sizeHint(self) -> QSize:
        return super().sizeHint() + QSize(2, 0)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        with QPainter(self) as painter:
            painter.setPen(color(Role[self.property("role").upper()] if self.isEnabled() else Role.FAINT))
            painter.drawText(
                area, self.alignment(), self.fontMetrics().elidedText(self.text(), self._mode, area.width())
            )


class Heading(Label):
    """The title of a panel or a page."""

    def __init__(self, text: str = "", *, scale: float = 1.08) -> None:
        super().__init__(text, bold=True, scale=scale)


class SectionLabel(Label):
    """The small capitals above a group of rows."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text, Role.MUTED)
        font = ui_font(0.82, QFont.Weight.DemiBold)
        font.setCapitalization(QFont.Capitalization.AllUppercase)
        font.setLetterSpacing(QFont.SpacingType.AbsoluteSpacing, 0.5)
        self.setFont(font)


class Badge(Label):
    def __init__(self, text: str = "", tone: Tone = Tone.NEUTRAL) -> None:
        super().__init__(text, tone.role)
        self.setFont(ui_font(0.85, QFont.Weight.DemiBold))
        self.setProperty("badge", True)
        self.setProperty("tone", tone.value)
        self.setFixedHeight(18)
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)

    def set_tone(self, tone: Tone) -> None:
        restyle(self, tone=tone.value, role=tone.role.key)


class IconLabel(QWidget):
    def __init__(self, name: str, role: Role = Role.MUTED, size: int = 16) -> None:
        super().__init__()
        self.setFixedSize(size, size)
        self.set_icon(name, role)

    def set_icon(self, name: str, role: Role = Role.MUTED) -> None:
        self._name, self._role = name, role
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_icon(painter, self.rect(), self._name, self._role)

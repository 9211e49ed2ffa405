"""The theme in force. It follows the system unless the person chose one, and can change at any time."""

from __future__ import annotations

from enum import StrEnum
from functools import cache
from string import Template

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

from helse_desktop.base.bundled import bundled
from helse_desktop.ui.theme.fonts import ui_font
from helse_desktop.ui.theme.roles import ANSI_COLORS, Role

_Part = QPalette.ColorRole
_PALETTE = {
    _Part.Window: Role.WINDOW,
    _Part.WindowText: Role.TEXT,
    _Part.Base: Role.SURFACE,
    _Part.AlternateBase: Role.CURRENT_LINE,
    _Part.Text: Role.TEXT,
    _Part.PlaceholderText: Role.FAINT,
    _Part.Button: Role.RAISED,
    _Part.ButtonText: Role.TEXT,
    _Part.Highlight: Role.SELECTION,
    _Part.HighlightedText: Role.TEXT,
    _Part.ToolTipBase: Role.RAISED,
    _Part.ToolTipText: Role.TEXT,
    _Part.Link: Role.ACCENT,
    _Part.Accent: Role.ACCENT_FILL,
    _Part.Light: Role.HOVER,
    _Part.Mid: Role.BORDER_STRONG,
    _Part.Dark: Role.BORDER_STRONG,
}


class Appearance(StrEnum):
    SYSTEM = "system"
    LIGHT = "light"
    DARK = "dark"


class Theme(QObject):
    """Whatever keeps a colour (a text format, an item's brush) makes it again on `changed`."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.appearance = Appearance.SYSTEM
        self.is_dark = False
        self._app: QApplication | None = None
        self._is_styled = False

    def install(self, app: QApplication, *, styled: bool = True) -> None:
        """Under a style sheet, Qt restyles a whole subtree each time that it gets a parent.

        So the first window is put together without one, and `style_widgets` is called before it shows.
        """
        if self._app is app:
            return
        self._app, self._is_styled = app, styled
        app.setStyle("Fusion")
        app.setFont(ui_font())
        app.styleHints().colorSchemeChanged.connect(self._follow)
        self.is_dark = self._wants_dark()
        self._apply(app)

    def style_widgets(self) -> None:
        if self._app is not None and not self._is_styled:
            self._is_styled = True
            self._app.setStyleSheet(self._style_sheet())

    def set_appearance(self, appearance: Appearance) -> None:
        self.appearance = appearance
        # This brings the title bar and the system's own dialogs along, where the platform allows it.
        schemes = {Appearance.LIGHT: Qt.ColorScheme.Light, Appearance.DARK: Qt.ColorScheme.Dark}
        QGuiApplication.styleHints().setColorScheme(schemes.get(appearance, Qt.ColorScheme.Unknown))
        self._follow()

    def _wants_dark(self) -> bool:
        if self.appearance is Appearance.SYSTEM:
            return QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        return self.appearance is Appearance.DARK

    def _follow(self) -> None:
        if self._app is not None and self._wants_dark() != self.is_dark:
            self.is_dark = not self.is_dark
            self._apply(self._app)

    def _apply(self, app: QApplication) -> None:
        palette = QPalette()
        for part, role in _PALETTE.items():
            palette.setColor(part, color(role))
        for part in (_Part.WindowText, _Part.Text, _Part.ButtonText):
            palette.setColor(QPalette.ColorGroup.Disabled, part, color(Role.FAINT))
        app.setPalette(palette)
        if self._is_styled:
            app.setStyleSheet("")  # Going from one sheet straight to another takes Qt five times as long.
            app.setStyleSheet(self._style_sheet())
        self.changed.emit()

    def _style_sheet(self) -> str:
        folder = bundled("resources/theme")
        values = {role.key: role.value[self.is_dark] for role in Role}
        sheet = Template((folder / "window.qss").read_text(encoding="utf-8"))
        return sheet.substitute(values, folder=folder.as_posix())


@cache
def theme() -> Theme:
    return Theme()


def color(role: Role) -> QColor:
    return QColor(role.value[theme().is_dark])


def ansi_color(index: int) -> QColor:
    """One of a terminal's 256 colours."""
    if index < 16:
        return QColor(ANSI_COLORS[index][theme().is_dark])
    if index >= 232:
        grey = 8 + (index - 232) * 10
        return QColor(grey, grey, grey)
    cube = index - 16
    red, green, blue = (55 + step * 40 if step else 0 for step in (cube // 36, cube // 6 % 6, cube % 6))
    return QColor(red, green, blue)

"""A line of the transcript as pieces of formatted text."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from PySide6.QtGui import QColor, QFont, QTextCharFormat

from helse_desktop.base.terminal.styles import PLAIN, Color, Style
from helse_desktop.ui.console.locations import find_location
from helse_desktop.ui.console.transcript import Line, TextSource
from helse_desktop.ui.theme.current import ansi_color, color, theme
from helse_desktop.ui.theme.fonts import ui_font
from helse_desktop.ui.theme.roles import Role

_ROLES = {TextSource.SETUP: Role.MUTED, TextSource.NOTICE: Role.MUTED, TextSource.WARNING: Role.WARNING}


def pieces(line: Line) -> Iterator[tuple[str, QTextCharFormat]]:
    is_dark = theme().is_dark
    location = find_location(line.text) if line.source in (TextSource.STDOUT, TextSource.STDERR) else None
    if line.styles is None and location is None:
        yield line.text, _format(line.source, PLAIN, False, is_dark)
        return
    link = range(location.start, location.end) if location else range(0)
    styles = line.styles or [PLAIN] * len(line.text)
    start = 0
    for (style, is_link), run in groupby((style, at in link) for at, style in enumerate(styles)):
        end = start + sum(1 for _ in run)
        yield line.text[start:end], _format(line.source, style, is_link, is_dark)
        start = end


@lru_cache(maxsize=2048)
def _format(source: TextSource, style: Style, is_link: bool, is_dark: bool) -> QTextCharFormat:
    text_format = QTextCharFormat()
    if source.is_helse:
        text_format.setFont(ui_font(0.95))  # No terminal code changes the typeface.
    role = Role.ACCENT if is_link or style.typed else Role.MUTED if style.dim else _ROLES.get(source, Role.TEXT)
    foreground = color(role) if style.foreground is None or is_link else to_color(style.foreground)
    background = None if style.background is None else to_color(style.background)
    if style.inverse:
        foreground, background = background or color(Role.SURFACE), foreground
    if background is not None:
        text_format.setBackground(background)
    text_format.setForeground(legible(foreground, background or color(Role.SURFACE)))
    if style.bold:
        text_format.setFontWeight(QFont.Weight.Bold)
    text_format.setFontItalic(style.italic)
    text_format.setFontUnderline(style.underline or is_link)
    return text_format


def to_color(chosen: Color) -> QColor:
    return ansi_color(chosen) if isinstance(chosen, int) else QColor(*chosen)


def legible(foreground: QColor, background: QColor) -> QColor:
    """A program chooses its colours without knowing the theme, and may choose them to hide something."""
    if abs(brightness(foreground) - brightness(background)) >= 60:
        return foreground
    lightness = 0.2 if brightness(background) > 128 else 0.8
    return QColor.fromHslF(foreground.hslHueF(), foreground.hslSaturationF(), lightness)


def brightness(shade: QColor) -> float:
    return 0.299 * shade.red() + 0.587 * shade.green() + 0.114 * shade.blue()

"""The window's two typefaces, chosen from those that are installed."""

from __future__ import annotations

import sys
from functools import cache

from PySide6.QtGui import QFont, QFontDatabase

_SANS = ("Inter", "Adwaita Sans", "Noto Sans", "Ubuntu", "Cantarell")
_MONO = (
    "JetBrains Mono",
    "Cascadia Mono",
    "SF Mono",
    "Menlo",
    "Consolas",
    "Adwaita Mono",
    "Source Code Pro",
    "Noto Sans Mono",
    "DejaVu Sans Mono",
    "Liberation Mono",
)
# macOS counts 72 points to the inch and the others 96. Both sizes come to about 13 pixels.
_POINTS = 13.0 if sys.platform == "darwin" else 9.75


def ui_font(scale: float = 1, weight: QFont.Weight = QFont.Weight.Normal) -> QFont:
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.GeneralFont)
    # A desktop that has chosen a typeface keeps it. These names mean that nobody chose.
    if font.family() in ("Sans Serif", "DejaVu Sans") and (family := _first_installed(_SANS)):
        font.setFamily(family)
    font.setPointSizeF(_POINTS * scale)
    font.setWeight(weight)
    return font


def mono_font(scale: float = 1) -> QFont:
    family = _first_installed(_MONO)
    font = QFont(family) if family else QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setStyleHint(QFont.StyleHint.Monospace)
    font.setPointSizeF(_POINTS * scale)
    # Code that is read for approval shows each character as itself, never joined into a ligature.
    for feature in ("calt", "liga"):
        font.setFeature(QFont.Tag(feature), 0)
    return font


@cache
def _first_installed(families: tuple[str, ...]) -> str:
    installed = set(QFontDatabase.families())
    return next((family for family in families if family in installed), "")

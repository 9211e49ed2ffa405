"""Keeping text plain in the places where Qt would read markup or a mnemonic into it."""

from __future__ import annotations

import html

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from helse_desktop.base.text import printable

_MAX_TOOLTIP_LENGTH = 2000


def plain_tooltip(untrusted_text: str) -> str:
    """A tooltip has no plain-text mode, so give it markup that says exactly this text."""
    if not untrusted_text:
        return ""
    text = printable(untrusted_text[:_MAX_TOOLTIP_LENGTH], keep_newlines=True)
    wrapping = "pre-wrap" if max(map(len, text.split("\n"))) > 70 else "pre"
    return f'<p style="white-space: {wrapping}">{html.escape(text)}</p>'


def set_tooltip(target: QWidget | QAction, untrusted_text: str) -> None:
    target.setToolTip(plain_tooltip(untrusted_text))


def plain_caption(untrusted_text: str) -> str:
    """For a button, a tab or a menu item, where `&` marks a shortcut and a tab starts a column."""
    return printable(untrusted_text).replace("&", "&&").replace("\t", " ")


def restyle(widget: QWidget, **properties: object) -> None:
    """Set properties that the style sheet selects on. Qt does not look at them again by itself."""
    changed = {name: value for name, value in properties.items() if widget.property(name) != value}
    for name, value in changed.items():
        widget.setProperty(name, value)
    if changed and widget.testAttribute(Qt.WidgetAttribute.WA_WState_Polished):
        widget.style().unpolish(widget)
        widget.style().polish(widget)
        widget.update()

"""Asking for the name of a run or a tab."""

from __future__ import annotations

from PySide6.QtWidgets import QWidget

from helse_desktop.model.titles import checked_title
from helse_desktop.ui.widgets.dialogs import ask_text


async def ask_for_title(parent: QWidget, noun: str, current: str) -> str | None:
    """None when the person cancels, or leaves the name as it is."""
    detail = "Leave it empty to let Helse choose a name."
    typed = await ask_text(parent, f"Rename this {noun}", detail, text=current, action="Rename")
    return None if typed is None or typed == current else checked_title(typed)

"""Dialogs that are awaited. A nested Qt event loop inside a coroutine would wedge every other task."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDialog, QFileDialog, QLayout, QLineEdit, QToolButton, QWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import printable
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button, Kind
from helse_desktop.ui.widgets.labels import Label
from helse_desktop.ui.widgets.layout import STRETCH, column, row
from helse_desktop.ui.widgets.wording import for_window

_ARROWS = {"backButton": "chevron-left", "forwardButton": "chevron-right", "toParentButton": "arrow-up"}


class Dialog(QDialog):
    """A title, some words, a `body` to fill and a row of buttons."""

    def __init__(self, parent: QWidget | None, title: str, detail: str = "", *, width: int = 460) -> None:
        super().__init__(parent)
        self.setWindowTitle("Helse")
        self.setAccessibleName(printable(title))
        self.setMinimumWidth(width)
        self.choice: str | None = None
        self.body = column(spacing=10)
        self.buttons = row(STRETCH)
        self.title = Label(title, bold=True, wrap=True, scale=1.15)
        self.detail = Label(detail, Role.MUTED, wrap=True, selectable=True)
        self.setLayout(
            column(self.title, self.detail, self.body, 6, self.buttons, spacing=10, margins=20, grow=self.body)
        )
        self.detail.setVisible(bool(detail))

    def sizeHint(self) -> QSize:
        """Qt would wrap the words at a width of its own choice, and keep the height that they need there."""
        hint = super().sizeHint().expandedTo(QSize(self.minimumWidth(), 0))
        return QSize(hint.width(), self.heightForWidth(hint.width())) if self.hasHeightForWidth() else hint

    def add(self, item: QWidget | QLayout, stretch: int = 0) -> None:
        if isinstance(item, QLayout):
            self.body.addLayout(item, stretch)
        else:
            self.body.addWidget(item, stretch)

    def add_button(self, text: str, choice: str | None = None, *, kind: Kind = "default") -> Button:
        """A button that closes the dialog with `choice`. One without a choice cancels. Enter presses the primary."""
        button = Button(text, lambda: self.choose(choice), kind=kind)
        self.buttons.addWidget(button)
        button.setDefault(kind == "primary")
        return button

    def choose(self, choice: str | None) -> None:
        self.choice = choice
        if choice is None:
            self.reject()
        else:
            self.accept()


async def show_dialog(dialog: QDialog) -> bool:
    """Open `dialog`, and tell whether it was accepted. Its fields can be read until the caller's next `await`."""
    finished: asyncio.Future[int] = asyncio.get_running_loop().create_future()

    def finish(code: int) -> None:
        if not finished.done():
            finished.set_result(code)

    dialog.finished.connect(finish)
    dialog.open()
    try:
        return await finished == QDialog.DialogCode.Accepted
    finally:
        dialog.hide()
        dialog.deleteLater()


async def choose(parent: QWidget | None, title: str, detail: str, choices: Mapping[str, str]) -> str | None:
    """Ask for one of `choices` (value to label), of which the last is the usual one. None means cancelled."""
    dialog = Dialog(parent, title, detail)
    dialog.add_button("Cancel")
    for position, (value, label) in enumerate(choices.items(), 1):
        dialog.add_button(label, value, kind="primary" if position == len(choices) else "default")
    await show_dialog(dialog)
    return dialog.choice


async def confirm(parent: QWidget | None, title: str, detail: str, action: str, *, danger: bool = False) -> bool:
    dialog = Dialog(parent, title, detail)
    dialog.add_button("Cancel")
    dialog.add_button(action, "yes", kind="danger" if danger else "primary")
    return await show_dialog(dialog)


async def ask_text(
    parent: QWidget | None, title: str, detail: str = "", *, text: str = "", action: str = "OK", secret: bool = False
) -> str | None:
    dialog = Dialog(parent, title, detail)
    field = QLineEdit(text)
    field.setAccessibleName(printable(title))
    if secret:
        field.setEchoMode(QLineEdit.EchoMode.Password)
    dialog.add(field)
    dialog.add_button("Cancel")
    dialog.add_button(action, "yes", kind="primary")
    field.setFocus()
    field.selectAll()
    return field.text() if await show_dialog(dialog) else None


async def show_error(parent: QWidget | None, error: HelseError) -> None:
    dialog = Dialog(parent, for_window(error.problem), for_window(error.fix))
    dialog.add_button("Close", "close", kind="primary")
    await show_dialog(dialog)


class _FileDialog(QFileDialog):
    def showEvent(self, event: QShowEvent) -> None:
        """Where the desktop has no dialog to offer, Qt shows its own, whose arrows are black in both themes."""
        super().showEvent(event)
        for name, arrow in _ARROWS.items():
            if button := self.findChild(QToolButton, name):
                button.setIcon(icon(arrow))


async def pick_file(parent: QWidget | None, title: str, folder: Path | None = None) -> Path | None:
    dialog = _FileDialog(parent, title, str(folder or ""))
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    return await _picked(dialog)


async def pick_files(parent: QWidget | None, title: str, folder: Path | None = None) -> list[Path]:
    dialog = _FileDialog(parent, title, str(folder or ""))
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    return [Path(name) for name in dialog.selectedFiles()] if await show_dialog(dialog) else []


async def pick_folder(parent: QWidget | None, title: str, folder: Path | None = None) -> Path | None:
    dialog = _FileDialog(parent, title, str(folder or ""))
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    return await _picked(dialog)


async def pick_save_path(parent: QWidget | None, title: str, suggestion: Path) -> Path | None:
    dialog = _FileDialog(parent, title, str(suggestion.parent))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.selectFile(suggestion.name)
    return await _picked(dialog)


async def _picked(dialog: QFileDialog) -> Path | None:
    return Path(dialog.selectedFiles()[0]) if await show_dialog(dialog) else None

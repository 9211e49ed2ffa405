"""Text fields, and a dialog that does its own work, so that a failure leaves it open with all that was typed."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QLineEdit, QWidget

from helse_desktop.service.exports.secrets import MAX_VALUE_BYTES
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.dialogs import Dialog
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.tasks import Tasks


class WorkingDialog(Dialog):
    def __init__(self, parent: QWidget | None, title: str, detail: str = "", *, width: int = 460) -> None:
        super().__init__(parent, title, detail, width=width)
        self.problem = Banner(rounded=True)
        self._tasks = Tasks(self, self.problem.show_error)
        self.finished.connect(lambda: self._tasks.cancel())
        if layout := self.layout():
            # The height follows the rows that come and go.
            layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
            self.title.setMinimumWidth(width - 40)

    def add_action(self, text: str, work: Callable[[], Awaitable[bool]]) -> None:
        """Ends the dialog with Cancel and a button for `work`, which returns whether it is done."""

        async def attempt() -> None:
            self.problem.hide()
            button.setEnabled(False)
            try:
                done = await work()
            finally:
                button.setEnabled(True)
            if done:
                self.accept()

        self.add(self.problem)
        self.add_button("Cancel")
        button = Button(text, lambda: self._tasks.start(attempt()), kind="primary")
        self.buttons.addWidget(button)
        button.setDefault(True)


def text_field(name: str, placeholder: str = "", *, hidden: bool = False) -> QLineEdit:
    field = QLineEdit()
    field.setAccessibleName(name)
    field.setPlaceholderText(placeholder)
    # Qt cuts longer text without a word. At this length it is refused instead.
    field.setMaxLength(2 * MAX_VALUE_BYTES)
    if hidden:
        field.setEchoMode(QLineEdit.EchoMode.Password)
        field.setInputMethodHints(Qt.InputMethodHint.ImhSensitiveData | Qt.InputMethodHint.ImhHiddenText)
    return field

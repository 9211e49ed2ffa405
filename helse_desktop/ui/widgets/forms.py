"""Text fields, and a dialog that does its own work, so that a failure leaves it open with all that was typed."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QLayout, QLineEdit, QWidget

from helse_desktop.service.exports.secrets import MAX_VALUE_BYTES
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.dialogs import Dialog, show_dialog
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

    async def ask(
        self, text: str, work: Callable[[], Awaitable[bool]], *items: QWidget | QLayout, focus: QWidget
    ) -> bool:
        """Show `items` above the button for `work`, and tell whether that was done."""
        for item in items:
            self.add(item)
        self.add_action(text, work)
        focus.setFocus()
        return await show_dialog(self)


def text_field(name: str, placeholder: str = "", *, text: str = "", hidden: bool = False) -> QLineEdit:
    field = QLineEdit()
    field.setAccessibleName(name)
    field.setPlaceholderText(placeholder)
    # Qt cuts longer text without a word. At this length it is refused instead.
    field.setMaxLength(2 * MAX_VALUE_BYTES)
    field.setText(text)
    if hidden:
        field.setEchoMode(QLineEdit.EchoMode.Password)
        field.setInputMethodHints(Qt.InputMethodHint.ImhSensitiveData | Qt.InputMethodHint.ImhHiddenText)
    return field


def choice_box(name: str, choices: Iterable[tuple[str, object]], chosen: object = None) -> QComboBox:
    """Each choice is a caption and its value. It starts on `chosen`, or else on the first."""
    box = QComboBox()
    box.setAccessibleName(name)
    for caption, value in choices:
        box.addItem(caption, value)
    box.setCurrentIndex(max(0, box.findData(chosen)))
    return box

"""A project's Dockerfile, shown before it is built."""

from __future__ import annotations

from PySide6.QtWidgets import QWidget

from helse_desktop.base.text import printable
from helse_desktop.service.exports.images import copied_files
from helse_desktop.service.exports.runs import ImageNeed
from helse_desktop.ui.editor.code_edit import CodeEdit
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.theme.syntax import find_lexer
from helse_desktop.ui.widgets.dialogs import Dialog, show_dialog
from helse_desktop.ui.widgets.labels import Label
from helse_desktop.ui.widgets.layout import Panel, column
from helse_desktop.ui.widgets.notices import Banner


class DockerfileView(CodeEdit):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Dockerfile")
        self.setReadOnly(True)
        self.setTabChangesFocus(True)
        self.highlighter.set_lexer(find_lexer("Dockerfile"))

    def show_text(self, untrusted_text: str) -> None:
        if (text := printable(untrusted_text, keep_newlines=True).removesuffix("\n")) != self.code():
            self.set_code(text)


class DockerfileConsent(QWidget):
    """What is being agreed to. It has no buttons, so it fits wherever the question is asked."""

    def __init__(self) -> None:
        super().__init__()
        self._warning = Banner(rounded=True)
        self._warning.show_message(
            Tone.WARNING,
            "A build runs these steps with the network on.",
            "Helse asks again when this file, or a file that it copies, changes.",
        )
        self.view = DockerfileView()
        # A step must not be able to hide to the right of the window.
        self.view.setLineWrapMode(CodeEdit.LineWrapMode.WidgetWidth)
        self._files = Label(role=Role.MUTED, wrap=True, selectable=True)
        card = Panel(column(self.view, margins=4), "card")
        self.setLayout(column(self._warning, card, self._files, spacing=10, grow=card))

    def show_need(self, need: ImageNeed) -> None:
        self.view.show_text(need.dockerfile)
        self._files.setText(f"{copied_files(need)} Keys and .env files never go into a build.")


async def ask_consent(parent: QWidget, need: ImageNeed) -> bool:
    """The caller records a yes with `service.images.trust(need)`."""
    dialog = Dialog(parent, "Build this project's image?", str(need.path), width=700)
    consent = DockerfileConsent()
    consent.view.setMinimumHeight(260)
    consent.show_need(need)
    dialog.add(consent, 1)
    dialog.add_button("Cancel").setFocus()
    dialog.add_button("Approve and build", "yes", kind="primary").setDefault(False)
    return await show_dialog(dialog)

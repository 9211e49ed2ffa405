"""A project's Dockerfile, shown before it is built."""

from __future__ import annotations

from PySide6.QtWidgets import QWidget

from helse_desktop.base.text import printable
from helse_desktop.service.exports.images import copied_files, skipped_settings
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


async def ask_consent(parent: QWidget, need: ImageNeed) -> bool:
    """The caller records a yes with `service.images.trust(need)`."""
    dialog = Dialog(parent, "Build this project's image?", str(need.path), width=700)
    warning, view = Banner(rounded=True), DockerfileView()
    # A step must not be able to hide to the right of the window.
    view.setLineWrapMode(CodeEdit.LineWrapMode.WidgetWidth)
    view.setMinimumHeight(260)
    view.show_text(need.dockerfile)
    files = f"{copied_files(need)} Keys and .env files never go into a build."
    dialog.add(warning)
    dialog.add(Panel(column(view, margins=4), "card"), 1)
    dialog.add(Label(files, Role.MUTED, wrap=True, selectable=True))
    if skipped := skipped_settings(need):
        dialog.add(Label(skipped, wrap=True, selectable=True))
    again = "Helse asks again when this file, or a file that it copies, changes."
    warning.show_message(Tone.WARNING, "A build runs these steps with the network on.", again)
    dialog.add_button("Cancel").setFocus()
    dialog.add_button("Approve and build", "yes", kind="primary").setDefault(False)
    return await show_dialog(dialog)

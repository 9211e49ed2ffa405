"""A file that is better looked at than edited, when it is no output: a project's, or a run's version of one."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QDialog, QWidget

from helse_desktop.base.text import printable
from helse_desktop.service.core import Service
from helse_desktop.service.exports.reviews import FileChange
from helse_desktop.ui.outputs.viewer import Viewer
from helse_desktop.ui.widgets.buttons import IconButton
from helse_desktop.ui.widgets.dialogs import show_dialog
from helse_desktop.ui.widgets.layout import Panel, column


async def show_runs_version(parent: QWidget, service: Service, change: FileChange, project: str | None) -> None:
    dialog, viewer = QDialog(parent), Viewer(service)
    viewer.folder = Path(project) if project else viewer.folder
    viewer.tools.addWidget(IconButton("close", "Close", dialog.reject))
    dialog.setWindowTitle("The run's version")
    dialog.setAccessibleName(f"The run's version of {printable(change.path)}")
    dialog.setLayout(column(Panel(column(viewer), "surface")))
    dialog.resize((parent.window().size() * 0.9).expandedTo(QSize(800, 600)))
    viewer.show_output(service.outputs.of_change(change))
    await show_dialog(dialog)

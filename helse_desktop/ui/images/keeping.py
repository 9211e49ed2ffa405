"""The offer, when a run has ended, to put its packages into the project's sandbox.Dockerfile."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtWidgets import QWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.model.results import RunResult
from helse_desktop.service.core import Service
from helse_desktop.ui.images.consent import DockerfileView
from helse_desktop.ui.widgets.dialogs import Dialog, show_dialog, show_error
from helse_desktop.ui.widgets.layout import Panel, column


async def keep_packages(parent: QWidget, service: Service, result: RunResult) -> tuple[Path, int] | None:
    """Returns the file and its last line, once it names the packages."""
    assert result.project
    try:
        addition = await service.images.addition(Path(result.project), result.policy.packages, result.language)
        if addition.lines:
            title = f"Add to {addition.path.name}?" if addition.before else f"Create {addition.path.name}?"
            dialog = Dialog(
                parent, title, "The next run asks to build the image, which then includes these packages.", width=700
            )
            view = DockerfileView()
            view.setLineWrapMode(DockerfileView.LineWrapMode.WidgetWidth)
            view.setFixedHeight(140)
            view.show_text("\n".join(addition.lines))
            dialog.add(Panel(column(view, margins=4), "card"))
            dialog.add_button("Cancel")
            dialog.add_button("Add" if addition.before else "Create", "yes", kind="primary").setFocus()
            if not await show_dialog(dialog):
                return None
            await service.images.add(addition)
    except HelseError as error:
        await show_error(parent, error)
        return None
    return addition.path, addition.text.rstrip().count("\n") + 1

"""The strip that follows a build or a pull."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtWidgets import QProgressBar

from helse_desktop.model.events import Progress
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import ElidedLabel, Label
from helse_desktop.ui.widgets.layout import Panel, column, row


class Activity(Panel):
    def __init__(self, on_cancel: Callable[[], object]) -> None:
        self._title = Label(bold=True)
        self._step = ElidedLabel(role=Role.MUTED)
        self.bar = QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Progress")
        words = column(row(self._title, self._step, spacing=10, grow=self._step), self.bar, spacing=6)
        cancel = Button("Cancel", on_cancel, icon="stop")
        super().__init__(row(words, cancel, spacing=16, margins=(16, 10), grow=words), "window", edge="bottom")
        self.hide()

    def begin(self, title: str) -> None:
        self._title.setText(title)
        self.show_progress(Progress(""))
        self.show()

    def show_progress(self, progress: Progress) -> None:
        self._step.setText(progress.label)
        self.bar.setRange(0, progress.total)
        self.bar.setValue(progress.done)

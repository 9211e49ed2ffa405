"""A place for a panel that is not on the first screen, so that the window opens without building it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from helse_desktop.ui.widgets.layout import column

_Content = TypeVar("_Content", bound=QWidget)


class Deferred(QWidget, Generic[_Content]):
    """Its content is made when it is first shown or asked for."""

    def __init__(self, make: Callable[[], _Content]) -> None:
        super().__init__()
        self._make = make
        self.made: _Content | None = None

    def get(self) -> _Content:
        if self.made is None:
            self.made = self._make()
            self.setLayout(layout := column(self.made))
            self.setFocusProxy(self.made)
            self.made.show()
            layout.activate()  # Qt has already laid out a widget that is being shown.
        return self.made

    def showEvent(self, event: QShowEvent) -> None:
        self.get()

"""Taking files that are dragged onto a widget."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QWidget


class _Catcher(QObject):
    def __init__(self, widget: QWidget, take: Callable[[list[Path], QPoint], object]) -> None:
        super().__init__(widget)
        self._take = take

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QDropEvent):  # Entering and moving are kinds of it.
            return False
        if not (paths := [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]):
            return False
        event.setDropAction(Qt.DropAction.CopyAction)  # After a move, the source would delete its file.
        event.accept()
        if event.type() == QEvent.Type.Drop:
            self._take(paths, event.position().toPoint())
        return True


def accept_files(widget: QWidget, take: Callable[[list[Path], QPoint], object]) -> None:
    widget.setAcceptDrops(True)
    widget.installEventFilter(_Catcher(widget, take))

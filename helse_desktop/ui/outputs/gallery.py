"""A run's outputs: a list with thumbnails, beside the one that is chosen."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QIcon, QImage, QKeyEvent, QKeySequence, QPainter, QPixmap
from PySide6.QtWidgets import QDialog, QListWidget, QListWidgetItem, QWidget

from helse_desktop.base.text import count, printable
from helse_desktop.model.artifact import Artifact
from helse_desktop.model.results import RunResult
from helse_desktop.service.core import Service
from helse_desktop.service.exports.outputs import Kind, kind_of, without_repeats
from helse_desktop.ui.outputs.previews import THUMBNAIL, thumbnail_of
from helse_desktop.ui.outputs.viewer import Viewer
from helse_desktop.ui.theme.current import color, theme
from helse_desktop.ui.theme.icons import paint_icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.dialogs import pick_folder, show_dialog
from helse_desktop.ui.widgets.labels import SMALL, Label
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.plain import plain_tooltip
from helse_desktop.ui.widgets.tasks import Tasks

_ICONS = {Kind.IMAGE: "image", Kind.TABLE: "table", Kind.MARKDOWN: "file-text", Kind.HTML: "file-code"}
_ICONS |= {Kind.WORKBOOK: "table", Kind.PDF: "file-text"}
_TILE = QSize(42, 30)


class _OutputList(QListWidget):
    copy_requested = Signal()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy_requested.emit()
        else:
            super().keyPressEvent(event)


class OutputsGallery(QWidget):
    count_changed = Signal(int)

    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service
        self._artifacts: Sequence[Artifact] = ()
        self._result: RunResult | None = None
        self._thumbnails: dict[int, QImage] = {}
        self.viewer = Viewer(service)
        self._tasks = Tasks(self, on_error=self.viewer.banner.show_error)
        self.viewer.tools.addWidget(IconButton("external", "Open large", self.open_large))

        self.list = _OutputList()
        self.list.setIconSize(_TILE)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.setAccessibleName("Outputs")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._total = Label(role=Role.MUTED, scale=SMALL)
        save_all = Button("Save all…", lambda: self._tasks.start(self._save_all(), key="save"), kind="link", small=True)
        footer = Panel(row(self._total, STRETCH, save_all, margins=(10, 3, 6, 3)), edge="top")
        side = Panel(column(self.list, footer, spacing=0), edge="right")
        side.setFixedWidth(200)
        self._content = Panel(row(side, self.viewer, spacing=0, grow=self.viewer))
        self._empty = EmptyState("chart", "No outputs", "Figures, tables and other files that a run makes appear here.")
        self.setLayout(column(self._content, self._empty, spacing=0))
        self.setFocusProxy(self.list)
        self._content.hide()

        self.list.currentRowChanged.connect(self._choose)
        self.list.itemActivated.connect(self.open_large)
        self.list.copy_requested.connect(self.viewer.copy)
        theme().changed.connect(self._draw_tiles)

    def show_run(self, result: RunResult | None) -> None:
        artifacts = result.artifacts if result else ()
        if artifacts == (self._result.artifacts if self._result else ()):
            return
        artifacts = without_repeats(artifacts)
        self._tasks.cancel("thumbnails")
        self._artifacts, self._thumbnails = (), {}
        self.list.clear()
        self.viewer.clear()
        self._artifacts, self._result = artifacts, result
        if result and result.project:
            self.viewer.folder = Path(result.project)
        for artifact in artifacts:
            item = QListWidgetItem(printable(artifact.name), self.list)
            item.setToolTip(plain_tooltip(artifact.name))
        self._draw_tiles()
        self._total.setText(count(len(artifacts), "output"))
        self._content.setVisible(bool(artifacts))
        self._empty.setVisible(not artifacts)
        self.count_changed.emit(len(artifacts))
        if artifacts:
            self.list.setCurrentRow(0)
            self._tasks.start(self._load_thumbnails(), key="thumbnails")

    def open_large(self) -> None:
        if self._result and self._artifacts:
            listed = replace(self._result, artifacts=tuple(self._artifacts))
            self._tasks.start(show_dialog(_LargeView(self, self._service, listed, self.list.currentRow())))

    def _choose(self, number: int) -> None:
        if self._result and 0 <= number < len(self._artifacts):
            self.viewer.show_output(self._artifacts[number], self._result)

    async def _load_thumbnails(self) -> None:
        for number, artifact in enumerate(self._artifacts):
            is_image = kind_of(artifact.media_type) is Kind.IMAGE
            if is_image and (image := await asyncio.to_thread(thumbnail_of, artifact)) is not None:
                self._thumbnails[number] = image
                self.list.item(number).setIcon(_tile(artifact, image))

    def _draw_tiles(self) -> None:
        for number, artifact in enumerate(self._artifacts):
            self.list.item(number).setIcon(_tile(artifact, self._thumbnails.get(number)))

    async def _save_all(self) -> None:
        artifacts = self._artifacts
        if folder := await pick_folder(self, "Save all outputs", self.viewer.folder):
            saved = await self._service.outputs.save_all(artifacts, folder)
            self.viewer.confirm(f"Saved {count(len(saved), 'output')} in {folder}")


class _LargeView(QDialog):
    def __init__(self, gallery: OutputsGallery, service: Service, result: RunResult, number: int) -> None:
        super().__init__(gallery)
        self._result, self._number = result, number
        self.viewer = Viewer(service)
        self.viewer.folder = gallery.viewer.folder
        if len(result.artifacts) > 1:
            self.viewer.tools.addWidget(IconButton("chevron-left", "Previous output", lambda: self._step(-1)))
            self.viewer.tools.addWidget(IconButton("chevron-right", "Next output", lambda: self._step(1)))
        self.viewer.tools.addWidget(IconButton("close", "Close", self.reject))
        self.setWindowTitle("Outputs")
        self.setAccessibleName("Outputs")
        self.setLayout(column(Panel(column(self.viewer), "surface")))
        self.resize((gallery.window().size() * 0.9).expandedTo(QSize(800, 600)))
        self._step(0)

    def _step(self, by: int) -> None:
        self._number = (self._number + by) % len(self._result.artifacts)
        self.viewer.show_output(self._result.artifacts[self._number], self._result)


def _tile(artifact: Artifact, thumbnail: QImage | None) -> QIcon:
    tile = QPixmap(THUMBNAIL)
    tile.fill(color(Role.HOVER))
    with QPainter(tile) as painter:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        wanted = QSize(44, 44) if thumbnail is None else thumbnail.size()
        area = QRect(0, 0, wanted.width(), wanted.height())
        area.moveCenter(tile.rect().center())
        if thumbnail is None:
            paint_icon(painter, area, _ICONS.get(kind_of(artifact.media_type), "file"), Role.MUTED)
        else:
            painter.fillRect(area, Qt.GlobalColor.white)
            painter.drawImage(area, thumbnail)
    icon = QIcon(tile)
    icon.addPixmap(tile, QIcon.Mode.Selected)  # Qt would tint it.
    return icon

"""A picture that fits its space until the person zooms, and can then be dragged."""

from __future__ import annotations

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPixmap, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QFrame, QGraphicsScene, QGraphicsView

_STEP = 1.25
_LEAST, _MOST = 0.02, 16
_MARGIN = 8


class ZoomView(QGraphicsView):
    zoomed = Signal(float)

    def __init__(self) -> None:
        super().__init__()
        self.zoom = 1.0
        self._fits = True
        self._pixmap = QPixmap()
        self._scene = QGraphicsScene(self)
        self._paper = self._scene.addRect(QRectF(), Qt.PenStyle.NoPen, Qt.GlobalColor.white)
        self._item = self._scene.addPixmap(self._pixmap)
        self.setScene(self._scene)
        self.setBackgroundBrush(QColor(128, 128, 128, 24))  # so that a white page has an edge in the light theme
        self.setAccessibleName("Picture")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setDragMode(QGraphicsView.DragMode.ScrollHandDrag)

    def show_image(self, image: QImage) -> None:
        """It stands on white in both themes, since a transparent plot has black labels."""
        self._pixmap = QPixmap.fromImage(image)
        self._paper.setRect(QRectF(image.rect()))
        self._scene.setSceneRect(QRectF(image.rect()))
        self.fit()

    def fit(self) -> None:
        room, size = self.maximumViewportSize(), self._pixmap.size()
        if not size.isEmpty():
            width, height = room.width() - 2 * _MARGIN, room.height() - 2 * _MARGIN
            self._set_zoom(min(1, width / size.width(), height / size.height()))
        self._fits = True

    def actual_size(self) -> None:
        self._set_zoom(1)

    def zoom_in(self) -> None:
        self._set_zoom(self.zoom * _STEP)

    def zoom_out(self) -> None:
        self._set_zoom(self.zoom / _STEP)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._fits:
            self.fit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.setTransformationAnchor(QGraphicsView.ViewportAnchor.AnchorUnderMouse)
            self._set_zoom(self.zoom * _STEP ** (event.angleDelta().y() / 120))
            self.setTransformationAnchor(QGraphicsView.ViewportAnchor.AnchorViewCenter)
        else:
            super().wheelEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        (self.actual_size if self._fits else self.fit)()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        actions = {"+": self.zoom_in, "=": self.zoom_in, "-": self.zoom_out, "0": self.fit, "1": self.actual_size}
        if action := actions.get(event.text()):
            action()
        else:
            super().keyPressEvent(event)

    def _set_zoom(self, zoom: float) -> None:
        self.zoom, self._fits = max(_LEAST, min(zoom, _MOST)), False
        # The view samples too few pixels when it shrinks, which breaks thin lines. Scaling ahead averages them all.
        shown, density = self._pixmap, self.zoom * self.devicePixelRatioF()
        if density < 1 and not shown.isNull():
            width = max(1, round(shown.width() * density))
            shown = shown.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
        self._item.setPixmap(shown)
        self._item.setScale(self._pixmap.width() / max(1, shown.width()))
        sharp, smooth = Qt.TransformationMode.FastTransformation, Qt.TransformationMode.SmoothTransformation
        self._item.setTransformationMode(sharp if self.zoom >= 4 else smooth)
        self.setTransform(self.transform().fromScale(self.zoom, self.zoom))
        self.zoomed.emit(self.zoom)

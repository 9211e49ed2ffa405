"""The icons in `resources/icons/`, tinted by role when they are painted, so they follow the theme and the screen."""

from __future__ import annotations

from functools import cache, lru_cache

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QIcon, QIconEngine, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from helse_desktop.base.bundled import bundled
from helse_desktop.model.events import Status
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.roles import Role, status_tone

_STATUS_ICONS = {
    Status.RUNNING: "play",
    Status.FAILED: "failed",
    Status.TIMED_OUT: "clock",
    Status.OUT_OF_MEMORY: "memory",
    Status.STOPPED: "stop",
    Status.REFUSED: "blocked",
    Status.INTERRUPTED: "bolt",
}


@cache
def icon(name: str, role: Role = Role.MUTED) -> QIcon:
    _drawing(name)  # A wrong name fails here, not in a paint event.
    return QIcon(_TintedIcon(name, role))


def status_icon_name(status: Status) -> str:
    return _STATUS_ICONS.get(status, status_tone(status).icon_name)


def status_icon(status: Status) -> QIcon:
    return icon(status_icon_name(status), status_tone(status).role)


def app_icon() -> QIcon:
    return QIcon(str(bundled("resources/icons/app.svg")))


def paint_icon(painter: QPainter, rect: QRect, name: str, role: Role) -> None:
    side = min(rect.width(), rect.height())
    ratio = painter.device().devicePixelRatioF()
    corner = (rect.x() + (rect.width() - side) // 2, rect.y() + (rect.height() - side) // 2)
    painter.drawPixmap(*corner, _render(name, color(role).name(), side, ratio))


@cache
def _drawing(name: str) -> bytes:
    return bundled(f"resources/icons/{name}.svg").read_bytes()


@lru_cache(maxsize=512)
def _render(name: str, tint: str, side: int, ratio: float) -> QPixmap:
    pixels = max(1, round(side * ratio))
    pixmap = QPixmap(pixels, pixels)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        drawing = _drawing(name).replace(b"currentColor", tint.encode())
        QSvgRenderer(drawing).render(painter, QRectF(0, 0, pixels, pixels))
    pixmap.setDevicePixelRatio(ratio)
    return pixmap


class _TintedIcon(QIconEngine):
    def __init__(self, name: str, role: Role) -> None:
        super().__init__()
        self._name = name
        self._role = role

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        paint_icon(painter, rect, self._name, self._role_in(mode))

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        return self.scaledPixmap(size, mode, state, 1)

    def scaledPixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State, scale: float) -> QPixmap:
        return _render(self._name, color(self._role_in(mode)).name(), min(size.width(), size.height()), scale)

    def clone(self) -> QIconEngine:
        return _TintedIcon(self._name, self._role)

    def _role_in(self, mode: QIcon.Mode) -> Role:
        return Role.FAINT if mode == QIcon.Mode.Disabled else self._role

"""The application's icon, in the formats of macOS and Windows."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from helse_desktop.base.bundled import bundled

_SIDES = {".ico": 256, ".icns": 1024}  # the largest that each format holds


def draw(path: Path) -> Path:
    side = _SIDES[path.suffix]
    image = QImage(side, side, QImage.Format.Format_ARGB32)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        QSvgRenderer(str(bundled("resources/icons/app.svg"))).render(painter)
    if not image.save(str(path)):
        raise SystemExit(f"Qt could not write {path}.")
    return path

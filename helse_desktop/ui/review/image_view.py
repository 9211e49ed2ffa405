"""An image before and after. The bytes come from a run, so their size is checked before they are decoded."""

from __future__ import annotations

from dataclasses import dataclass

from PySide6.QtCore import QBuffer, QByteArray, QRect, QSize, Qt
from PySide6.QtGui import QImage, QImageReader, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from helse_desktop.base.text import format_size
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, Label, SectionLabel
from helse_desktop.ui.widgets.layout import Panel, column, row

MAX_PIXELS = 50_000_000
DAMAGED = "This file is damaged, or is not an image that can be shown."
_SHOWN = QSize(1600, 1600)
# Qt would also read SVG and other rich formats from a file that is merely called .png.
_FORMATS = {b"\x89PNG": b"png", b"\xff\xd8\xff": b"jpeg", b"GIF8": b"gif", b"BM": b"bmp", b"RIFF": b"webp"}
_TILE = 10


@dataclass(frozen=True)
class Picture:
    image: QImage | None
    caption: str
    problem: str = ""


def decode_picture(untrusted_data: bytes, largest: QSize = _SHOWN) -> Picture:
    """Blocking, and safe to call in a thread."""
    caption = format_size(len(untrusted_data))
    damaged = Picture(None, caption, DAMAGED)
    if not (image_format := next((f for start, f in _FORMATS.items() if untrusted_data.startswith(start)), None)):
        return damaged
    buffer = QBuffer()
    buffer.setData(QByteArray(untrusted_data))
    reader = QImageReader(buffer, image_format)
    reader.setAutoTransform(True)
    if (size := reader.size()).isEmpty():
        return damaged
    caption = f"{size.width():,} \N{MULTIPLICATION SIGN} {size.height():,}, {caption}"
    if size.width() * size.height() > MAX_PIXELS:
        return Picture(None, caption, f"Too large to show: the limit is {MAX_PIXELS // 10**6} million pixels.")
    if size.boundedTo(largest) != size:
        reader.setScaledSize(size.scaled(largest, Qt.AspectRatioMode.KeepAspectRatio).expandedTo(QSize(1, 1)))
    return damaged if (image := reader.read()).isNull() else Picture(image, caption)


class _Canvas(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image: QImage | None = None

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image is None:
            return
        size = self.image.size()
        is_small = max(size.width(), size.height()) <= 64
        wanted = size * 4 if is_small else size  # An icon is enlarged, with its pixels kept sharp.
        if wanted.boundedTo(self.size()) != wanted:
            wanted = size.scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
        area = QRect(0, 0, max(1, wanted.width()), max(1, wanted.height()))
        area.moveCenter(self.rect().center())
        with QPainter(self) as painter:
            if self.image.hasAlphaChannel():
                squares = QImage(2 * _TILE, 2 * _TILE, QImage.Format.Format_RGB32)
                squares.fill(color(Role.SURFACE))
                with QPainter(squares) as tile:
                    for corner in (0, _TILE):
                        tile.fillRect(corner, corner, _TILE, _TILE, color(Role.HOVER))
                painter.fillRect(area, squares)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, not is_small)
            painter.drawImage(area, self.image)
            painter.setPen(color(Role.BORDER_STRONG))
            painter.drawRect(area.adjusted(0, 0, -1, -1))


class _Side(Panel):
    def __init__(self) -> None:
        self.title, self.caption = SectionLabel(), ElidedLabel(role=Role.MUTED, scale=SMALL)
        self.canvas, self.problem = _Canvas(), Label(role=Role.MUTED, wrap=True)
        self.problem.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.canvas.setLayout(column(self.problem))
        heading = row(self.title, self.caption, grow=self.caption)
        super().__init__(column(heading, self.canvas, margins=12, grow=self.canvas))

    def show_picture(self, title: str, picture: Picture | None) -> None:
        self.setVisible(picture is not None)
        self.canvas.image = picture.image if picture else None
        if picture is not None:
            self.title.setText(title)
            self.caption.setText(picture.caption)
            self.problem.setText(picture.problem)
            self.canvas.setAccessibleName(f"{title}: {picture.caption}")
            self.canvas.update()


class ImageView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._sides = _Side(), _Side()
        self.setLayout(line := row(spacing=0))
        for side in self._sides:
            line.addWidget(side, 1)

    def show_pictures(self, titles: tuple[str, str], pictures: list[Picture | None]) -> None:
        for side, title, picture in zip(self._sides, titles, pictures, strict=True):
            side.show_picture(title, picture)

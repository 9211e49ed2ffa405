"""An output, read and decoded for display. Everything here blocks, and is safe to call in a thread."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.text import count, format_size
from helse_desktop.model.artifact import Artifact
from helse_desktop.service.exports.documents import MAX_DOCUMENT_BYTES, PdfPage
from helse_desktop.service.exports.outputs import (
    HtmlPage,
    Kind,
    Table,
    kind_of,
    page_of_markdown,
    picture_named,
    plain_svg,
    read_start,
    read_table,
    text_of,
)
from helse_desktop.ui.review.image_view import DAMAGED, Picture, decode_picture
from helse_desktop.ui.widgets.wording import for_window

THUMBNAIL = QSize(112, 80)

_FULL = QSize(8000, 8000)
_IN_PAGE = QSize(640, 1200)
_DRAWING = QSize(1800, 1800)
_READ_BYTES = {Kind.TABLE: 4 << 20, Kind.MARKDOWN: 1 << 20, Kind.HTML: 0, Kind.OTHER: 128 << 10}


@dataclass(frozen=True)
class Preview:
    """At most one of `image`, `table`, `page`, `text` and `problem` is set."""

    caption: str = ""
    image: QImage | None = None
    table: Table | None = None
    page: HtmlPage | None = None
    pictures: Sequence[QImage | None] = field(default_factory=tuple)  # those of `page`
    text: str | None = None
    problem: str = ""
    is_binary: bool = False
    is_live: bool = False  # it is a page, which the web engine reads for itself
    document: bytes | None = None  # a workbook or a PDF, which is yet to be parsed


def preview_of(artifact: Artifact, artifacts: Sequence[Artifact]) -> Preview:
    kind = kind_of(artifact.media_type)
    try:
        if kind is Kind.IMAGE:
            picture = _picture(artifact, _FULL)
            return Preview(picture.caption, picture.image, problem=picture.problem)
        if kind in (Kind.WORKBOOK, Kind.PDF):
            data, size_bytes = read_start(artifact, MAX_DOCUMENT_BYTES + 1)
            if kind is Kind.PDF or b"\0" in data or not data:
                return Preview(format_size(size_bytes), document=data)
            kind = Kind.OTHER  # Scripts write CSV and HTML under a workbook's name.
        data, size_bytes = read_start(artifact, _READ_BYTES[kind])
        size, is_cut = format_size(size_bytes), size_bytes > len(data)
        if kind is Kind.HTML:
            return Preview(size, is_live=True)
        try:
            text = text_of(data, is_cut=is_cut)
        except InputError:
            return Preview(size, is_binary=True)
        if kind is Kind.TABLE:
            table = read_table(text, is_cut=is_cut)
            return preview_of_table(table, size)
        if kind is Kind.OTHER:
            return Preview(f"The start of {size}" if is_cut else size, text=text)
        page = page_of_markdown(text)
        pictures = [_in_page(picture_named(source, artifact, artifacts)) for source in page.untrusted_pictures]
    except HelseError as error:
        return Preview(problem=for_window(str(error)))
    caption = f"The start of {size}" if is_cut or page.is_cut else size
    if any(picture is None for picture in pictures):
        caption += ". Outside pictures are not loaded"
    return Preview(caption, page=page, pictures=pictures)


def preview_of_table(table: Table, size: str) -> Preview:
    shape = f"{count(len(table.rows), 'row')}, {count(len(table.header), 'column')}"
    return Preview(f"The first {shape}, {size}" if table.is_cut else f"{shape}, {size}", table=table)


def preview_of_pdf_page(page: PdfPage, size: str) -> Preview:
    picture = decode_picture(page.picture, _FULL) if page.picture else Picture(None, "", "This PDF has no pages.")
    return Preview(f"{count(page.pages, 'page')}, {size}", picture.image, problem=picture.problem)


def thumbnail_of(artifact: Artifact) -> QImage | None:
    try:
        return _picture(artifact, THUMBNAIL).image
    except HelseError:
        return None


def _picture(artifact: Artifact, largest: QSize) -> Picture:
    data, size_bytes = read_start(artifact)
    if size_bytes > len(data):
        return Picture(None, format_size(size_bytes), f"Too large to show: the limit is {format_size(len(data))}.")
    return _drawing(data, largest) if artifact.media_type == "image/svg+xml" else decode_picture(data, largest)


def _drawing(untrusted_data: bytes, largest: QSize) -> Picture:
    renderer, caption = QSvgRenderer(QByteArray(plain_svg(untrusted_data))), format_size(len(untrusted_data))
    if not renderer.isValid() or renderer.defaultSize().isEmpty():
        return Picture(None, caption, DAMAGED)
    size = renderer.defaultSize().scaled(largest.boundedTo(_DRAWING), Qt.AspectRatioMode.KeepAspectRatio)
    image = QImage(size.expandedTo(QSize(1, 1)), QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        renderer.render(painter)
    return Picture(image, caption)


def _in_page(untrusted_data: bytes | None) -> QImage | None:
    return None if untrusted_data is None else decode_picture(untrusted_data, _IN_PAGE).image

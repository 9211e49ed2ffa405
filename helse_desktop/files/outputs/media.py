"""What kind of thing an output is, by its name. The table is our own, so that every machine gives the same answer."""

from __future__ import annotations

import posixpath
from enum import StrEnum

_WORKBOOKS = {
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
    "application/vnd.ms-excel.sheet.macroEnabled.12": "xlsm",
    "application/vnd.ms-excel.sheet.binary.macroEnabled.12": "xlsb",
    "application/vnd.ms-excel": "xls",
    "application/vnd.oasis.opendocument.spreadsheet": "ods",
}
_TYPES = {
    "image/png": "png",
    "image/jpeg": "jpg jpeg",
    "image/gif": "gif",
    "image/webp": "webp",
    "image/bmp": "bmp",
    "image/tiff": "tif tiff",
    "image/svg+xml": "svg",
    "text/csv": "csv",
    "text/tab-separated-values": "tsv",
    "text/markdown": "md markdown",
    "text/html": "html htm",
    "text/plain": "txt log py js mjs cjs ts sh sql yaml yml toml ini cfg css tex rst",
    "application/json": "json jsonl geojson ipynb",
    "application/xml": "xml",
    "application/pdf": "pdf",
    "application/zip": "zip",
    **_WORKBOOKS,
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "audio/wav": "wav",
    "audio/mpeg": "mp3",
    "video/mp4": "mp4",
}
_BY_EXTENSION = {f".{extension}": kind for kind, extensions in _TYPES.items() for extension in extensions.split()}


class Kind(StrEnum):
    IMAGE = "image"
    TABLE = "table"
    MARKDOWN = "markdown"
    HTML = "html"
    WORKBOOK = "workbook"
    PDF = "pdf"
    OTHER = "other"


_KINDS = {
    "text/csv": Kind.TABLE,
    "text/tab-separated-values": Kind.TABLE,
    "text/markdown": Kind.MARKDOWN,
    "text/html": Kind.HTML,
    "application/pdf": Kind.PDF,
    **dict.fromkeys(_WORKBOOKS, Kind.WORKBOOK),
}


def media_type_of(name: str) -> str:
    return _BY_EXTENSION.get(posixpath.splitext(name)[1].lower(), "application/octet-stream")


def kind_of(media_type: str) -> Kind:
    return Kind.IMAGE if media_type.startswith("image/") else _KINDS.get(media_type, Kind.OTHER)


def is_for_viewing(name: str) -> bool:
    """Whether a file is better shown as what it is than as text."""
    return kind_of(media_type_of(name)) in (Kind.IMAGE, Kind.TABLE, Kind.WORKBOOK, Kind.PDF)

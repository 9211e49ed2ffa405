"""What kind of thing an output is, by its name. The table is our own, so that every machine gives the same answer."""

from __future__ import annotations

import posixpath
from enum import StrEnum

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
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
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
    OTHER = "other"


_KINDS = {
    "text/csv": Kind.TABLE,
    "text/tab-separated-values": Kind.TABLE,
    "text/markdown": Kind.MARKDOWN,
    "text/html": Kind.HTML,
}


def media_type_of(name: str) -> str:
    return _BY_EXTENSION.get(posixpath.splitext(name)[1].lower(), "application/octet-stream")


def kind_of(media_type: str) -> Kind:
    return Kind.IMAGE if media_type.startswith("image/") else _KINDS.get(media_type, Kind.OTHER)

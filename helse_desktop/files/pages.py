"""What there is to show about one change."""

from __future__ import annotations

import stat
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import decode, format_size
from helse_desktop.files.change_set import Entry, EntryKind, FileChange, is_file, is_folder
from helse_desktop.files.documents.reading import MAX_DOCUMENT_BYTES, TOO_LARGE
from helse_desktop.files.line_diff import MAX_LINES, MAX_TEXT_BYTES, is_diffable
from helse_desktop.files.outputs.media import Kind, kind_of, media_type_of
from helse_desktop.files.table_page import TablePage, table_page
from helse_desktop.files.text_page import TextPage, text_page

MAX_IMAGE_BYTES = 64 << 20
PREVIEW_BYTES = 256 << 10
_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp")
_TABLE_ENDINGS = (".csv", ".tsv")

# Given a file's entry, whether it is the new side, and the most bytes wanted. None when that version is not kept.
Reader = Callable[[Entry, bool, int], bytes | None]


class PageKind(StrEnum):
    TEXT = "text"
    IMAGE = "image"
    WORKBOOK = "workbook"
    PDF = "pdf"
    BINARY = "binary"
    HUGE = "huge"
    LINK = "link"
    FOLDER = "folder"
    SAME_CONTENT = "same_content"  # only the mode, the metadata or the name changed, or the file is empty
    NOT_KEPT = "not_kept"


_DOCUMENTS = {Kind.WORKBOOK: PageKind.WORKBOOK, Kind.PDF: PageKind.PDF}


@dataclass(frozen=True)
class DiffPage:
    change: FileChange
    kind: PageKind
    title: str = ""
    detail: str = ""
    text: TextPage | None = None  # for a huge file, its beginning
    has_hunks: bool = False  # whether the hunks of `text` can be applied one by one
    table: TablePage | None = None
    images: tuple[bytes | None, bytes | None] = (None, None)  # untrusted, and not yet decoded
    documents: tuple[bytes | None, bytes | None] = (None, None)  # likewise, for a workbook or a PDF


def page_of(change: FileChange, read: Reader) -> DiffPage:
    before, after = change.before, change.after
    sides = [entry for entry in (before, after) if entry is not None]
    if any(is_folder(entry) for entry in sides):
        return DiffPage(
            change, PageKind.FOLDER, _what_changed(change, "the folder's") if len(sides) == 2 else "An empty folder"
        )
    if not all(map(is_file, sides)):
        return DiffPage(change, PageKind.LINK, "A symbolic link", "Helse writes the link itself, and never follows it.")
    if before and after and before.content == after.content:
        title = _what_changed(change, "the") if change.old_path is None else "Renamed, with the same content"
        return DiffPage(change, PageKind.SAME_CONTENT, title)
    if not (largest := max((entry.size for entry in sides), default=0)):
        return DiffPage(change, PageKind.SAME_CONTENT, "An empty file")
    is_image = change.path.lower().endswith(_IMAGE_ENDINGS)
    document = _DOCUMENTS.get(kind_of(media_type_of(change.path)))
    if document and largest > MAX_DOCUMENT_BYTES:
        return DiffPage(change, PageKind.BINARY, "A very large file", f"{TOO_LARGE} It can be applied whole.")
    is_whole = bool(document) or largest <= (MAX_IMAGE_BYTES if is_image else MAX_TEXT_BYTES)
    most = largest if is_whole else PREVIEW_BYTES
    old, new = (read(entry, is_new, most) if entry else b"" for is_new, entry in ((False, before), (True, after)))
    if new is None:
        return DiffPage(change, PageKind.NOT_KEPT, "The new version was not kept", "It exceeded the run's disk limit.")
    if old is None:
        detail = "The file changed in your project during the run. The run's version can still be applied."
        return DiffPage(change, PageKind.NOT_KEPT, "The earlier version was not kept", detail)
    if document and not _is_only_named_so(document, old, new):
        return DiffPage(change, document, documents=(old if before else None, new if after else None))
    if is_image and is_whole:
        return DiffPage(change, PageKind.IMAGE, images=(old if before else None, new if after else None))
    return _content_page(change, old, new, is_whole)


def _is_only_named_so(kind: PageKind, *sides: bytes) -> bool:
    """Scripts write CSV and HTML under a workbook's name. Those are better read as the text that they are."""
    return kind is PageKind.WORKBOOK and not any(b"\0" in data for data in sides)


def _what_changed(change: FileChange, whose: str) -> str:
    metadata, modes = change.metadata, {entry.mode for entry in (change.before, change.after) if entry}
    parts = {
        "permissions": len(modes) > 1,
        "date": metadata.date_ns is not None or metadata.touched,
        "attributes": metadata.attributes,
        "hard links": metadata.same_file_as,
    }
    changed = " and ".join(name for name, has_changed in parts.items() if has_changed)
    return f"Only {whose} {changed} changed" if changed else "Replaced by an identical file"


def _content_page(change: FileChange, old: bytes, new: bytes, is_whole: bool) -> DiffPage:
    if is_recoded := b"\0" in old or b"\0" in new:
        try:
            sides = [decode(data, change.path) for data in (old, new)]
        except InputError:
            return DiffPage(change, PageKind.BINARY, "A binary file", "It can be applied whole, but not shown as text.")
        old, new = (side.text.replace("\n", side.newline).encode() for side in sides)
    if not (is_whole and is_diffable(old) and is_diffable(new)):
        limits = f"{format_size(MAX_TEXT_BYTES)} or {MAX_LINES:,} lines"
        detail = (
            f"Files over {limits} are applied whole. Only the first {format_size(PREVIEW_BYTES)} are compared here."
        )
        # Cut both after the same number of lines, or the cut itself would look like a change.
        heads = [data[:PREVIEW_BYTES].splitlines(keepends=True) for data in (old, new)]
        cut = [len(head) - 1 for head, data in zip(heads, (old, new), strict=True) if len(data) >= PREVIEW_BYTES]
        old, new = (b"".join(head[: max(1, min(cut))] if cut else head) for head in heads)
        return DiffPage(change, PageKind.HUGE, "A very large file", detail, text_page(old, new, change.path))
    table = table_page(old, new) if change.path.lower().endswith(_TABLE_ENDINGS) else None
    page = DiffPage(change, PageKind.TEXT, text=text_page(old, new, change.path), has_hunks=not is_recoded, table=table)
    if is_recoded:
        encodings = " to ".join(dict.fromkeys(side.encoding.upper() for side in sides if side.text))
        return replace(page, title=f"Text in {encodings}", detail="It is applied whole.")
    return page


def describe(entry: Entry | None) -> str:
    """One side of a change, in a few words."""
    if entry is None:
        return "Not there"
    if entry.kind is EntryKind.LINK:
        return f"Link to {entry.content}"
    if entry.kind is EntryKind.SPECIAL:
        return "A pipe, socket or device"
    permissions = f"{stat.filemode(entry.mode)[1:]} ({entry.mode:03o})"
    return f"{'Folder' if is_folder(entry) else format_size(entry.size)}, {permissions}"

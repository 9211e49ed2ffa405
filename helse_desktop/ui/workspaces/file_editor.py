"""One file of a workspace: its text to edit, or its picture."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from pathlib import PurePosixPath

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from helse_desktop.base.errors import ConflictError, HelseError, InputError
from helse_desktop.base.text import Decoded, decode, format_size
from helse_desktop.model.languages import Language
from helse_desktop.service.core import Service
from helse_desktop.service.exports.outputs import Kind, kind_of, media_type_of
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.editor.files import MAX_FILE_BYTES, check_line_lengths, encode_as_before
from helse_desktop.ui.outputs.zoom_view import ZoomView
from helse_desktop.ui.review.image_view import decode_picture
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets import dialogs
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel
from helse_desktop.ui.widgets.layout import column, row, stack, toolbar
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.tasks import Tasks

_MAX_PICTURE_BYTES = 32 << 20
_SCRIPTS = {extension for language in Language for extension in language.extensions}


class FileEditor(QWidget):
    saved = Signal(object)  # the notices of that save
    script_requested = Signal(str, str)  # a name and its code

    def __init__(self, service: Service, workspace: str) -> None:
        super().__init__()
        self._workspaces, self._workspace = service.workspaces, workspace
        self._tasks = Tasks(self)
        self._saving = asyncio.Lock()
        self.path = ""
        self.document: Document | None = None
        self._data: bytes | None = None  # as it was read
        self._decoded = Decoded("")
        self.picture, self._message = ZoomView(), EmptyState("file", "")
        self._views = stack(self._message, self.picture)
        self._name = ElidedLabel(bold=True, mode=Qt.TextElideMode.ElideMiddle)
        self._caption = ElidedLabel(role=Role.MUTED, scale=SMALL)
        self._run = Button("Open as a script", self._request_script, icon="play", small=True)
        self._save = Button("Save", lambda: self._tasks.start(self.save()), kind="primary", small=True)
        self._bar = toolbar(row(self._name, self._caption, self._run, self._save, margins=(12, 0), grow=self._caption))
        self.setLayout(column(self._bar, self._views, spacing=0, grow=self._views))
        for keys, act in (
            (QKeySequence.StandardKey.Save, self._save.click),
            (QKeySequence.StandardKey.Find, self._find),
        ):
            QShortcut(keys, self, act, context=Qt.ShortcutContext.WidgetWithChildrenShortcut)
        self.close_file()

    @property
    def is_unsaved(self) -> bool:
        return self.document is not None and self.document.edit.document().isModified()

    def close_file(self) -> None:
        self._message.show_message(
            "upload", "Choose a file, or drop some here", "Dropped files are copied to ~/workspace/uploads."
        )
        self._show("", None, self._message)

    async def open(self, path: str, line: int = 0) -> None:
        if path != self.path:
            if self.is_unsaved and not await self._may_leave():
                return
            await self._load(path)
        if line and self.document:
            self.document.edit.go_to_line(line)

    async def reload(self) -> None:
        """Follow what a run or a rollback did to the file. Unsaved text is never replaced."""
        if self.path and not self.is_unsaved and not self._saving.locked():
            await self._load(self.path, again=True)

    async def save(self) -> bool:
        async with self._saving:
            if (document := self.document) is None or self._data is None:
                return True
            text, path = document.edit.code(), self.path
            try:
                data = encode_as_before(text, self._decoded, self._data)
            except UnicodeEncodeError:
                title = f"This file is saved as {self._decoded.encoding}, which lacks one of its characters."
                if not await dialogs.confirm(self, title, "UTF-8 has every character.", "Save as UTF-8"):
                    return False
                self._decoded = replace(self._decoded, encoding="utf-8", mark=b"")
                data = encode_as_before(text, self._decoded, b"")
            try:
                done = await self._workspaces.write(self._workspace, path, data, expected=self._data)
            except ConflictError as error:
                if not error.paths:
                    raise
                detail = "Saving replaces what is there now. A rollback can bring that back."
                if not await dialogs.confirm(self, error.problem, detail, "Replace", danger=True):
                    return False
                done = await self._workspaces.write(self._workspace, path, data)
            if document is self.document:
                self._data = data
                self._caption.setText(format_size(len(data)))
                document.edit.document().setModified(document.edit.code() != text)
        self.saved.emit(done.notices)
        return True

    async def _load(self, path: str, *, again: bool = False) -> None:
        is_picture = kind_of(media_type_of(path)) is Kind.IMAGE and not path.lower().endswith(".svg")
        data, shown = None, self.path
        max_bytes = _MAX_PICTURE_BYTES if is_picture else MAX_FILE_BYTES
        try:
            data = await self._workspaces.read(self._workspace, path, max_bytes)
            if again and (data == self._data or self.is_unsaved or shown != self.path):
                return
            if is_picture:
                picture = await asyncio.to_thread(decode_picture, data, QSize(8000, 8000))
                if picture.image is None:
                    raise InputError(picture.problem)
                self._show(path, data, self.picture)
                self.picture.show_image(picture.image)
                return
            self._decoded = decode(data, "It")
            check_line_lengths(self._decoded.text, "It")
        except HelseError as error:
            if not (again and (self.is_unsaved or shown != self.path)):
                self._message.show_message("binary", "It cannot be shown here", error.problem)
                self._show(path, data, self._message)
            return
        document = Document(PurePosixPath(path).name, self._decoded.text)
        document.edit.setAccessibleName("File")
        document.edit.viewport().setAcceptDrops(False)  # Dropped files are uploads.
        document.edit.modificationChanged.connect(self._save.setEnabled)
        self._views.addWidget(document)
        self._show(path, data, document)

    def _show(self, path: str, data: bytes | None, view: QWidget) -> None:
        if self.document is not None:
            self._views.removeWidget(self.document)
            self.document.deleteLater()
        self.path, self._data, self.document = path, data, view if isinstance(view, Document) else None
        self._views.setCurrentWidget(view)
        self._name.setText(path)
        self._caption.setText("" if data is None else format_size(len(data)))
        self._bar.setVisible(bool(path))
        self._save.setVisible(self.document is not None)
        self._save.setEnabled(False)
        self._run.setVisible(self.document is not None and PurePosixPath(path).suffix.lower() in _SCRIPTS)

    async def _may_leave(self) -> bool:
        choices = {"discard": "Don't save", "save": "Save"}
        choice = await dialogs.choose(self, f"Save {self.path}?", "It has unsaved text.", choices)
        return choice == "discard" or (choice == "save" and await self.save())

    def _request_script(self) -> None:
        if self.document:
            self.script_requested.emit(self.document.title, self.document.edit.code())

    def _find(self) -> None:
        if self.document:
            self.document.find_bar.open()

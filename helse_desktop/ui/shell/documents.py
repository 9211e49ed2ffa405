"""Opening, saving, closing and restoring the documents in the tabs."""

from __future__ import annotations

import asyncio
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from helse_desktop.base.errors import ConflictError, HelseError
from helse_desktop.base.text import Decoded
from helse_desktop.base.threads import uncancellable
from helse_desktop.model.findings import Finding
from helse_desktop.model.results import RunResult
from helse_desktop.service.core import Service
from helse_desktop.service.exports.listing import title_of
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.editor.drafts import Draft, Drafts
from helse_desktop.ui.editor.files import TextFile, UnencodableError, read_file, save_file
from helse_desktop.ui.editor.tabs import Tabs
from helse_desktop.ui.shell.files_tree import file_icon_name
from helse_desktop.ui.shell.viewed_files import ViewedFiles
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets import dialogs
from helse_desktop.ui.widgets.tasks import Tasks

_DRAFT_DELAY_MS = 500
_NEW = "New script"
_NOT_GIVEN = re.compile(rf"{_NEW}|Script \d+|Example|answer(-\d+)?\.md|Pending: .*")  # in drafts, old ones too


class Documents(QObject):
    added = Signal(Document)
    edited = Signal(Document)

    def __init__(self, tabs: Tabs, is_busy: Callable[[Document], bool], service: Service) -> None:
        """A tab that `is_busy` with a run is never closed or reused unasked."""
        super().__init__(tabs)
        self._is_busy = is_busy
        self.project: Path | None = None
        self.zoom = 1.0
        self.wraps = True  # By default, no code can hide beyond the right edge.
        self.tabs = tabs
        self._tasks = Tasks(self)
        self.viewed = ViewedFiles(tabs, service)
        self.viewed.edit_requested.connect(lambda path: self._tasks.start(self.open(path)))
        self._drafts: Drafts | None = None
        self._saving = asyncio.Lock()
        self._keeping = asyncio.Lock()
        self._draft_timer = QTimer(self, singleShot=True, interval=_DRAFT_DELAY_MS)
        self._draft_timer.timeout.connect(lambda: self._tasks.start(self.keep_drafts()))

    @property
    def current(self) -> Document | None:
        return self.tabs.current if isinstance(self.tabs.current, Document) else None

    @property
    def _idle(self) -> list[Document]:
        return [document for document in self.tabs.documents if not self._is_busy(document)]

    def new(self, text: str = "", title: str = "") -> Document:
        document = Document(_NEW, text)
        document.given_title = title
        document.edit.setPlaceholderText("Paste code or a whole chat answer here, or write your own.")
        return self.add(document)

    def name(self, document: Document, findings: Sequence[Finding] = ()) -> None:
        """After what its code does, with a number if another tab has that name."""
        if not document.is_scratch or document.past_run is not None:
            return
        wanted = document.describe(findings) or _NEW
        taken = {other.title for other in self.tabs.documents if other is not document}
        titles = itertools.chain([wanted], (f"{wanted} ({number})" for number in itertools.count(2)))
        if (title := next(title for title in titles if title not in taken)) != document.own_title:
            document.own_title = title
            self._label(document)

    async def show(self, path: Path) -> None:
        """A workbook, a PDF, a picture or a table as what it is, and any other file in the editor."""
        if self.viewed.takes(path.name):
            self.viewed.open(path.parent.resolve() / path.name)
        else:
            await self.open(path)

    async def open(self, path: Path, line: int = 0) -> Document:
        path = path.parent.resolve() / path.name
        file = None if self._find(path) else await asyncio.to_thread(read_file, path)
        if (document := self._find(path)) is None:  # Asked again, since a double click opens it twice at once.
            blank = [each for each in self._idle if each.is_blank]
            document = self.add(Document(path.name, file=file))
            if len(self.tabs.pages) == 2 and blank:
                self.discard(blank[0])
        self.tabs.select(document)
        if line:
            document.edit.go_to_line(line)
        return document

    def open_past(self, result: RunResult) -> Document:
        """One tab serves for every past run, so that walking down the list does not open dozens."""
        earlier = [document for document in self._idle if document.past_run is not None]
        document = Document(title_of(result), result.code)
        document.past_run, document.args, document.given_title = result, result.args, result.given_title
        document.edit.setReadOnly(True)
        document.set_language(result.language)
        self.add(document)
        for replaced in earlier:
            self.discard(replaced)
        return document

    def open_command(self, command: str) -> None:
        """One tab serves for every command, unless its last is still running."""
        free = [each for each in self._idle if each.is_command]
        if (document := self.current if self.current in free else next(iter(free), None)) is None:
            document = Document("Command", command)
            document.is_command = True
            document.edit.setReadOnly(True)
            self.add(document)
        document.last_run = None  # A command is no revision of the one before.
        document.edit.set_code(command)
        self.name(document)
        self.tabs.select(document)

    async def save(self, document: Document, *, rename: bool = False) -> bool:
        """Returns whether it was saved."""
        async with self._saving:  # A second save would take the first for someone else's edit.
            return document in self.tabs.pages and await self._save(document, rename)

    async def _save(self, document: Document, rename: bool) -> bool:
        if document.own_save is not None and not rename:
            return await document.own_save()
        file, overwrite = document.file, False
        if file is None or rename:
            path = await dialogs.pick_save_path(self.tabs, "Save as", self._suggest_path(document))
            if path is None:
                return False
            file, overwrite = TextFile(path, file.decoded if file else Decoded("")), True
        while True:
            try:
                saved = await uncancellable(
                    asyncio.to_thread(save_file, file, document.edit.code(), overwrite=overwrite)
                )
                break
            except ConflictError as error:
                detail = "Saving replaces what is there now. To keep both, use Save as."
                if not (overwrite := await dialogs.confirm(self.tabs, error.problem, detail, "Replace", danger=True)):
                    return False
            except UnencodableError as error:
                if not await dialogs.confirm(self.tabs, error.problem, "UTF-8 has every character.", "Save as UTF-8"):
                    return False
                file = file.as_utf8()
        if document.edit.isReadOnly() or document.own_save is not None:
            await self.open(saved.path)
        elif document in self.tabs.pages:
            document.set_file(saved)
        return True

    async def close(self, document: Document) -> None:
        if document.would_lose_text:
            self.tabs.select(document)
            choices = {"discard": "Don't save", "save": "Save"}
            choice = await dialogs.choose(self.tabs, f"Save “{document.title}”?", "It has unsaved text.", choices)
            if choice is None or (choice == "save" and not await self.save(document)):
                return
        self.discard(document)

    def discard(self, document: Document) -> None:
        if document not in self.tabs.pages:
            return
        if len(self.tabs.documents) == 1:
            self.new()
        self.tabs.remove(document)
        document.deleteLater()
        self._schedule_drafts()

    def set_project(self, project: Path | None) -> None:
        """The last project's files close, unless that would lose text."""
        previous, self.project = self.project, project
        if previous is not None:
            self.viewed.close_all()
        for document in self._idle:
            path = document.path
            if document.is_command or (previous and path and path.is_relative_to(previous) and not document.is_unsaved):
                self.discard(document)

    def set_zoom(self, zoom: float) -> None:
        self.zoom = min(2.5, max(0.7, zoom))
        for document in self.tabs.documents:
            document.edit.set_zoom(self.zoom)

    def set_wrapping(self, wraps: bool) -> None:
        self.wraps = wraps
        for document in self.tabs.documents:
            document.edit.set_wrapping(wraps)

    async def reload_changed(self) -> None:
        """Follow files that changed on disk, such as by an apply. Unsaved text is never replaced unasked."""
        for document in self.tabs.documents:
            if (known := document.file) is None or (file := await asyncio.to_thread(_read_if_changed, known)) is None:
                continue
            if document not in self.tabs.pages or document.file is not known:
                continue
            if not document.is_unsaved:
                document.reload(file)
                continue
            document.banner.show_message(Tone.WARNING, "This file has changed on disk, and you have unsaved edits.")
            document.banner.add_button("Load from disk", partial(document.reload, file))
            document.banner.add_button("Keep mine", partial(document.set_file, file))

    async def restore(self, drafts: Drafts) -> None:
        self._drafts = drafts
        for draft, file in await asyncio.to_thread(lambda: [(d, _file_of(d)) for d in drafts.recover()]):
            if draft.text is None and (file is None or self._find(file.path)):
                continue
            document = Document(draft.title if draft.title.endswith(".md") else _NEW, draft.text, file)
            document.given_title = "" if file or _NOT_GIVEN.fullmatch(draft.title) else draft.title
            document.args, document.requirements = tuple(draft.args), draft.requirements
            document.options = draft.options
            self.add(document)
        await self.reload_changed()

    async def keep_drafts(self) -> None:
        self._draft_timer.stop()
        async with self._keeping:
            if self._drafts is not None:
                await uncancellable(asyncio.to_thread(self._drafts.save, self._open_drafts()))

    def _open_drafts(self) -> Sequence[Draft]:
        return [
            Draft(
                document.given_title or document.scratch_title,
                str(document.path) if document.path else None,
                document.edit.code() if document.is_unsaved else None,
                document.file.stamp if document.file else None,
                document.args,
                document.requirements,
                dict(document.options),
            )
            for document in self.tabs.documents
            if document.file or document.is_unsaved
        ]

    def add(self, document: Document) -> Document:
        document.edit.set_zoom(self.zoom)
        document.edit.set_wrapping(self.wraps)
        document.changed.connect(lambda: self._changed(document))
        self.added.emit(document)
        self.tabs.open(document, document.title, "file")
        self._label(document)
        self.name(document)
        self._schedule_drafts()
        return document

    def _changed(self, document: Document) -> None:
        if document in self.tabs.pages:
            self._label(document)
            self._schedule_drafts()
            self.edited.emit(document)

    def _label(self, document: Document) -> None:
        icon = "history" if document.past_run else file_icon_name(document.title) if not document.is_scratch else "code"
        icon = "terminal" if document.is_command else icon
        unsaved = document.is_unsaved and not document.is_scratch
        self.tabs.label(document, document.title, icon, tooltip=str(document.path or document.title), unsaved=unsaved)

    def _schedule_drafts(self) -> None:
        if not self._draft_timer.isActive():  # Not restarted, or steady typing would put it off for ever.
            self._draft_timer.start()

    def _find(self, path: Path) -> Document | None:
        return next((document for document in self.tabs.documents if document.path == path), None)

    def _suggest_path(self, document: Document) -> Path:
        extension = document.edit.language.extensions[0] if document.edit.language else ""
        stem = "-".join(re.findall(r"\w+", document.given_title.lower())) or "script"
        return document.path or (self.project or Path.home()) / f"{stem}{extension}"


def _read_if_changed(file: TextFile) -> TextFile | None:
    try:
        return read_file(file.path) if file.is_changed_on_disk() else None
    except HelseError:
        return None  # The editor keeps the text that it has, and saving asks first.


def _file_of(draft: Draft) -> TextFile | None:
    """Without its file, a draft's text comes back as a script of its own."""
    try:
        file = read_file(Path(draft.path)) if draft.path else None
    except HelseError:
        return None
    if file is not None and draft.text is not None and draft.stamp:
        return replace(file, stamp=(draft.stamp[0], draft.stamp[1]))
    return file

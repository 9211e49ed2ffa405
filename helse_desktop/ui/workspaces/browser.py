"""A workspace's files: a tree that is read as it is unfolded, a search, and the open file beside them."""

from __future__ import annotations

import asyncio
import contextlib
import posixpath
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QLineEdit, QSplitter, QTreeWidget, QTreeWidgetItem

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.text import printable, some_paths
from helse_desktop.service.core import Service
from helse_desktop.service.exports.reviews import EntryKind, parents_of
from helse_desktop.service.exports.workspaces import MAX_MATCHES, FileInfo, Match
from helse_desktop.ui.shell.files_tree import file_icon_name
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.widgets import dialogs
from helse_desktop.ui.widgets.buttons import IconButton
from helse_desktop.ui.widgets.layout import Panel, column, row, stack, toolbar
from helse_desktop.ui.widgets.plain import plain_tooltip
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.workspaces.file_editor import FileEditor

_MAX_IN_FOLDER = 1000
_TYPING_PAUSE_S = 0.2


class _Item(QTreeWidgetItem):
    def __init__(self, cells: Sequence[str], path: str = "", *, line: int = 0, is_folder: bool = False) -> None:
        super().__init__([printable(cell) for cell in cells])
        self.path, self.line, self.is_folder = path, line, is_folder
        self.setSizeHint(0, QSize(0, 24))
        self.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.setToolTip(0, plain_tooltip(path))
        self.setDisabled(not path)


class FileBrowser(QSplitter):
    changed = Signal(str, object)  # what was done, in words, and any notices

    def __init__(self, service: Service, workspace: str) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=1)
        self._workspaces, self._workspace = service.workspaces, workspace
        self._tasks = Tasks(self)
        self._unfolded: set[str] = set()
        self._listed: dict[str, Sequence[FileInfo]] = {}
        self.editor = FileEditor(service, workspace)
        self.editor.saved.connect(lambda notices: self.changed.emit("", notices))
        self.tree, self.matches = self._list("Workspace files"), self._list("Matches")
        self._lists = stack(self.tree, self.matches)
        self.tree.itemExpanded.connect(lambda item: self.reveal(f"{item.path}/"))
        self.tree.itemCollapsed.connect(lambda item: self._unfolded.discard(item.path))
        self.search = QLineEdit(placeholderText="Search names and text", clearButtonEnabled=True)
        self.search.setAccessibleName("Search the workspace")
        self.search.textChanged.connect(lambda: self._tasks.start(self._search(), key="search"))
        tools = (
            IconButton("file-new", "New file", lambda: self._tasks.start(self._new_file())),
            IconButton("download", "Download", lambda: self._tasks.start(self.download(self._chosen()))),
            IconButton("trash", "Delete file", lambda: self._tasks.start(self._delete(self._chosen()))),
        )
        bar = toolbar(row(self.search, 4, *tools, spacing=0, margins=(8, 0, 4, 0), grow=self.search))
        self.addWidget(Panel(column(bar, self._lists, spacing=0, grow=self._lists)))
        self.addWidget(self.editor)
        self.setStretchFactor(1, 1)
        self.setSizes([310, 700])

    def refresh(self) -> None:
        self._tasks.start(self._load(), key="load")
        self._tasks.start(self.editor.reload(), key="reload")

    def reveal(self, path: str) -> None:
        """Unfold the folders above `path`."""
        if not self._unfolded.issuperset(parents_of(path)):
            self._unfolded.update(parents_of(path))
            self._tasks.start(self._load(), key="load")

    async def download(self, chosen: _Item | None) -> None:
        """With nothing chosen, the whole workspace."""
        path = chosen.path if chosen else ""
        name, is_file = posixpath.basename(path) or self._workspace, chosen is not None and not chosen.is_folder
        if is_file:
            target = await dialogs.pick_save_path(self, "Download", Path.home() / name)
        else:
            target = (folder := await dialogs.pick_folder(self, f"Download {name} into", Path.home())) and folder / name
        if target:
            left = await self._workspaces.download(self._workspace, path, target, replace=is_file)
            notices = [f"These links or special files were not copied: {some_paths(left)}."] if left else []
            self.changed.emit(f"Downloaded to {target}.", notices)

    def _list(self, name: str) -> QTreeWidget:
        view = QTreeWidget(columnCount=2)
        view.setHeaderHidden(True)
        view.setUniformRowHeights(True)
        view.setIndentation(14)
        view.setAccessibleName(name)
        view.header().setStretchLastSection(False)
        view.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        view.header().resizeSection(1, 72)
        for signal in (view.itemClicked, view.itemActivated):
            signal.connect(self._open)
        return view

    def _open(self, item: _Item) -> None:
        if item.is_folder:
            item.setExpanded(True)
        elif item.path:
            self._tasks.start(self.editor.open(item.path, item.line), key="open")

    def _chosen(self) -> _Item | None:
        item = (self.matches if self.search.text().strip() else self.tree).currentItem()
        return item if isinstance(item, _Item) and item.isSelected() else None

    async def _load(self) -> None:
        listed = {"": await self._workspaces.files(self._workspace)}
        for folder in sorted(self._unfolded):
            with contextlib.suppress(HelseError):  # It has gone.
                listed[folder] = await self._workspaces.files(self._workspace, folder)
        if listed == self._listed:
            return
        item, scrolled = self.tree.currentItem(), self.tree.verticalScrollBar().value()
        self._listed, current = listed, item.path if isinstance(item, _Item) else self.editor.path
        self.tree.clear()
        self._fill(self.tree.invisibleRootItem(), "", current)
        self.tree.doItemsLayout()
        self.tree.verticalScrollBar().setValue(scrolled)

    def _fill(self, parent: QTreeWidgetItem, folder: str, current: str) -> None:
        found = self._listed[folder]
        for info in found[:_MAX_IN_FOLDER]:
            item = _Item((info.name, "" if info.is_folder else info.size), info.path, is_folder=info.is_folder)
            parent.addChild(item)
            mark = "link" if info.kind is EntryKind.LINK else file_icon_name(info.name)
            item.setIcon(0, icon("folder" if info.is_folder else mark))
            if info.path == current:
                self.tree.setCurrentItem(item)
            if info.is_folder:
                item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
                if info.path in self._listed:
                    self._fill(item, info.path, current)
                    item.setExpanded(True)
        if len(found) > _MAX_IN_FOLDER:
            parent.addChild(_Item((f"{len(found) - _MAX_IN_FOLDER:,} more: search for them",)))

    async def _search(self) -> None:
        if not (text := self.search.text().strip()):
            self._lists.setCurrentWidget(self.tree)
            return
        await asyncio.sleep(_TYPING_PAUSE_S)
        self._show_matches(await self._workspaces.search(self._workspace, text))

    def _show_matches(self, matches: Sequence[Match]) -> None:
        self.matches.clear()
        files: dict[str, _Item] = {}
        for match in matches[:MAX_MATCHES]:
            if match.path not in files:
                self.matches.addTopLevelItem(files.setdefault(match.path, _Item((match.path,), match.path)))
                files[match.path].setIcon(0, icon(file_icon_name(match.path)))
            if match.line:
                files[match.path].addChild(_Item((match.untrusted_text, str(match.line)), match.path, line=match.line))
        if not 0 < len(matches) <= MAX_MATCHES:
            self.matches.addTopLevelItem(_Item((f"Only the first {MAX_MATCHES}" if matches else "Nothing matches",)))
        self.matches.expandAll()
        self._lists.setCurrentWidget(self.matches)

    async def _new_file(self) -> None:
        chosen = self._chosen()
        folder = "" if chosen is None else chosen.path if chosen.is_folder else posixpath.dirname(chosen.path)
        detail = "Its path from the top of the workspace."
        if typed := await dialogs.ask_text(self, "New file", detail, text=folder and f"{folder}/", action="Create"):
            done = await self._workspaces.write(self._workspace, typed.strip(), b"", is_new=True)
            self.reveal(done.paths[0])
            self.changed.emit("", done.notices)
            await self.editor.open(done.paths[0])

    async def _delete(self, chosen: _Item | None) -> None:
        if chosen is None:
            raise InputError("Choose a file or a folder to delete.")
        path = chosen.path
        done = await self._workspaces.remove(self._workspace, path)
        if path in (self.editor.path, *parents_of(self.editor.path)) and not self.editor.is_unsaved:
            self.editor.close_file()
        self.search.clear()
        self.changed.emit(f"Deleted {path}. You can bring it back under Saves.", done.notices)

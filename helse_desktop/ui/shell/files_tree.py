"""The project's files, and those that the pending changes have another version of."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import QDir, QModelIndex, QPersistentModelIndex, QPoint, QSize, Qt, Signal
from PySide6.QtWidgets import (
    QFileSystemModel,
    QListWidget,
    QListWidgetItem,
    QStackedWidget,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeView,
)

from helse_desktop.base.text import printable
from helse_desktop.model.changes import ChangeKind
from helse_desktop.model.languages import Language
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.labels import SMALL, Label, SectionLabel
from helse_desktop.ui.widgets.layout import Panel, column, row
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.plain import plain_tooltip

MAX_LISTED_FILES = 20_000
RUNNABLE = {".ipynb", *(extension for language in Language for extension in language.extensions)}
_MAX_PENDING, _PENDING_IN_VIEW = 500, 6
_UNLISTED = {".git", ".hg", ".svn", ".venv", "venv", "node_modules", "__pycache__"}
_KIND_ROLES = {
    ChangeKind.ADDED: Role.SUCCESS,
    ChangeKind.MODIFIED: Role.INFO,
    ChangeKind.DELETED: Role.DANGER,
    ChangeKind.RENAMED: Role.INFO,
}
_ICONS = {
    **{extension: "file-code" for language in Language for extension in language.extensions},
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp"), "image"),
    **dict.fromkeys((".csv", ".tsv", ".xlsx", ".parquet"), "table"),
    **dict.fromkeys((".md", ".txt", ".rst", ".log"), "file-text"),
}


def file_icon_name(name: str) -> str:
    return _ICONS.get(os.path.splitext(name)[1].lower(), "file")


def list_files(project: Path) -> list[str]:
    """Relative paths for "Go to file", without version control's and dependencies' own folders."""
    found: list[str] = []
    for visited, (folder, folders, names) in enumerate(os.walk(project)):
        folders[:] = sorted(name for name in folders if name not in _UNLISTED)
        prefix = Path(folder).relative_to(project)
        found += [(prefix / name).as_posix() for name in sorted(names)[:MAX_LISTED_FILES]]
        if max(len(found), visited) >= MAX_LISTED_FILES:
            break
    return found[:MAX_LISTED_FILES]


class FilesTree(QStackedWidget):
    file_requested = Signal(Path)
    pending_requested = Signal(str)  # a path in the project
    project_requested = Signal()
    menu_requested = Signal(Path, QPoint)

    def __init__(self) -> None:
        super().__init__()
        self.model = QFileSystemModel(self)
        self.model.setOption(QFileSystemModel.Option.DontUseCustomDirectoryIcons)
        self.model.setFilter(QDir.Filter.AllEntries | QDir.Filter.NoDotAndDotDot | QDir.Filter.Hidden)
        self.view = QTreeView(headerHidden=True, uniformRowHeights=True, indentation=14, expandsOnDoubleClick=False)
        self.view.setAccessibleName("Project files")
        self.view.setModel(self.model)
        self._delegate = _Delegate(self.view)
        self.view.setItemDelegate(self._delegate)
        self.view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        for number in range(1, self.model.columnCount()):
            self.view.hideColumn(number)
        self.pending = QListWidget()
        self.pending.setUniformItemSizes(True)
        self.pending.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.pending.setIconSize(QSize(16, 16))
        self.pending.setAccessibleName("Pending versions of files")
        self.pending.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._pending_title = SectionLabel()
        self._pending_part = Panel(
            column(row(self._pending_title, margins=(6, 8, 6, 0)), self.pending, spacing=4), edge="top"
        )
        self._pending_part.hide()
        self._files: Mapping[str, bool] = {}
        self._names: list[str] = []
        self._project: Path | None = None
        self._no_files = Label("This folder has no files.", Role.MUTED, wrap=True, scale=SMALL)
        self._no_files.setContentsMargins(6, 2, 6, 2)
        self._no_files.hide()
        self._tree = Panel(column(self._no_files, self.view, self._pending_part, spacing=0, grow=self.view))
        self._tree.setFocusProxy(self.view)
        self._empty = EmptyState(
            "folder", "No project", "Open the folder that a script should work on. The script gets a copy of it."
        )
        self._empty.add_button("Open project…", self.project_requested.emit)
        self.setContentsMargins(6, 0, 6, 0)
        self.addWidget(self._empty)
        self.addWidget(self._tree)
        for chosen in (self.pending.itemClicked, self.pending.itemActivated):
            chosen.connect(lambda item: self.pending_requested.emit(self._names[self.pending.row(item)]))
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.view.customContextMenuRequested.connect(self._ask_for_menu)
        self.view.clicked.connect(self._clicked)
        self.view.activated.connect(self._open)
        self.model.directoryLoaded.connect(self._hide_git)
        for listed in (self.model.directoryLoaded, self.model.rowsInserted, self.model.rowsRemoved):
            listed.connect(self._say_if_empty)

    def set_project(self, project: Path | None) -> None:
        if project is not None:
            self.view.setRootIndex(self.model.setRootPath(str(project)))
        self._project, self._files, self._delegate.changed = project, {}, {}
        self._no_files.hide()
        page = self._empty if project is None else self._tree
        self.setCurrentWidget(page)
        self.setFocusProxy(page)

    def show_pending(self, files: Mapping[str, bool], moves: Mapping[str, str]) -> None:
        """`files` says of each path whether the pending changes leave a file there. `moves` are by the old path."""
        if files == self._files or (project := self._project) is None:
            self._pending_part.setVisible(bool(files))
            return
        # A file that has moved is listed once, at its new path, and is not marked as deleted.
        self._delegate.moved, arrived = {old for old in moves if files.get(old) is False}, set(moves.values())
        listed = sorted(files.keys() - self._delegate.moved)
        self._files, self._names = files, listed[:_MAX_PENDING]
        self._delegate.root, self._delegate.changed = f"{project.as_posix()}/", files
        self._delegate.folders = {name[:at] for name in self._names for at, char in enumerate(name) if char == "/"}
        self.view.viewport().update()
        self.pending.clear()
        for name in self._names:
            kind = ChangeKind.MODIFIED if os.path.lexists(project / name) else ChangeKind.ADDED
            kind = ChangeKind.RENAMED if name in arrived else kind if files[name] else ChangeKind.DELETED
            item = QListWidgetItem(icon(kind.value, _KIND_ROLES[kind]), printable(name), self.pending)
            item.setToolTip(plain_tooltip(f"{name}, {kind}"))
            item.setData(Qt.ItemDataRole.AccessibleTextRole, printable(f"{name}, {kind}"))
        shown = f"{_MAX_PENDING} of " if len(listed) > _MAX_PENDING else ""
        self._pending_title.setText(f"Pending changes  {shown}{len(listed):,}")
        self.pending.setFixedHeight(min(len(listed), _PENDING_IN_VIEW) * max(0, self.pending.sizeHintForRow(0)) + 4)
        self._pending_part.setVisible(bool(files))

    def _ask_for_menu(self, point: QPoint) -> None:
        """Below the last file, it is for the project's folder."""
        index = self.view.indexAt(point)
        path = self.model.filePath(index if index.isValid() else self.view.rootIndex())
        self.menu_requested.emit(Path(path), self.view.viewport().mapToGlobal(point))

    def _clicked(self, index: QModelIndex) -> None:
        self.view.setExpanded(index, not self.view.isExpanded(index))
        self._open(index)

    def _open(self, index: QModelIndex) -> None:
        if not self.model.isDir(index):
            self.file_requested.emit(Path(self.model.filePath(index)))

    def _say_if_empty(self) -> None:
        self._no_files.setVisible(not self.model.rowCount(self.view.rootIndex()))

    def _hide_git(self, folder: str) -> None:
        if (git := self.model.index(f"{folder}/.git")).isValid():
            self.view.setRowHidden(git.row(), git.parent(), True)


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: QTreeView) -> None:
        super().__init__(view)
        self.root = ""
        self.changed: Mapping[str, bool] = {}
        self.moved: set[str] = set()
        self.folders: set[str] = set()  # that hold any of them

    def initStyleOption(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> None:
        super().initStyleOption(option, index)
        model, name = index.model(), index.data()
        is_folder = isinstance(model, QFileSystemModel) and model.isDir(index)
        option.text = printable(name)
        option.icon = icon("folder" if is_folder else file_icon_name(name))
        path = model.filePath(index).removeprefix(self.root) if isinstance(model, QFileSystemModel) else ""
        if path in self.changed:
            kind = ChangeKind.MODIFIED if self.changed[path] else ChangeKind.DELETED
            kind = ChangeKind.RENAMED if path in self.moved else kind
            option.icon = icon(kind.value, _KIND_ROLES[kind])
        elif self.changed and path in self.folders:
            option.icon = icon("folder", Role.INFO)
        option.features |= QStyleOptionViewItem.ViewItemFeature.HasDecoration
        option.decorationSize = QSize(16, 16)

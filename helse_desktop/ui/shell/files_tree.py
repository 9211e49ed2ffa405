"""The project's files."""

from __future__ import annotations

import os
from pathlib import Path

from PySide6.QtCore import QDir, QModelIndex, QPersistentModelIndex, QSize, Qt, Signal
from PySide6.QtWidgets import QFileSystemModel, QStackedWidget, QStyledItemDelegate, QStyleOptionViewItem, QTreeView

from helse_desktop.base.text import printable
from helse_desktop.model.languages import Language
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.widgets.notices import EmptyState

MAX_LISTED_FILES = 20_000
_UNLISTED = {".git", ".hg", ".svn", ".venv", "venv", "node_modules", "__pycache__"}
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
    project_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.model = QFileSystemModel(self)
        self.model.setOption(QFileSystemModel.Option.DontUseCustomDirectoryIcons)
        self.model.setFilter(QDir.Filter.AllEntries | QDir.Filter.NoDotAndDotDot | QDir.Filter.Hidden)
        self.view = QTreeView(headerHidden=True, uniformRowHeights=True, indentation=14, expandsOnDoubleClick=False)
        self.view.setAccessibleName("Project files")
        self.view.setModel(self.model)
        self.view.setItemDelegate(_Delegate(self.view))
        self.view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        for column in range(1, self.model.columnCount()):
            self.view.hideColumn(column)
        self._empty = EmptyState(
            "folder", "No project", "Open the folder that a script should work on. It gets a copy."
        )
        self._empty.add_button("Open project…", self.project_requested.emit)
        self.setContentsMargins(6, 0, 6, 0)
        self.addWidget(self._empty)
        self.addWidget(self.view)
        self.view.clicked.connect(self._clicked)
        self.view.activated.connect(self._open)
        self.model.directoryLoaded.connect(self._hide_git)

    def set_project(self, project: Path | None) -> None:
        if project is not None:
            self.view.setRootIndex(self.model.setRootPath(str(project)))
        page = self._empty if project is None else self.view
        self.setCurrentWidget(page)
        self.setFocusProxy(page)

    def _clicked(self, index: QModelIndex) -> None:
        self.view.setExpanded(index, not self.view.isExpanded(index))
        self._open(index)

    def _open(self, index: QModelIndex) -> None:
        if not self.model.isDir(index):
            self.file_requested.emit(Path(self.model.filePath(index)))

    def _hide_git(self, folder: str) -> None:
        if (git := self.model.index(f"{folder}/.git")).isValid():
            self.view.setRowHidden(git.row(), git.parent(), True)


class _Delegate(QStyledItemDelegate):
    def initStyleOption(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> None:
        super().initStyleOption(option, index)
        model, name = index.model(), index.data()
        is_folder = isinstance(model, QFileSystemModel) and model.isDir(index)
        option.text = printable(name)
        option.icon = icon("folder" if is_folder else file_icon_name(name))
        option.features |= QStyleOptionViewItem.ViewItemFeature.HasDecoration
        option.decorationSize = QSize(16, 16)

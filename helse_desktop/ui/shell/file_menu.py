"""The context menu of the Files pane. What it changes, it changes in the project itself, and it replaces nothing."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QFile, QObject, QPoint, QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.ui.shell.files_tree import RUNNABLE
from helse_desktop.ui.widgets import dialogs
from helse_desktop.ui.widgets.menus import Item, pop_up

if TYPE_CHECKING:
    from helse_desktop.ui.shell.window import MainWindow


class FileMenu(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        window.files.menu_requested.connect(self._show)

    def _show(self, path: Path, where: QPoint) -> None:
        window, project = self._window, self._window.controller.project
        if project is None or not path.is_relative_to(project):
            return

        def later(work: Callable[..., Coroutine[Any, Any, object]], *arguments: object) -> Callable[[], object]:
            return lambda: window.tasks.start(work(*arguments))

        folder, name = path if path.is_dir() else path.parent, path.relative_to(project).as_posix()
        copy, is_inside = QGuiApplication.clipboard().setText, path != project
        start_here = partial(window.controller.set_options, {"cwd": name if is_inside else None})
        items: list[Item | None] = [
            Item("Start runs in this folder", start_here, "folder-open"),
            Item("Open as the project", later(window.projects.open, path), "folder", is_inside),
        ]
        if path != folder:
            items = [
                Item("Open", later(window.documents.show, path), "file"),
                Item("Run", later(self._run, path), "play", path.suffix.lower() in RUNNABLE),
            ]
        items += [
            None,
            Item("Copy the path in the project", lambda: copy(name), "copy"),
            Item("Copy the full path", lambda: copy(str(path))),
            Item("Show in the file manager", partial(_show_folder, folder, window), "external"),
            None,
            Item("New file…", later(self._create, folder, "file"), "file-new"),
            Item("New folder…", later(self._create, folder, "folder")),
            Item("Rename…", later(self._rename, path), "edit", is_inside),
            Item("Move to the trash…", later(self._trash, path), "trash", is_inside),
        ]
        pop_up(window.files, "File actions", items, where)

    async def _run(self, path: Path) -> None:
        await self._window.documents.open(path)
        self._window.controller.start()

    async def _create(self, folder: Path, kind: str) -> None:
        detail = f"Helse makes it in “{folder.name}”. This changes your project itself, not a run's copy."
        if name := await dialogs.ask_text(self._window, f"New {kind}", detail, action="Create"):
            path = _free_path(folder, name)
            await _on_disk(path.mkdir if kind == "folder" else partial(path.touch, exist_ok=False), path, "created")
            if kind == "file":
                await self._window.documents.open(path)

    async def _rename(self, path: Path) -> None:
        name = await dialogs.ask_text(self._window, f"Rename {path.name}", text=path.name, action="Rename")
        if not name or name.strip() == path.name:
            return
        target = _free_path(path.parent, name, path)
        await _on_disk(partial(path.rename, target), path, "renamed")
        for document in self._window.tabs.documents:
            if document.file is not None and document.file.path.is_relative_to(path):
                document.set_file(replace(document.file, path=target / document.file.path.relative_to(path)))

    async def _trash(self, path: Path) -> None:
        title, detail = f"Move {path.name} to the trash?", "This changes your project itself, not a run's copy."
        if not await dialogs.confirm(self._window, title, detail, "Move to the trash", danger=True):
            return
        if not await asyncio.to_thread(lambda: QFile(str(path)).moveToTrash()):
            raise InputError(f"{printable(path.name)} cannot be moved to the trash.", "It has not been deleted.")
        for document in self._window.tabs.documents:
            is_idle = not document.is_unsaved and not self._window.controller.is_busy(document)
            if is_idle and document.path is not None and document.path.is_relative_to(path):
                self._window.documents.discard(document)


def _free_path(folder: Path, typed: str, renamed: Path | None = None) -> Path:
    name = typed.strip()
    if name in ("", ".", "..") or "\0" in name or Path(name).name != name:
        raise InputError(f'"{printable(name)}" cannot be the name of a file.', "Give a name, not a path.")
    # A disk that ignores letter case finds the file itself under its new name.
    is_itself = renamed is not None and name.lower() == renamed.name.lower() and name not in os.listdir(folder)
    if os.path.lexists(folder / name) and not is_itself:
        raise InputError(f"There is already a file or a folder named {printable(name)}.", "Choose another name.")
    return folder / name


async def _on_disk(act: Callable[[], object], path: Path, done: str) -> None:
    try:
        await asyncio.to_thread(act)
    except OSError as error:
        raise InputError(f"{printable(path.name)} cannot be {done}: {error.strerror}.") from error


def _show_folder(folder: Path, window: MainWindow) -> None:
    if not QDesktopServices.openUrl(QUrl.fromLocalFile(folder)):
        window.status.say("No file manager could be opened.")

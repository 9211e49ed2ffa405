"""Which folder is the project, and which were before."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from helse_desktop.base.errors import InputError
from helse_desktop.service.core import Service
from helse_desktop.ui.shell.documents import Documents

MAX_OPENED_AT_ONCE = 30


class Projects(QObject):
    changed = Signal()

    def __init__(self, service: Service, documents: Documents) -> None:
        super().__init__(documents)
        self._service, self._documents, self._memory = service, documents, service.window_state
        self.current: Path | None = None
        self.recent: list[Path] = []

    async def open(self, folder: Path | None) -> None:
        if folder is not None:
            folder = await self._service.checked_project(folder)
        self.current = folder
        self.changed.emit()
        if folder is not None:
            await self._memory.note_project(folder)
        self.recent = await self._memory.recent_projects()
        self.changed.emit()

    async def open_paths(self, paths: Sequence[Path]) -> None:
        """A folder becomes the project. A file opens in the current project, or else brings its own folder."""
        if len(paths) > MAX_OPENED_AT_ONCE:
            raise InputError(f"Helse opens at most {MAX_OPENED_AT_ONCE} files at once.", "Open their folder instead.")
        for path in paths:
            if path.is_dir():
                await self.open(path)
                continue
            await self._documents.show(path)
            if self.current is None:
                await self.open(self._service.default_project(path.parent))

    async def open_at_start(self, target: Path | None, current_folder: Path) -> None:
        """A file's project is the current folder if it lies inside, and otherwise its own folder."""
        self.recent = await self._memory.recent_projects()
        self.changed.emit()
        here = self._service.default_project(current_folder)
        if target is None:
            await self.open(here or next(iter(self.recent), None))
            return
        target = current_folder / target.expanduser()
        if not target.exists():
            raise InputError(f"There is no file or folder {target}.", "Check its name.")
        if here is not None and not target.is_dir() and target.parent.resolve().is_relative_to(here):
            await self.open(here)
        await self.open_paths([target])

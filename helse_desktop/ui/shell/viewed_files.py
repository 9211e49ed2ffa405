"""The tabs of workbooks, PDFs, pictures and tables."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from helse_desktop.model.artifact import Artifact
from helse_desktop.service.core import Service
from helse_desktop.service.exports.media import is_for_viewing
from helse_desktop.ui.editor.tabs import Tabs
from helse_desktop.ui.shell.files_tree import file_icon_name
from helse_desktop.ui.widgets.buttons import Button

if TYPE_CHECKING:
    from helse_desktop.ui.outputs.viewer import Viewer

_ALSO_TEXT = (".csv", ".tsv", ".svg")


class ViewedFiles(QObject):
    edit_requested = Signal(Path)

    def __init__(self, tabs: Tabs, service: Service) -> None:
        super().__init__(tabs)
        self._tabs, self._service = tabs, service
        self.viewers: dict[tuple[Path, bool], Viewer] = {}  # by the file, and whether it is the pending version
        self._step: str | None = None
        tabs.removed.connect(self._release)
        tabs.current_changed.connect(self._read_again)

    @staticmethod
    def takes(name: str) -> bool:
        return is_for_viewing(name)

    def open(self, path: Path, pending: Artifact | None = None) -> None:
        from helse_desktop.service.exports.outputs import media_type_of
        from helse_desktop.ui.outputs.viewer import Viewer

        if (viewer := self.viewers.get(key := (path, pending is not None))) is None:
            viewer = self.viewers[key] = Viewer(self._service)
            viewer.folder = path.parent
            if pending is None and path.suffix.lower() in _ALSO_TEXT:
                edit = Button("Edit as text", lambda: self.edit_requested.emit(path), kind="ghost", small=True)
                viewer.tools.insertWidget(0, edit)
        viewer.show_output(pending or Artifact(path.name, media_type_of(path.name), str(path)))
        self._tabs.open(viewer, f"Pending: {path.name}" if pending else path.name, file_icon_name(path.name))

    def close_all(self) -> None:
        for viewer in list(self.viewers.values()):
            self._tabs.remove(viewer)

    def note_pending(self, step: str | None) -> None:
        """The pending versions that are open belong to one step, and close when another takes its place."""
        if step != self._step:
            self._step = step
            for viewer in [viewer for (_, is_pending), viewer in self.viewers.items() if is_pending]:
                self._tabs.remove(viewer)
        self._read_again()

    def _read_again(self) -> None:
        """An apply, an undo or another program may have written the file while its tab was behind."""
        for viewer in self.viewers.values():
            if viewer is self._tabs.current:
                viewer.refresh()

    def _release(self, page: QWidget) -> None:
        for key in [key for key, viewer in self.viewers.items() if viewer is page]:
            self.viewers.pop(key).deleteLater()

"""A project's file as the pending changes have it. Saving it makes a step, and leaves the project as it is."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Signal

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.model.results import Origin
from helse_desktop.service.exports.runs import Request
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.editor.files import TextFile, bytes_to_save, file_of_bytes
from helse_desktop.ui.steps.state import Steps
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets import dialogs


async def read_pending(steps: Steps, project: Path, name: str) -> tuple[bytes, TextFile]:
    """Raises InputError for a file that the editor cannot show."""
    if steps.current is None or (data := await steps.service.steps.read(steps.current.id, name)) is None:
        raise InputError(f"The pending changes have no file {name} to show.", "The review shows what became of it.")
    return data, await asyncio.to_thread(file_of_bytes, project / name, data)


class PendingFile(Document):
    original_requested = Signal(Path)

    def __init__(self, steps: Steps, project: Path, name: str, data: bytes, source: TextFile) -> None:
        super().__init__(f"Pending: {source.path.name}", source.decoded.text)
        self.project, self.name = project, name
        self._steps, self._data, self._source = steps, data, source
        self._explain()

    @property
    def encoding(self) -> str:
        return self._source.decoded.encoding

    @property
    def is_scratch(self) -> bool:
        return False

    def shape_request(self, request: Request) -> Request:
        return replace(request, path=self._source.path)

    async def follow(self) -> None:
        """Show it as the step that is now pending has it. Unsaved text is never replaced."""
        try:
            data, source = await read_pending(self._steps, self.project, self.name)
        except HelseError as error:
            self.banner.show_error(error)
            return
        if data != self._data and not self.is_unsaved:
            self._data, self._source = data, source
            self.edit.replace_code(source.decoded.text)
            self.edit.document().setModified(False)
        self._explain()

    async def save_as_step(self) -> bool:
        steps, text, current = self._steps, self.edit.code(), self._steps.current
        if not self.is_unsaved:
            return True
        is_here = current is not None and current.project == str(self.project)
        if current is None or not is_here:
            raise InputError("The changes that held this file are no longer pending.", "Save as keeps your text.")
        if await steps.service.steps.read(current.id, self.name) != self._data:
            problem = f"{self.name} is no longer as it was when you began to edit it."
            if not await dialogs.confirm(
                self, problem, "Your text replaces it, in a new step.", "Replace", danger=True
            ):
                return False
        try:
            data = await asyncio.to_thread(bytes_to_save, self._source, text, self._data)
        except UnicodeEncodeError as error:
            problem = f"{self.name} is saved as {self.encoding}, which has no {error.object[error.start]!r}."
            raise InputError(problem, "Take that character out, or use Save as.") from error
        request = Request("", project=self.project, origin=Origin.WINDOW, after=current.id)
        step = await steps.service.steps.write(request, {self.name: data}, f"Edit {self.name}")
        self._data = data
        self._source = replace(self._source, decoded=replace(self._source.decoded, text=text))
        self.edit.document().setModified(self.edit.code() != text)
        steps.note(step)
        return True

    def _explain(self) -> None:
        current = self._steps.current
        holder = self._steps.timeline.name_of(current.id) if current else "a step"
        words = f"This is {self.name} as {holder} left it. Saving makes a new step."
        self.banner.show_message(Tone.NEUTRAL, words, icon="steps")
        if self._source.path.is_file():
            self.banner.add_button("Show yours", lambda: self.original_requested.emit(self._source.path))

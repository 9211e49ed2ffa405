"""One tab of code: a file, text that has no file yet, or the code of a past run."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from helse_desktop.model.findings import Finding
from helse_desktop.model.languages import Language
from helse_desktop.model.results import RunResult
from helse_desktop.model.titles import title_of_code
from helse_desktop.ui.editor.code_edit import CodeEdit
from helse_desktop.ui.editor.files import TextFile
from helse_desktop.ui.editor.find_bar import FindBar
from helse_desktop.ui.editor.missing_glyphs import MissingGlyphs
from helse_desktop.ui.theme.syntax import find_lexer
from helse_desktop.ui.widgets.layout import column
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.tasks import Tasks

if TYPE_CHECKING:
    from helse_desktop.service.exports.runs import Request


class Document(QWidget):
    changed = Signal()  # its text, its name, or anything else that bears on running it

    def __init__(self, title: str, text: str | None = None, file: TextFile | None = None) -> None:
        """With both, `text` is an unsaved edit of `file`."""
        super().__init__()
        self.scratch_title = title
        self.given_title = ""  # by the person
        self.own_title = ""  # from what its code does
        self._tasks = Tasks(self)
        self.file = file
        self.args: tuple[str, ...] = ()
        self.options: dict[str, object] = {}  # the run options that belong to the script: its language and packages
        self.requirements = False  # whether the project's requirements.txt is installed for it
        self.last_run: RunResult | None = None
        self.started_code = ""  # as it was at its latest run, so history has it
        self.past_run: RunResult | None = None  # set when the tab shows history, read-only
        self.wants_terminal: bool | None = None  # None leaves it to what the code seems to need
        self.is_command = False  # it shows, read-only, what was last typed into the command bar
        self.edit = CodeEdit()
        self.find_bar = FindBar(self.edit)
        self.banner = Banner()
        self.pending = Banner()  # says so when the pending changes have another version of its file
        self.own_save: Callable[[], Awaitable[bool]] | None = None  # for text that is not saved to a file
        self._strips = column(MissingGlyphs(self.edit), spacing=0)
        self.setLayout(
            column(self.banner, self.pending, self._strips, self.find_bar, self.edit, spacing=0, grow=self.edit)
        )
        self.setFocusProxy(self.edit)
        self.edit.set_code(file.decoded.text if file else text or "")
        if file is not None and text is not None:
            self.edit.replace_code(text)
        self.edit.document().contentsChange.connect(self.changed)
        self.edit.modificationChanged.connect(self.changed)
        self._colour()

    @property
    def path(self) -> Path | None:
        return self.file.path if self.file else None

    @property
    def encoding(self) -> str:
        return self.file.decoded.encoding if self.file else "utf-8"

    @property
    def title(self) -> str:
        return self.file.path.name if self.file else self.given_title or self.own_title or self.scratch_title

    @property
    def can_be_named(self) -> bool:
        return self.is_scratch and not self.is_command

    @property
    def is_blank(self) -> bool:
        return self.can_be_named and self.edit.document().isEmpty() and not (self.last_run or self.past_run)

    @property
    def would_lose_text(self) -> bool:
        """Text that has run is safe in history."""
        return self.is_unsaved and not (self.is_scratch and self.started_code == self.edit.code())

    @property
    def is_scratch(self) -> bool:
        """Whether its text is kept nowhere else."""
        return self.file is None

    @property
    def is_unsaved(self) -> bool:
        """Whether it has text that no file has."""
        if self.is_scratch:
            return not self.edit.isReadOnly() and not self.edit.document().isEmpty()
        return self.edit.document().isModified()

    def add_strip(self, strip: QWidget) -> None:
        """Above the text."""
        self._strips.addWidget(strip)

    def shape_request(self, request: Request) -> Request:
        """What is audited and run for this tab. Another kind of tab may run something other than its whole text."""
        return request

    def describe(self, findings: Sequence[Finding]) -> str:
        """A name for its text, for as long as it has no file."""
        return self.edit.code() if self.is_command else title_of_code(self.edit.code(), findings)

    def set_language(self, language: Language | None) -> None:
        if language is not self.edit.language:
            self.edit.language = language
            self._colour()

    def set_file(self, file: TextFile) -> None:
        """`file` is what is on disk now."""
        self.banner.hide()
        self.file = file
        self.edit.document().setModified(self.edit.code() != file.decoded.text)
        self._colour()
        self.changed.emit()

    def reload(self, file: TextFile) -> None:
        if self.edit.code() != file.decoded.text:
            self.edit.replace_code(file.decoded.text)
        self.set_file(file)

    def _colour(self) -> None:
        async def choose_lexer() -> None:
            name = self.file.path.name if self.file else self.scratch_title
            self.edit.highlighter.set_lexer(await asyncio.to_thread(find_lexer, name, self.edit.language))

        self._tasks.start(choose_lexer(), key="lexer")

"""Pasting and dropping text, which may be a whole chat answer rather than code."""

from __future__ import annotations

import asyncio

from PySide6.QtCore import QObject, Signal

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import normalise_newlines
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.editor.files import MAX_FILE_BYTES, check_line_lengths
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.shell.documents import Documents
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets.dialogs import show_dialog
from helse_desktop.ui.widgets.tasks import Tasks

_PROSE = (".md", ".markdown", ".txt")
_NO_GRANTS = "This is another script, so it has none of the access that you gave the last one."


class Pasting(QObject):
    said = Signal(str)

    def __init__(self, controller: Controller, documents: Documents) -> None:
        super().__init__(documents)
        self._controller, self._documents = controller, documents
        self._tasks = Tasks(self)
        documents.added.connect(self._watch)

    def paste(self, document: Document, text: str, *, exactly: bool = False) -> bool:
        """Returns whether it has dealt with the text. Ordinary code is left to the editor."""
        from helse_desktop.service.exports.answers import is_chat_answer, strip_prompts

        try:
            _check_size(text)
        except InputError as error:
            document.banner.show_error(error)
            document.banner.add_button("Dismiss", document.banner.hide)
            return True
        is_plain = exactly or _is_prose(document)
        if not is_plain and is_chat_answer(text):
            self._tasks.start(self._take_script(document, text))
            return True
        if not _is_replaced(document):
            return False
        text = normalise_newlines(text)
        code = text if is_plain else strip_prompts(text)
        if self._controller.note_paste(document, code):
            self.said.emit(_NO_GRANTS)
        if code.strip() == text.strip():
            return False
        document.edit.insert_code(code)
        self.said.emit("The prompts were dropped.")
        return True

    def paste_as_new(self, text: str) -> None:
        document = self._documents.new()
        if not self.paste(document, text):
            document.edit.insert_code(text)

    def _watch(self, document: Document) -> None:
        document.edit.on_paste = lambda text: self.paste(document, text)
        if _is_prose(document):
            from helse_desktop.service.exports.answers import is_chat_answer

            if is_chat_answer(document.edit.code(), document.title):
                document.banner.show_message(Tone.INFO, "This file has blocks of code.", icon="chat")
                document.banner.add_button(
                    "Make a script of them",
                    lambda: self._tasks.start(self._take_script(document, document.edit.code())),
                )

    async def _take_script(self, document: Document, text: str) -> None:
        from helse_desktop.service.exports.answers import read_answer
        from helse_desktop.service.exports.runs import detect_language
        from helse_desktop.ui.audit.answer_picker import AnswerPicker

        answer = await asyncio.to_thread(read_answer, text, self._documents.project)
        if answer.is_simple:
            code, language, packages = answer.script()
        else:
            picker = AnswerPicker(answer, self._documents.tabs)
            if not await show_dialog(picker) or picker.script is None:
                return
            code, language, packages = picker.script
        detected = await asyncio.to_thread(detect_language, code)
        is_free = document is self._documents.current and not self._controller.is_busy(document)
        if not is_free or _is_prose(document) or not _is_spent(document):
            document = self._documents.new()
        lost_grants = self._controller.note_paste(document, code)
        document.options = {"with": tuple(packages)} if packages else {}
        # A language that is fixed would outlive this script, so it is fixed only where detection would miss it.
        if detected.language is not language and document.file is None:
            document.options["language"] = language.value
        document.edit.replace_code(code)
        self.said.emit(_NO_GRANTS if lost_grants else "The code was taken from the chat answer.")


def _check_size(text: str) -> None:
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"That text is too long for the editor: the limit is {MAX_FILE_BYTES:,} characters.")
    check_line_lengths(normalise_newlines(text), "That text")


def _is_prose(document: Document) -> bool:
    return document.path is not None and document.path.suffix.lower() in _PROSE


def _is_replaced(document: Document) -> bool:
    """Whether a paste would take the place of all its text."""
    return document.edit.selected_code().strip() == document.edit.code().strip()


def _is_spent(document: Document) -> bool:
    """Whether a new script can take its place. Text that has run is safe in history."""
    if not document.is_scratch:
        return _is_replaced(document)
    has_run = document.last_run is not None and document.last_run.code == document.edit.code()
    return has_run or not document.is_unsaved or _is_replaced(document)

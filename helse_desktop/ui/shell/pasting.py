"""Pasting and dropping text, which may be a whole chat answer rather than code."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING
from weakref import WeakSet

from PySide6.QtCore import QObject, Signal

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import normalise_newlines
from helse_desktop.model.answers import Choices
from helse_desktop.ui.editor.answer_document import AnswerDocument
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.editor.files import MAX_FILE_BYTES, check_line_lengths
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.running.grants import is_revision
from helse_desktop.ui.shell.answer_tabs import AnswerTabs
from helse_desktop.ui.shell.documents import Documents
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets.dialogs import show_dialog
from helse_desktop.ui.widgets.tasks import Tasks

if TYPE_CHECKING:
    from helse_desktop.service.exports.answers import AnswerScript, ChatAnswer

_PROSE = (".md", ".markdown", ".txt", ".diff", ".patch")
_NO_GRANTS = "This is another script, so it has none of the access that you gave the last one."


class Pasting(QObject):
    said = Signal(str)

    def __init__(self, controller: Controller, documents: Documents) -> None:
        super().__init__(documents)
        self._controller, self._documents = controller, documents
        self._tasks = Tasks(self)
        self._answers = AnswerTabs(controller, documents, self._review)
        self._labelled: WeakSet[Document] = WeakSet()  # those whose language an answer has set, and not the person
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
        is_markup = text.lstrip().startswith("<") and "```" not in text and "<<<" not in text
        if not is_plain and is_chat_answer(text) and (not is_markup or (document.is_scratch and _is_spent(document))):
            self._tasks.start(self._take_answer(document, text))
            return True
        if not _is_replaced(document):
            return False
        text = normalise_newlines(text)
        code = text if is_plain else strip_prompts(text)
        if document in self._labelled:
            self._labelled.remove(document)
            document.options.pop("language", None)
        if isinstance(document, AnswerDocument):
            document.choices, document.holds_answer = Choices(), False
        if self._note_paste(document, code):
            self.said.emit(_NO_GRANTS)
        if code.strip() == text.strip():
            return False
        document.edit.insert_code(code)
        self.said.emit("Helse removed the $ or >>> prompts from the pasted text.")
        return True

    def paste_as_new(self, text: str) -> None:
        documents = self._documents.tabs.documents
        is_spare = len(documents) == 1 and documents[0].is_blank
        document = documents[0] if is_spare else self._documents.new()
        self._documents.tabs.select(document)
        if not self.paste(document, text):
            document.edit.insert_code(text)

    def _note_paste(self, document: Document, code: str) -> bool:
        """Another script gets neither the name of the last one nor its grants. Returns whether there were any."""
        if document.edit.code().strip() and not is_revision(document.edit.code(), code):
            document.given_title = ""
        return self._controller.note_paste(document, code)

    def _watch(self, document: Document) -> None:
        document.edit.on_paste = lambda text: self.paste(document, text)
        if _is_prose(document):
            from helse_desktop.service.exports.answers import is_chat_answer

            if is_chat_answer(document.edit.code(), document.title):
                document.banner.show_message(Tone.INFO, "This file has blocks of code.", icon="chat")
                document.banner.add_button("Use them…", lambda: self._review(document))

    def _review(self, document: Document) -> None:
        choices = document.choices if isinstance(document, AnswerDocument) else None
        self._tasks.start(self._take_answer(document, document.edit.code(), choices))

    async def _take_answer(self, document: Document, text: str, choices: Choices | None = None) -> None:
        """The person can go back and forth between its files and one script."""
        from helse_desktop.ui.audit.answer_picker import AS_FILES, AnswerPicker

        choices = choices or Choices()
        understood = await self._answers.understand(document, text, choices)
        answer, as_files = understood.answer, not understood.is_script
        if not as_files and answer.is_simple:
            await self._take_script(document, answer, answer.script())
            return
        while not (as_files and await self._answers.ask(document, text, understood, choices)):
            picker = AnswerPicker(answer, self._documents.tabs)
            await show_dialog(picker)
            if not (as_files := picker.choice == AS_FILES):
                if picker.choice and picker.script:
                    await self._take_script(document, answer, picker.script)
                return

    async def _take_script(self, document: Document, answer: ChatAnswer, script: AnswerScript) -> None:
        from helse_desktop.service.exports.scripts import detect_language, uses_names_of

        code, language, packages = script
        detected = await asyncio.to_thread(detect_language, code)
        earlier = document.last_run.code if document.last_run and language.traits.has_cells else ""
        is_follow_up = bool(earlier) and await asyncio.to_thread(uses_names_of, code, earlier)  # Replaces nothing.
        is_free = document is self._documents.current and not self._controller.is_busy(document) and not is_follow_up
        if not is_free or _is_prose(document) or isinstance(document, AnswerDocument) or not _is_spent(document):
            document = self._documents.new()
        lost_grants = self._note_paste(document, code)
        document.options = {"with": tuple(packages)} if packages else {}
        is_labelled = any(block.description == language.label for block in answer.scripts)
        if (detected.language is not language or (is_labelled and not detected.sure)) and document.file is None:
            document.options["language"] = language.value
            self._labelled.add(document)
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
    if isinstance(document, AnswerDocument):
        return True  # A paste gets a tab of its own, unless it follows this answer up.
    has_run = document.last_run is not None and document.last_run.code == document.edit.code()
    return has_run or not document.is_unsaved or _is_replaced(document)

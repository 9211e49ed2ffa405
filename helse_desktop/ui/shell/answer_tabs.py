"""Takes a chat answer's files and patches into a tab, and says above the editor what they come to."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from helse_desktop.base.text import count, normalise_newlines
from helse_desktop.model.answers import AnswerError, Choices
from helse_desktop.model.policy import Mount
from helse_desktop.ui.editor.answer_document import AnswerDocument
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.shell.documents import Documents
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets.dialogs import show_dialog

if TYPE_CHECKING:
    from helse_desktop.service.exports.answers import Understanding
    from helse_desktop.service.exports.runs import Run


class AnswerTabs(QObject):
    def __init__(self, controller: Controller, documents: Documents, review: Callable[[Document], object]) -> None:
        super().__init__(documents)
        self._controller, self._documents, self._review = controller, documents, review
        controller.changed.connect(self._show_state)
        controller.run_started.connect(self._note_step)

    async def understand(self, document: Document, text: str, choices: Choices) -> Understanding:
        """On the files that the tab's next run would start from."""
        request = replace(self._controller.request(document), code=text, choices=choices)
        return await self._controller.service.understand(request)

    async def ask(self, document: Document, text: str, understood: Understanding, choices: Choices) -> bool:
        """Show what was understood, and take the answer if the person agrees. False if they want one script instead."""
        from helse_desktop.ui.audit.answer_review import AS_SCRIPT, AnswerReview

        tab = self._tab_for(document, text, understood)
        command = understood.entry.command if understood.entry else None
        if tab and tab.command and command in (None, tab.command) and choices.command is None:
            choices = replace(choices, command=tab.command)  # So that it outlasts the steps, once they are applied.
            understood = await self.understand(document, text, choices)
        added = tab.options.get("with", ()) if tab else ()
        assert isinstance(added, list | tuple)
        understand, outcome = partial(self.understand, document, text), self._outcome(tab)
        dialog = AnswerReview(understood, choices, understand, added, self._documents.tabs, outcome)
        if not await show_dialog(dialog):
            return True
        if dialog.choice == AS_SCRIPT:
            return False
        if tab not in self._documents.tabs.pages or tab is None:
            tab = AnswerDocument("answer.md")
            self._documents.add(tab)
        elif self._controller.is_busy(tab) and text != tab.edit.code():
            self._controller.runner_for(tab).stop()
        self._documents.tabs.select(tab)
        packages = (*(name for name in added if name not in dialog.packages.boxes), *dialog.packages.ticked)
        tab.options = {"with": packages} if packages else {}
        tab.take(normalise_newlines(text), dialog.understood, dialog.choices)
        is_spare = document.file is None and document.last_run is None and not self._controller.is_busy(document)
        if document is not tab and is_spare and (not document.is_unsaved or document.edit.code() == text):
            self._documents.discard(document)
        return True

    def _outcome(self, tab: AnswerDocument | None) -> str:
        controller = self._controller
        if controller.workspace:
            return "It is saved in the workspace, where you can roll it back."
        setting = controller.preview.settings.values["mount"]
        usual = Mount.REVIEW if "mount" in controller.options else setting.value  # Another tab's choice is its own.
        if controller.options_of(tab).get("mount", usual) == Mount.READ_WRITE:
            return "It is written to your project at once, and you can undo it."
        return "Your project is untouched until you apply it."

    def _tab_for(self, document: Document, text: str, understood: Understanding) -> AnswerDocument | None:
        """A follow-up goes where the answer before it is, if that one has run. It keeps that tab's access."""
        if isinstance(document, AnswerDocument) and document.edit.code() == text:
            return document
        paths = {item.path for item in understood.items if not item.starts_afresh}
        tabs = [each for each in (*self._documents.tabs.documents, document) if isinstance(each, AnswerDocument)]
        has_run = (tab for tab in reversed(tabs) if tab in self._controller.runners and tab.holds_answer)
        return next((tab for tab in has_run if tab.paths & paths and tab.file is None), None)

    def _note_step(self, run: Run) -> None:
        for tab, runner in self._controller.runners.items():
            if isinstance(tab, AnswerDocument) and runner.run is run and run.plan.staged_project is None:
                tab.step = run.plan.after

    def _show_state(self) -> None:
        document, preview = self._controller.document, self._controller.preview
        if document is None or not self._controller.is_current or (document.file and not document.banner.isHidden()):
            return
        banner, answer = document.banner, preview.plan and preview.plan.answer
        if isinstance(preview.problem, AnswerError):
            tone, title = Tone.DANGER, "A block of this answer cannot be used as it is."
        elif answer:
            tone, title = Tone.INFO, _what_run_does(answer)
        else:
            if banner.property("answer"):
                banner.setProperty("answer", "")
                banner.hide()
            return
        if banner.isHidden() or banner.property("answer") != title:
            banner.setProperty("answer", title)
            banner.show_message(tone, title, icon="chat")
            banner.add_button("Correct…", partial(self._review, document))


def _what_run_does(answer: Understanding) -> str:
    entry = answer.entry.in_words.strip("`") if answer.entry else ""
    if answer.edits:
        return f"Running this answer changes {count(len(answer.edits), 'file')}" + (
            f", and then starts {entry}." if entry else "."
        )
    return "This answer has no more files to change." + (f" Running it starts {entry}." if entry else "")

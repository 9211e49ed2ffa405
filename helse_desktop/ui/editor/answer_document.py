"""A tab that holds a chat answer with files or patches. Running it writes those as a step, and runs its entry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from helse_desktop.base.text import some_paths
from helse_desktop.model.answers import Choices
from helse_desktop.model.findings import Finding
from helse_desktop.model.languages import Language
from helse_desktop.model.policy import Mount
from helse_desktop.ui.editor.document import Document

if TYPE_CHECKING:
    from helse_desktop.service.exports.answers import Understanding
    from helse_desktop.service.exports.runs import Request


class AnswerDocument(Document):
    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.choices = Choices()
        self.paths: set[str] = set()  # of every answer that it has held
        self.command = ""  # what the last of them ran
        self.step: str | None = None  # that has its files, when it ran in an empty folder
        self.holds_answer = True  # until a script is pasted over it

    def take(self, text: str, understood: Understanding, choices: Choices) -> None:
        self.choices, self.holds_answer = choices, True
        self.paths |= understood.lines.keys()
        self.command = understood.entry.command if understood.entry else ""
        if text != self.edit.code():
            self.edit.replace_code(text)
            self.edit.go_to_line(1)
        self.changed.emit()

    def describe(self, findings: Sequence[Finding]) -> str:
        return f"Answer: {some_paths(sorted(self.paths))}" if self.holds_answer else super().describe(findings)

    def shape_request(self, request: Request) -> Request:
        has_no_files = request.workspace is None and (
            request.project is None or request.options.get("mount") == Mount.NONE
        )
        return replace(request, choices=self.choices, after=self.step if has_no_files else request.after)

    def set_language(self, language: Language | None) -> None:
        super().set_language(None if self.holds_answer else language)

"""Which of a tab's runs get a terminal."""

from __future__ import annotations

from helse_desktop.service.exports.runs import Request
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.terminal import HAS_TERMINAL


def gets_terminal(document: Document, request: Request) -> bool:
    return HAS_TERMINAL and bool(document.wants_terminal)

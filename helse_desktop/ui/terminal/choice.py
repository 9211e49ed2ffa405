"""Which of a tab's runs get a terminal."""

from __future__ import annotations

from helse_desktop.service.exports.runs import Request
from helse_desktop.service.exports.terminals import Interaction, interaction_of
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.terminal import HAS_TERMINAL


def gets_terminal(document: Document, request: Request) -> bool:
    wanted = document.wants_terminal
    return HAS_TERMINAL and (interaction_of(request) >= Interaction.TERMINAL if wanted is None else wanted)

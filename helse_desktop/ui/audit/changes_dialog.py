"""Shows how a revised script differs from the one that ran."""

from __future__ import annotations

import asyncio

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from helse_desktop.model.languages import Language
from helse_desktop.service.exports.audit import Revision
from helse_desktop.service.exports.reviews import text_page
from helse_desktop.ui.review.diff_view import DiffView
from helse_desktop.ui.theme.roles import Role, severity_tone
from helse_desktop.ui.widgets.dialogs import Dialog
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, IconLabel, Label, SectionLabel
from helse_desktop.ui.widgets.layout import Panel, column, row
from helse_desktop.ui.widgets.tasks import Tasks

_MAX_FINDINGS = 5


class ChangesDialog(Dialog):
    def __init__(self, revision: Revision, language: Language, parent: QWidget | None) -> None:
        super().__init__(parent, "What changed since it last ran", revision.summary, width=820)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.diff = DiffView()
        self.diff.setMinimumHeight(260)
        self.add(Panel(column(self.diff, margins=4), "card"), 1)
        for title, findings in (("New findings", revision.new_findings), ("Gone", revision.gone_findings)):
            if findings:
                self.add(SectionLabel(title))
            for finding in sorted(findings, key=lambda finding: -finding.severity.rank)[:_MAX_FINDINGS]:
                tone, words = severity_tone(finding.severity), ElidedLabel(finding.action or finding.message)
                place = Label(f"{finding.severity.label}, line {finding.line}", Role.MUTED, scale=SMALL)
                self.add(row(IconLabel(tone.icon_name, tone.role, 15), words, place, grow=words))
            if len(findings) > _MAX_FINDINGS:
                self.add(Label(f"And {len(findings) - _MAX_FINDINGS:,} more", Role.MUTED, scale=SMALL))
        self.add_button("Close", "close", kind="primary")
        Tasks(self).start(self._compare(revision, f"script{language.extensions[0]}"))

    async def _compare(self, revision: Revision, name: str) -> None:
        old, new = (code.encode(errors="replace") for code in revision.versions)
        self.diff.show_page(await asyncio.to_thread(text_page, old, new, name))

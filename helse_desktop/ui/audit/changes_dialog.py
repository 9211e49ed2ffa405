"""Shows how a revised script differs from the one that ran."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtGui import QSyntaxHighlighter, QTextCharFormat
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from helse_desktop.auditing.revisions import Revision
from helse_desktop.text import printable
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.fonts import mono_font
from helse_desktop.ui.theme.roles import Role, severity_tone
from helse_desktop.ui.widgets.dialogs import Dialog
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, IconLabel, Label, SectionLabel
from helse_desktop.ui.widgets.layout import Panel, column, row

_MAX_FINDINGS, _MAX_LINES = 5, 2000
_COLOURS = {
    "+": (Role.SUCCESS, Role.DIFF_ADDED),
    "-": (Role.DANGER, Role.DIFF_REMOVED),
    "@": (Role.MUTED, Role.SURFACE),
}


class ChangesDialog(Dialog):
    def __init__(self, revision: Revision, parent: QWidget | None) -> None:
        super().__init__(parent, "What changed since it last ran", revision.summary, width=720)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        lines = revision.patch.split("\n")
        cut = [f"@@ and {len(lines) - _MAX_LINES:,} more lines @@"] * (len(lines) > _MAX_LINES)
        self.patch = QPlainTextEdit("\n".join(printable(line) for line in lines[:_MAX_LINES] + cut))
        self.patch.setAccessibleName("Changed lines")
        self.patch.setReadOnly(True)
        self.patch.setFont(mono_font(SMALL))
        self.patch.setFrameShape(QPlainTextEdit.Shape.NoFrame)
        self.patch.setMinimumHeight(240)
        self._colours = _PatchColours(self.patch.document())
        self.add(Panel(column(self.patch, margins=4), "card"), 1)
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


class _PatchColours(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        if roles := _COLOURS.get(text[:1]):
            style = QTextCharFormat()
            style.setForeground(color(roles[0]))
            style.setBackground(color(roles[1]))
            self.setFormat(0, self.currentBlock().length(), style)

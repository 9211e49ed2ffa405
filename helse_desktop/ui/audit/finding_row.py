"""One finding: its severity, what the code does, and what that comes to."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from helse_desktop.base.text import printable
from helse_desktop.model.findings import Finding
from helse_desktop.service.exports.audit import RULES
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.roles import Role, Tone, severity_tone
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, Badge, IconLabel, Label
from helse_desktop.ui.widgets.layout import STRETCH, column, row
from helse_desktop.ui.widgets.plain import set_tooltip

_STEPS = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}


class Offer(NamedTuple):
    label: str
    accessible_name: str
    explanation: str
    take: Callable[[], object]


class FindingRow(QWidget):
    activated = Signal()
    stepped = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.finding: Finding | None = None
        self.is_current = False
        self._icon = IconLabel("info", size=15)
        self.severity = Label(bold=True, scale=SMALL)
        self.new_badge = Badge("New", Tone.ACCENT)
        self.line = Label(role=Role.MUTED, scale=SMALL)
        self.action = Label(wrap=True)
        self.outcome = Label(role=Role.MUTED, wrap=True, scale=SMALL)
        self.reason = Label(role=Role.MUTED, wrap=True, scale=SMALL)
        self._offer: Offer | None = None
        self.grant = Button("Allow", lambda: self._offer and self._offer.take(), small=True)
        heading = row(self._icon, self.severity, self.new_badge, STRETCH, self.line, spacing=6)
        words = column(self.action, self.outcome, self.reason, spacing=2, margins=(21, 0, 0, 0))
        words.addWidget(self.grant, alignment=Qt.AlignmentFlag.AlignLeft)
        self.setLayout(column(heading, words, spacing=2, margins=(8, 7)))
        self.reason.hide()

    def show_finding(self, finding: Finding, *, is_new: bool) -> None:
        self.new_badge.setVisible(is_new)
        self.setAccessibleName(f"{'New. ' * is_new}{finding.severity.label}, line {finding.line}: {finding.message}")
        if finding == self.finding:
            return
        self.finding, tone = finding, severity_tone(finding.severity)
        self._icon.set_icon(tone.icon_name, tone.role)
        self.severity.setText(finding.severity.label)
        self.severity.set_role(tone.role)
        self.line.setText(f"Line {finding.line}")
        self.action.setText(breakable(finding.action or finding.message))
        self.outcome.setText(finding.outcome)
        self.outcome.setVisible(bool(finding.outcome))
        reason = RULES[finding.rule].reason if finding.rule in RULES else ""
        self.reason.setText(
            f"Why it matters: {reason[:1].lower()}{reason[1:]}" if reason not in finding.outcome else ""
        )
        set_tooltip(self, f"{finding.message}\n{finding.rule}")

    def show_offer(self, offer: Offer | None) -> None:
        self._offer = offer
        self.grant.setVisible(offer is not None)
        if offer is not None:
            self.grant.setText(offer.label)
            self.grant.setAccessibleName(printable(offer.accessible_name))
            set_tooltip(self.grant, offer.explanation)

    def set_current(self, is_current: bool) -> None:
        self.is_current = is_current
        self.reason.setVisible(is_current and bool(self.reason.text()))
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self.rect().contains(event.position().toPoint()):
            self.activated.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        event.accept()  # Only the widget that takes the press is sent the release.

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self.activated.emit()
        elif key in _STEPS:
            self.stepped.emit(_STEPS[key])
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (self.is_current or self.underMouse() or self.hasFocus()):
            return
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setBrush(color(Role.SELECTED if self.is_current else Role.HOVER))
            painter.setPen(color(Role.ACCENT) if self.hasFocus() else Qt.GlobalColor.transparent)
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)


def breakable(text: str, width: int = 32) -> str:
    """A label wraps only between words, and would cut off the end of a long host. A hair space lets it wrap."""
    words = ("\u200a".join(word[i : i + width] for i in range(0, len(word), width)) for word in text.split(" "))
    return " ".join(words)

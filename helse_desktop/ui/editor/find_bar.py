"""Finding and replacing text in an editor or a console."""

from __future__ import annotations

import re
from bisect import bisect_left

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QTextCursor
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit

from helse_desktop.ui.editor.code_edit import CodeEdit
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.theme.syntax import utf16_length
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.labels import SMALL, Label
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row


class FindBar(Panel):
    toggled = Signal()

    def __init__(self, area: QPlainTextEdit) -> None:
        super().__init__(kind="window", edge="bottom")
        self._area = area
        self._query, self._replacement = _field("Find"), _field("Replace with")
        self._match_case = Button("Aa", self._search_again, kind="ghost", tooltip="Match case")
        self._match_case.setCheckable(True)
        self._match_case.setAccessibleName("Match case")
        self.tally = Label(role=Role.MUTED, scale=SMALL)
        replace, replace_all = Button("Replace", self._replace), Button("Replace all", self._replace_all)
        self._replacing = Panel(row(self._replacement, replace, replace_all, STRETCH, spacing=4))
        finding = row(
            self._query,
            self._match_case,
            IconButton("arrow-up", "Previous match", lambda: self.step(-1)),
            IconButton("arrow-down", "Next match", lambda: self.step(1)),
            4,
            self.tally,
            STRETCH,
            IconButton("close", "Close find", self.dismiss),
            spacing=4,
        )
        self.setLayout(column(finding, self._replacing, spacing=4, margins=(10, 6)))
        self._query.textChanged.connect(self._search_again)
        self.hide()

    def open(self, *, replace: bool = False) -> None:
        self._replacing.setVisible(replace and not self._area.isReadOnly())
        self.show()
        self.toggled.emit()
        selected = self._area.textCursor().selectedText()
        if selected and "\u2029" not in selected:
            self._query.setText(selected)
        self._search_again()
        self._query.setFocus()
        self._query.selectAll()

    def dismiss(self) -> None:
        self._area.setFocus()
        self.hide()
        self.toggled.emit()
        self._mark(None)

    def step(self, direction: int) -> None:
        """Select the next match (1), the one before (-1), or the first from where the selection starts (0)."""
        pattern, text = self._pattern(), self._area.document().toRawText()
        spans = [match.span() for match in pattern.finditer(text)] if pattern else []
        self.tally.setText("No matches" if pattern else "")
        if not spans:
            return
        cursor = self._area.textCursor()
        here = cursor.selectionEnd() if direction > 0 else cursor.selectionStart()
        following = bisect_left(spans, here, key=lambda span: utf16_length(text[: span[0]]))
        index = (following + min(direction, 0)) % len(spans)
        cursor.setPosition(utf16_length(text[: spans[index][0]]))
        cursor.setPosition(utf16_length(text[: spans[index][1]]), QTextCursor.MoveMode.KeepAnchor)
        self._area.setTextCursor(cursor)
        self.tally.setText(f"{index + 1:,} of {len(spans):,}")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.dismiss()
        elif event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif self._replacement.hasFocus():
            self._replace()
        else:
            self.step(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)

    def _pattern(self) -> re.Pattern[str] | None:
        flags = re.NOFLAG if self._match_case.isChecked() else re.IGNORECASE
        return re.compile(re.escape(self._query.text()), flags) if self._query.text() else None

    def _mark(self, pattern: re.Pattern[str] | None) -> None:
        if isinstance(self._area, CodeEdit):
            self._area.set_search(pattern)

    def _search_again(self) -> None:
        self._mark(self._pattern())
        self.step(0)

    def _replace(self) -> None:
        pattern = self._pattern()
        if isinstance(self._area, CodeEdit) and pattern and pattern.fullmatch(self._area.selected_code()):
            self._area.insert_code(self._replacement.text())
        self.step(0)

    def _replace_all(self) -> None:
        if isinstance(self._area, CodeEdit) and (pattern := self._pattern()):
            code, replaced = pattern.subn(lambda _: self._replacement.text(), self._area.code())
            if replaced:
                self._area.replace_code(code)
            self.tally.setText(f"Replaced {replaced:,}")


def _field(name: str) -> QLineEdit:
    field = QLineEdit()
    field.setAccessibleName(name)
    field.setPlaceholderText(name)
    field.setFixedWidth(240)
    return field

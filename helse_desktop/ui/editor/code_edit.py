"""The text area for code: line numbers, marks for findings, and the usual help with typing."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from PySide6.QtCore import QEvent, QMimeData, QObject, QPoint, QRect, Qt, QTimer
from PySide6.QtGui import QHelpEvent, QKeyEvent, QPainter, QResizeEvent, QTextBlock, QTextCursor, QTextFormat
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QToolTip

from helse_desktop.base.text import normalise_newlines
from helse_desktop.model.findings import Finding, Severity
from helse_desktop.model.languages import Language
from helse_desktop.service.exports.cells import is_mark
from helse_desktop.ui.editor import typing_aids
from helse_desktop.ui.editor.highlighter import Highlighter
from helse_desktop.ui.editor.stand_ins import StandIns
from helse_desktop.ui.theme.current import color, theme
from helse_desktop.ui.theme.fonts import mono_font
from helse_desktop.ui.theme.icons import paint_icon
from helse_desktop.ui.theme.roles import Role, severity_tone
from helse_desktop.ui.theme.syntax import utf16_length
from helse_desktop.ui.widgets.gutter import GutteredText
from helse_desktop.ui.widgets.plain import plain_tooltip

_Move = QTextCursor.MoveOperation
_SELECT = QTextCursor.MoveMode.KeepAnchor
_MAX_MARKS_ON_SCREEN = 500
_MAX_TINTED_ROWS = 50
_MAX_MARK_LENGTH = 200  # of the line that starts a cell


class CodeEdit(GutteredText):
    """Use `code` and `set_code`: Qt's own `toPlainText` rewrites no-break spaces."""

    def __init__(self, name: str = "Code") -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.set_wrapping(False)
        self.document().setDocumentMargin(8)
        self.language: Language | None = None
        self.on_paste: Callable[[str], bool] = lambda _: False  # true when it has dealt with the text itself
        self.highlighter = Highlighter(self.document())
        self._stand_ins = StandIns()
        self._findings: dict[int, list[Finding]] = {}
        self._search: re.Pattern[str] | None = None
        # Qt signals in the middle of replacing its text, when asking for the cursor would crash it.
        self._decoration = QTimer(self, singleShot=True, interval=0)
        self._decoration.timeout.connect(self._decorate_now)
        self.set_zoom(1)
        self.gutter.installEventFilter(self)
        self.blockCountChanged.connect(self._fit_gutter)
        self.cursorPositionChanged.connect(self._decorate)
        self.verticalScrollBar().valueChanged.connect(self._decorate)
        theme().changed.connect(self._decorate)

    def code(self) -> str:
        return self._revealed(self.document().toRawText())

    def set_code(self, code: str) -> None:
        """Start afresh, with nothing to undo."""
        self.setPlainText(self._stand_ins.hide(code))
        self.highlighter.restart()
        self._decorate()

    def replace_code(self, code: str) -> None:
        """Replace it all as one step that can be undone, and stay at the same place."""
        position, scrolled = self.textCursor().position(), self.verticalScrollBar().value()
        cursor = self.textCursor()
        cursor.select(QTextCursor.SelectionType.Document)
        cursor.insertText(self._stand_ins.hide(code))
        cursor.setPosition(min(position, cursor.position()))
        self.setTextCursor(cursor)
        self.verticalScrollBar().setValue(scrolled)
        self.highlighter.restart()

    def insert_code(self, code: str) -> None:
        self.insertPlainText(self._stand_ins.hide(normalise_newlines(code), self.document().toRawText()))
        self.ensureCursorVisible()

    def selected_code(self) -> str:
        return self._revealed(self.textCursor().selectedText())

    def go_to_line(self, line: int) -> None:
        block = self.document().findBlockByNumber(min(max(line, 1), self.blockCount()) - 1)
        cursor = QTextCursor(block)
        cursor.setPosition(block.position() + len(typing_aids.indentation(block.text())))
        self.setTextCursor(cursor)
        self.centerCursor()
        self.setFocus()

    def line(self) -> int:
        return self.textCursor().blockNumber() + 1

    def set_findings(self, findings: Iterable[Finding]) -> None:
        self._findings = {}
        for finding in findings:
            self._findings.setdefault(finding.line, []).append(finding)
        self._decorate()

    def severity_at(self, line: int) -> Severity | None:
        severities = (finding.severity for finding in self._findings.get(line, ()))
        return max(severities, key=list(Severity).index, default=None)

    def set_search(self, pattern: re.Pattern[str] | None) -> None:
        self._search = pattern
        self._decorate()

    def set_zoom(self, scale: float) -> None:
        self.setFont(mono_font(scale))
        self.setTabStopDistance(self.fontMetrics().horizontalAdvance(" " * 4))
        self._fit_gutter()

    def set_wrapping(self, wraps: bool) -> None:
        modes = QPlainTextEdit.LineWrapMode
        self.setLineWrapMode(modes.WidgetWidth if wraps else modes.NoWrap)

    def toggle_comment(self) -> None:
        marker = self.language.traits.comment_mark if self.language else "#"
        self._rewrite_lines(lambda lines: typing_aids.comments_toggled(lines, marker))

    def paint_gutter_row(self, painter: QPainter, block: QTextBlock, area: QRect) -> None:
        line = block.blockNumber() + 1
        area.setHeight(self.fontMetrics().lineSpacing())
        painter.setFont(self.font())
        painter.setPen(color(Role.TEXT if line == self.line() else Role.FAINT))
        painter.drawText(
            area.adjusted(0, 0, -6, 0), Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, str(line)
        )
        if severity := self.severity_at(line):
            tone = severity_tone(severity)
            paint_icon(painter, QRect(8, area.top(), 14, area.height()), tone.icon_name, tone.role)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and watched is self.gutter:
            line = self.cursorForPosition(QPoint(0, event.y())).blockNumber() + 1
            messages = "\n".join(finding.message for finding in self._findings.get(line, ()))
            QToolTip.showText(event.globalPos(), plain_tooltip(messages), self.gutter)
            return True
        return super().eventFilter(watched, event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._decorate()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        plain = not event.modifiers() & ~(Qt.KeyboardModifier.ShiftModifier | Qt.KeyboardModifier.KeypadModifier)
        if self.isReadOnly() or not plain or not self._assist(event):
            super().keyPressEvent(event)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        # A dropped file is for the window to open.
        return source.hasText() and not any(url.isLocalFile() for url in source.urls())

    def insertFromMimeData(self, source: QMimeData) -> None:
        if not self.isReadOnly() and not self.on_paste(source.text()):
            self.insert_code(source.text())

    def createMimeDataFromSelection(self) -> QMimeData:
        data = QMimeData()
        data.setText(self.selected_code())
        return data

    def _revealed(self, raw_text: str) -> str:
        return self._stand_ins.reveal(raw_text.replace("\u2029", "\n"))

    def _assist(self, event: QKeyEvent) -> bool:
        """Returns whether the key has been dealt with."""
        key, cursor = event.key(), self.textCursor()
        start = QTextCursor(cursor)
        start.setPosition(cursor.selectionStart())
        start.movePosition(_Move.StartOfBlock, _SELECT)
        before = start.selectedText()
        in_indent = bool(before) and not before.strip(" \t") and not cursor.hasSelection()
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            by_dedent = self.language is not None and self.language.traits.closes_by_dedent
            indent = typing_aids.next_indent(before, self._unit(), closes_by_dedent=by_dedent)
            self.insertPlainText("\n" + indent)
        elif key == Qt.Key.Key_Backtab:
            self._rewrite_lines(lambda lines: typing_aids.dedented(lines, self._unit()))
        elif key == Qt.Key.Key_Tab and cursor.hasSelection():
            self._rewrite_lines(lambda lines: typing_aids.indented(lines, self._unit()))
        elif key == Qt.Key.Key_Tab:
            unit = self._unit()
            self.insertPlainText(unit[len(before) % len(unit) :])
        elif in_indent and (key == Qt.Key.Key_Backspace or event.text() == "}"):
            width = 1 if before.endswith("\t") else (len(before) - 1) % len(self._unit()) + 1
            cursor.movePosition(_Move.Left, _SELECT, width)
            cursor.insertText("}" if event.text() == "}" else "")
        else:
            return False
        self.ensureCursorVisible()
        return True

    def _unit(self) -> str:
        return typing_aids.indent_unit(self.code())

    def _rewrite_lines(self, rewrite: Callable[[list[str]], list[str]]) -> None:
        if self.isReadOnly():
            return
        selection = self.textCursor()
        had_selection = selection.hasSelection()
        cursor = QTextCursor(self.document().findBlock(selection.selectionStart()))
        start = cursor.position()
        cursor.setPosition(selection.selectionEnd() - had_selection, _SELECT)
        cursor.movePosition(_Move.EndOfBlock, _SELECT)
        cursor.insertText("\n".join(rewrite(cursor.selectedText().split("\u2029"))))
        if had_selection:
            cursor.setPosition(start, _SELECT)
        self.setTextCursor(cursor)

    def _fit_gutter(self) -> None:
        digits = max(2, len(str(self.blockCount())))
        self.set_gutter_width(34 + self.fontMetrics().horizontalAdvance("9" * digits))

    def _decorate(self) -> None:
        if not self._decoration.isActive():
            self._decoration.start()

    def _decorate_now(self) -> None:
        """Tint the current line, and the cell marks, findings, matches and stand-ins that are on screen."""
        # The tint would cover the placeholder.
        lines = [] if self.document().isEmpty() else [*_tint_rows(self.textCursor().block(), Role.CURRENT_LINE)]
        marks: list[QTextEdit.ExtraSelection] = []
        for block, _ in self.visible_blocks():
            if block.length() < _MAX_MARK_LENGTH and is_mark(block.text()):
                lines += _tint_rows(block, Role.ACCENT_SOFT)
            if (severity := self.severity_at(block.blockNumber() + 1)) and severity is not Severity.INFO:
                lines += _tint_rows(block, severity_tone(severity).soft_role)
            if self._search is None and not self._stand_ins:
                continue
            text = block.text()
            spans = [(at, at + 1, Role.DANGER_FILL) for at in self._stand_ins.positions(text)]
            spans += [(*match.span(), Role.MATCH) for match in self._search.finditer(text)] if self._search else []
            for start, end, role in spans[: _MAX_MARKS_ON_SCREEN - len(marks)]:
                cursor = QTextCursor(block)
                cursor.setPosition(block.position() + utf16_length(text[:start]))
                cursor.setPosition(block.position() + utf16_length(text[:end]), _SELECT)
                marks.append(_tint(cursor, role))
        self.setExtraSelections(lines + marks)
        self.gutter.update()


def _tint_rows(block: QTextBlock, role: Role) -> Iterator[QTextEdit.ExtraSelection]:
    """A wrapped line has several rows, and Qt tints only the one that a cursor is in."""
    layout = block.layout()
    for number in range(min(max(1, layout.lineCount()), _MAX_TINTED_ROWS)):
        cursor = QTextCursor(block)
        cursor.setPosition(block.position() + (layout.lineAt(number).textStart() if number else 0))
        yield _tint(cursor, role, whole_line=True)


def _tint(cursor: QTextCursor, role: Role, *, whole_line: bool = False) -> QTextEdit.ExtraSelection:
    selection = QTextEdit.ExtraSelection()
    selection.cursor = cursor
    selection.format.setBackground(color(role))
    selection.format.setProperty(QTextFormat.Property.FullWidthSelection, whole_line)
    return selection

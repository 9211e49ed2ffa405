"""Syntax colours, applied in short slices so that a long file never holds up typing."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QTextBlock, QTextDocument

from helse_desktop.ui.theme.current import theme
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.theme.syntax import Span, format_ranges, spans_by_line

if TYPE_CHECKING:
    from pygments.lexer import Lexer

MAX_LINE_LENGTH = 5000  # A lexer cannot be interrupted within a token, so longer lines get no colours.
_SLICE_S = 0.006
_NEARBY_LINES = 150
_QUIET_MS = 400


class Highlighter(QObject):
    """After an edit it colours the lines nearby at once, and checks the whole text when typing pauses.

    A block's user state holds a hash of its colours, so that only those that differ are laid out again. Its lowest bit
    says that the line opens with a keyword, which is a fair place for a lexer to start afresh.
    """

    def __init__(self, document: QTextDocument) -> None:
        super().__init__(document)
        self._document = document
        self._lexer: Lexer | None = None
        self._work: Iterator[None] | None = None
        self._slice = QTimer(self, singleShot=True, interval=0)
        self._slice.timeout.connect(self._work_a_slice)
        self._quiet = QTimer(self, singleShot=True, interval=_QUIET_MS)
        self._quiet.timeout.connect(self.restart)
        document.contentsChange.connect(self._edited)
        theme().changed.connect(self.restart)

    @property
    def is_done(self) -> bool:
        return self._work is None and not self._quiet.isActive()

    def set_lexer(self, lexer: Lexer | None) -> None:
        if type(lexer) is not type(self._lexer):
            self._lexer = lexer
            self.restart()

    def restart(self) -> None:
        self._quiet.stop()
        self._begin(self._colour(0, self._document.blockCount()))

    def _edited(self, position: int, _removed: int, _added: int) -> None:
        block = self._document.findBlock(position)
        block.setUserState(-1)
        edited = block.blockNumber()
        while block.blockNumber() > max(0, edited - 4 * _NEARBY_LINES) and not _is_fresh_start(block):
            block = block.previous()
        self._begin(self._colour(max(0, block.blockNumber()), edited + _NEARBY_LINES))
        self._quiet.start()

    def _begin(self, work: Iterator[None]) -> None:
        self._work = work
        self._slice.start()

    def _work_a_slice(self) -> None:
        deadline = time.perf_counter() + _SLICE_S
        for _ in self._work or ():
            if time.perf_counter() > deadline:
                self._slice.start()
                return
        self._work = None

    def _colour(self, first: int, end: int) -> Iterator[None]:
        # A string that opens here may close past `end`, so the lexer gets more text than is coloured.
        lines = self._document.toRawText().split("\u2029")[first : end + _NEARBY_LINES]
        text = "\n".join(line if len(line) <= MAX_LINE_LENGTH else "" for line in lines)
        no_spans: list[Span] = []
        spans_of_lines = spans_by_line(text, self._lexer) if self._lexer else (no_spans for _ in lines)
        block = self._document.findBlockByNumber(first)
        is_dark = theme().is_dark
        for _, spans in zip(range(first, end), spans_of_lines, strict=False):
            opens_with_keyword = bool(spans) and spans[0].start == 0 and spans[0].role is Role.SYNTAX_KEYWORD
            state = hash((*spans, is_dark)) & 0x7FFFFFFE | opens_with_keyword
            if block.userState() != state:
                block.setUserState(state)
                block.layout().setFormats(format_ranges(spans))
                self._document.markContentsDirty(block.position(), block.length())
            block = block.next()
            yield


def _is_fresh_start(block: QTextBlock) -> bool:
    return block.userState() >= 0 and bool(block.userState() & 1)

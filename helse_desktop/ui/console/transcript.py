"""The newest lines of some output, as a terminal would leave them.

Writing only queues text, and the queue drops its oldest part when it alone would fill the transcript. So a flood costs
next to nothing, and only text that can still be seen is ever parsed.
"""

from __future__ import annotations

from collections import defaultdict, deque
from dataclasses import dataclass
from enum import IntEnum

from helse_desktop.base.terminal.codes import Tokenizer
from helse_desktop.base.terminal.styles import PLAIN, TYPED, Style, restyled
from helse_desktop.base.text import printable

MAX_LINES = 10_000
MAX_CHARACTERS = 1_000_000
ROW_LENGTH = 1000  # Qt lays a line out all at once, so a longer one continues on the next row
_PIECE_LENGTH = 2048

_QT_SEPARATORS = {0xFDD0: 0xFFFD, 0xFDD1: 0xFFFD}  # A Qt document starts a new block at these.


class TextSource(IntEnum):
    STDOUT = 0
    STDERR = 1
    SETUP = 2
    INPUT = 3
    NOTICE = 4
    WARNING = 5

    @property
    def is_helse(self) -> bool:
        return self >= TextSource.NOTICE


@dataclass(slots=True)
class Line:
    source: TextSource
    text: str = ""
    styles: list[Style] | None = None  # one for each character, once any of them is not plain
    continues: bool = False  # the next row is more of the same line


class Transcript:
    def __init__(self) -> None:
        self.lines: deque[Line] = deque()
        self.first = 0  # the number of `lines[0]` among all rows so far
        self.cut_lines = 0
        self.cut_characters = 0
        self._characters = 0
        self._open: Line | None = None
        self._column = 0
        self._interrupted: set[TextSource] = set()  # sources whose open line another source ended
        self._styles: dict[TextSource, Style] = {}
        self._tokenizers: dict[TextSource, Tokenizer] = defaultdict(Tokenizer)
        self._queue: deque[tuple[TextSource, str]] = deque()
        self._queued_lines = 0
        self._queued_characters = 0

    @property
    def end(self) -> int:
        return self.first + len(self.lines)

    @property
    def is_behind(self) -> bool:
        return bool(self._queue)

    def write(self, source: TextSource, untrusted_text: str) -> None:
        for start in range(0, len(untrusted_text), _PIECE_LENGTH):
            self._queue.append((source, untrusted_text[start : start + _PIECE_LENGTH]))
        self._queued_lines += untrusted_text.count("\n")
        self._queued_characters += len(untrusted_text)
        # Twice the room, because colour codes and redrawn progress bars take none once they are parsed.
        while self._queued_lines > MAX_LINES + _PIECE_LENGTH or self._queued_characters > 2 * MAX_CHARACTERS:
            self._skip(self._take()[1])

    def advance(self) -> None:
        """Parse one small piece of the queue."""
        source, text = self._take()
        if source.is_helse:
            self._say(source, text)
        else:
            self._parse(source, text)
        while len(self.lines) > MAX_LINES or self._characters > MAX_CHARACTERS:
            self._drop_oldest()

    def text(self) -> str:
        while self.is_behind:
            self.advance()
        return "".join(line.text + ("" if line.continues or line is self._open else "\n") for line in self.lines)

    def _take(self) -> tuple[TextSource, str]:
        source, text = self._queue.popleft()
        self._queued_lines -= text.count("\n")
        self._queued_characters -= len(text)
        return source, text

    def _skip(self, text: str) -> None:
        while self.lines:
            self._drop_oldest()
        self._open = None
        self._styles.clear()
        self._tokenizers.clear()
        self.cut_lines += text.count("\n")
        self.cut_characters += len(text)

    def _drop_oldest(self) -> None:
        line = self.lines.popleft()
        self.first += 1
        self._characters -= len(line.text)
        self.cut_lines += not (line.continues or line is self._open)
        self.cut_characters += len(line.text)

    def _say(self, source: TextSource, text: str) -> None:
        self._interrupt()
        for sentence in text.splitlines():
            self.lines.append(Line(source, _displayable(sentence)))
            self._characters += len(self.lines[-1].text)

    def _parse(self, source: TextSource, text: str) -> None:
        for token in self._tokenizers[source].feed(text):
            if isinstance(token, str):
                *lines, rest = token.split("\n")
                for line in lines:
                    self._put(source, line)
                    self._end_line(source)
                self._put(source, rest)
            elif token.is_style:
                self._styles[source] = restyled(self._styles.get(source, PLAIN), token.parameters)
            elif self._open is not None and self._open.source is source:
                self._edit(self._open, token.command or token.text, token.parameters)

    def _edit(self, line: Line, command: str, parameters: str) -> None:
        """Act on the codes that stay within the line. No code reaches an earlier line, so none can hide one."""
        number = int(parameters) if parameters.isdigit() else 0
        if command == "\r":
            self._column = 0
        elif command in ("\b", "D"):
            self._column = max(0, self._column - max(1, number))
        elif command == "G":
            self._column = min(max(0, number - 1), len(line.text))
        elif command == "K" and number != 1:
            self._column = 0 if number else self._column
            self._characters -= len(line.text) - self._column
            line.text = line.text[: self._column]
            if line.styles is not None:
                del line.styles[self._column :]

    def _put(self, source: TextSource, text: str) -> None:
        style = TYPED if source is TextSource.INPUT else self._styles.get(source, PLAIN)
        text = _displayable(text)
        while text:
            line = self._line_for(source)
            if self._column >= ROW_LENGTH:
                line.continues, self._open = True, None
                continue
            start = self._column
            part, text = text[: ROW_LENGTH - start], text[ROW_LENGTH - start :]
            self._column += len(part)
            if line.styles is None and style != PLAIN:
                line.styles = [PLAIN] * len(line.text)
            if line.styles is not None:
                line.styles[start : self._column] = [style] * len(part)
            self._characters += max(0, self._column - len(line.text))
            line.text = line.text[:start] + part + line.text[self._column :]

    def _line_for(self, source: TextSource) -> Line:
        # What is typed follows the prompt on its line.
        if self._open is None or source not in (self._open.source, TextSource.INPUT):
            self._interrupt()
            self._interrupted.discard(source)
            self._open, self._column = Line(source), 0
            self.lines.append(self._open)
        return self._open

    def _end_line(self, source: TextSource) -> None:
        if source in self._interrupted:
            self._interrupted.discard(source)
        else:
            self._line_for(source)
            self._open = None

    def _interrupt(self) -> None:
        if self._open is not None:
            self._interrupted.add(self._open.source)
            self._open = None


def _displayable(text: str) -> str:
    return text if text.isascii() and text.isprintable() else printable(text).translate(_QT_SEPARATORS)

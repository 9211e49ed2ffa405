"""A run's console, which becomes a terminal when the run has one."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QBoxLayout

from helse_desktop.model.events import Event, Output, ScreenSize, Stage, StageFinished
from helse_desktop.service.exports.runs import Run, Terminal
from helse_desktop.ui.console.view import Console
from helse_desktop.ui.terminal import HAS_TERMINAL, load_terminal
from helse_desktop.ui.terminal.recording import for_reading
from helse_desktop.ui.widgets.layout import Panel, column
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.widgets.wording import for_window

if TYPE_CHECKING:
    from helse_desktop.ui.terminal.view import TerminalView

_MAX_NOTICE_ROWS = 4
_ANY_HEIGHT = (1 << 24) - 1  # Qt's QWIDGETSIZE_MAX
_RESIZE_PAUSE_MS = 60
_MAX_UNSENT_ANSWERS = 64 * 1024  # bytes, for a program that asks the terminal questions and reads nothing


class RunConsole(Console):
    """Helse's own lines stay above the terminal, where a program can neither imitate nor overwrite them."""

    input_ended = Signal()  # while the terminal had the keyboard

    def __init__(self) -> None:
        super().__init__()
        self.terminal: TerminalView | None = None  # while it shows a run that has one
        self._notices: list[tuple[str, bool]] = []  # those above the terminal
        self._holder: Panel | None = None
        self._size: Terminal | None = None  # of a live run
        self._unsent, self._typed = bytearray(), asyncio.Event()
        self._tasks = Tasks(self)
        self._resizing = QTimer(self, singleShot=True, interval=_RESIZE_PAUSE_MS)
        self._resizing.timeout.connect(self._tell_size)
        self.display.advanced.connect(self._fit_notices)

    @property
    def takes_input(self) -> bool:
        return self.terminal is not None and self.terminal.is_live

    def attach(self, run: Run, size: Terminal) -> None:
        """What is typed before the program has started waits for it."""
        view, self._size = self._open(), size
        view.set_live(True)
        view.sent.connect(self._send)
        view.answered.connect(lambda data: self._send(data) if len(self._unsent) < _MAX_UNSENT_ANSWERS else None)
        view.resized.connect(lambda: None if size.process and self._resizing.isActive() else self._tell_size())
        self._tell_size()
        self._tasks.start(self._keep_sending(run))

    def detach(self) -> None:
        if self.terminal and self._size:
            self._size = None
            self._tasks.cancel()
            self.terminal.set_live(False)
            if self.terminal.hasFocus():
                self.input_ended.emit()
            self.terminal.after_output(self._note_overflow)

    def show_events(self, events: Iterable[Event]) -> None:
        for event in events:
            if self.terminal and isinstance(event, Output):
                self.terminal.write(event.untrusted_data)
            elif isinstance(event, StageFinished) and event.stage is Stage.EXECUTE:
                self.detach()
            elif isinstance(event, ScreenSize):
                self._drop_setup_log()
            else:
                super().show_events([event])

    def notice(self, text: str, *, warning: bool = False) -> None:
        super().notice(text, warning=warning)
        if self.terminal:  # It takes its room at once, so that a program which is about to start is not resized.
            self._notices.append((for_window(text), warning))
            self.display.transcript.advance()
            self._fit_notices()

    async def replay(self, events: Sequence[Event]) -> None:
        if not (HAS_TERMINAL and any(isinstance(event, ScreenSize) for event in events)):
            self.show_events(events)
            return
        await load_terminal()
        view = self._open()
        for event in for_reading(events):
            if isinstance(event, ScreenSize):
                view.write_at_size(event.rows, event.columns)
            else:
                self.show_events([event])
        view.fit()
        view.after_output(self._note_overflow)

    def show_as_text(self) -> None:
        """Only text can be searched."""
        if self.terminal and not self.terminal.is_live:
            text = self.terminal.text()
            self._close()
            self.write(text)

    def clear(self) -> None:
        self._close()
        super().clear()

    def text(self) -> str:
        return super().text() + (self.terminal.text() if self.terminal else "")

    def _open(self) -> TerminalView:
        from helse_desktop.ui.terminal.view import TerminalView

        view = self.terminal = TerminalView(has_locations=True)
        view.location_activated.connect(self.display.location_activated)
        self._holder = Panel(column(view, margins=(0, 1, 0, 0)), "surface")
        layout = self.layout()
        assert isinstance(layout, QBoxLayout)
        layout.addWidget(self._holder, 1)
        self._holder.show()
        self.setFocusProxy(view)
        self._fit_notices()
        return view

    def _close(self) -> None:
        self.detach()
        if self._holder:
            self.setFocusProxy(self.display)
            self._holder.hide()
            self._holder.deleteLater()
        self.terminal = self._holder = None
        self._unsent.clear()
        self._notices = []
        self.display.setMinimumHeight(0)
        self.display.setMaximumHeight(_ANY_HEIGHT)
        self.display.show()

    def _drop_setup_log(self) -> None:
        """Once the program has started, the install went well, and its log would only take room."""
        if self._size and not all(line.source.is_helse for line in self.display.transcript.lines):
            notices, self._notices = self._notices, []
            super().clear()
            for text, warning in notices:
                self.notice(text, warning=warning)
            self._fit_notices()

    def _fit_notices(self) -> None:
        if self.terminal:
            lines, metrics = self.display.transcript.lines, self.display.fontMetrics()
            width = max(self.width() - 60, 1)
            last = islice(reversed(lines), _MAX_NOTICE_ROWS)
            rows = sum(1 + metrics.horizontalAdvance(line.text) // width for line in last)
            self.display.setFixedHeight(min(rows, _MAX_NOTICE_ROWS) * (metrics.lineSpacing() + 2) + 14)
            self.display.setVisible(bool(rows))

    def _note_overflow(self) -> None:
        if self.terminal and self.terminal.emulator.is_full:
            self.show_cut("Showing the end of the output.")

    def _tell_size(self) -> None:
        """At once, but only now and then while the window's edge is dragged."""
        if self.terminal and self._size and self._size.size != self.terminal.screen_size:
            self._size.resize(*self.terminal.screen_size)
            self._resizing.start()

    def _send(self, data: bytes) -> None:
        self._unsent += data
        self._typed.set()

    async def _keep_sending(self, run: Run) -> None:
        while await self._typed.wait():
            self._typed.clear()
            data, self._unsent = bytes(self._unsent), bytearray()
            if data:
                await run.write(data)

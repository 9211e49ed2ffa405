"""One tab's run."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from enum import Enum, auto

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from helse_desktop.model.events import Stage, StageStarted
from helse_desktop.service.exports.runs import Run, Terminal
from helse_desktop.ui.terminal import load_terminal
from helse_desktop.ui.widgets.tasks import Tasks


class Phase(Enum):
    IDLE = auto()  # there is no plan: no code, or a problem
    UNAVAILABLE = auto()
    REFUSED = auto()
    READY = auto()
    NEEDS_APPROVAL = auto()
    PREPARING = auto()
    RUNNING = auto()

    @property
    def is_busy(self) -> bool:
        return self in (Phase.PREPARING, Phase.RUNNING)


class Runner(QObject):
    """It has one live run at a time, and outlives its tab until that run is in history."""

    changed = Signal()
    run_started = Signal(object)  # Run
    events_arrived = Signal(object)  # list[Event]
    run_ended = Signal(object)  # RunResult

    def __init__(self, parent: QObject, tab: QWidget) -> None:
        super().__init__(parent)
        self.tab: QWidget | None = tab  # None once it is closed
        self.run: Run | None = None  # the live run, or the last one
        self.busy: Phase | None = None
        self.terminal: Terminal | None = None  # that run's
        self._is_following = False
        self._tasks = Tasks(self)

    @property
    def live_run(self) -> Run | None:
        return self.run if self.run and not self.run.ended else None

    def begin(self, start: Callable[[], Awaitable[Run | None]]) -> None:
        """Follow the run that `start` returns, if it returns one. Nothing happens while another is going."""
        if not self.busy:
            self.terminal = None
            self._set_busy(Phase.PREPARING)
            self._tasks.start(self._follow(start), key="run").add_done_callback(self._finished)

    async def new_terminal(self) -> Terminal:
        """For the run that is being started. The view that shows it sets its size."""
        await load_terminal()
        self.terminal = Terminal(0, 0)
        return self.terminal

    def stop(self) -> None:
        if self.run is not None and self._is_following:
            self.run.stop()
        elif self.busy:
            self._tasks.cancel("run")

    def close(self) -> None:
        self.tab = None
        self.stop()
        if not self.busy:
            self.deleteLater()

    async def _follow(self, start: Callable[[], Awaitable[Run | None]]) -> None:
        if (run := await start()) is None:
            return
        self.run, self._is_following = run, True
        self.run_started.emit(run)
        async for events in run.follow():
            self.events_arrived.emit(events)
            if self.busy is Phase.PREPARING and StageStarted(Stage.EXECUTE) in events:
                self._set_busy(Phase.RUNNING)
        self.run_ended.emit(await run.wait())

    def _finished(self, _: asyncio.Task[None]) -> None:
        self._is_following = False
        self._set_busy(None)
        if self.tab is None:
            self.deleteLater()

    def _set_busy(self, phase: Phase | None) -> None:
        self.busy = phase
        self.changed.emit()

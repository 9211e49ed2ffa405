"""The steps of every agent, kept current. It is woken by a file that their servers write, and never polls when idle."""

from __future__ import annotations

import asyncio
import contextlib

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from helse_desktop.base.errors import InputError
from helse_desktop.model.agent_steps import Answer, Step
from helse_desktop.model.events import Status
from helse_desktop.service.core import Service
from helse_desktop.service.exports.agents import KEPT_STEPS
from helse_desktop.service.exports.listing import RunSummary
from helse_desktop.ui.widgets.tasks import Tasks

_LOOK_FOR_THE_DEAD_MS = 2000


class Feed(QObject):
    changed = Signal()
    arrived = Signal(object)  # a Step that has begun, or was under way, since the window opened
    asked = Signal(object)  # a Step that has begun to wait for the person

    def __init__(self, service: Service, parent: QObject) -> None:
        super().__init__(parent)
        self.steps: dict[str, Step] = {}  # oldest first
        self.to_review: RunSummary | None = None  # the run that has the changes of the agent that last made any
        self._service = service
        self._tasks = Tasks(self)
        self._revision: int | None = None
        self._answered: set[str] = set()
        self._stale = asyncio.Event()
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self.refresh)
        # A server that is killed writes nothing, so this looks again for as long as a step is under way.
        self._vigil = QTimer(self, singleShot=True, interval=_LOOK_FOR_THE_DEAD_MS)
        self._vigil.timeout.connect(self.refresh)

    @property
    def waiting(self) -> list[Step]:
        return [step for step in self.steps.values() if self.is_open(step)]

    def is_open(self, step: Step) -> bool:
        return step.is_waiting and step.id not in self._answered

    async def follow(self) -> None:
        """Until it is cancelled, agents ask in this window."""
        marker = str(await self._service.agents.attend())
        while True:
            if marker not in self._watcher.files():  # Watched before it is read, so that no change falls between.
                self._watcher.addPath(marker)
            self._stale.clear()
            await self._read()
            await self._stale.wait()

    def refresh(self) -> None:
        self._stale.set()

    def answer(self, step: Step, answer: Answer) -> None:
        self._tasks.start(self._answer(step, answer))

    async def _answer(self, step: Step, answer: Answer) -> None:
        await self._service.agents.answer(step, answer)
        self._answered.add(step.id)
        self.changed.emit()

    async def _read(self) -> None:
        is_first = self._revision is None
        steps, self._revision = await self._service.agents.steps_since(self._revision or 0)
        known = {step.id for step in self.steps.values() if step.is_waiting}
        asked = [step for step in steps if step.is_waiting and step.id not in known]
        self.steps = dict(sorted((self.steps | {step.id: step for step in steps}).items()))
        for old in [step.id for step in self.steps.values() if step.status is not Status.RUNNING][:-KEPT_STEPS]:
            del self.steps[old]
        self._answered &= self.steps.keys()
        self.to_review = await self._find_changes()
        if any(step.status is Status.RUNNING for step in self.steps.values()):
            self._vigil.start()
        self.changed.emit()
        if news := [step for step in steps if not is_first or step.status is Status.RUNNING]:
            self.arrived.emit(news[-1])
        if asked:
            self.asked.emit(asked[0])

    async def _find_changes(self) -> RunSummary | None:
        if step := next((step for step in reversed(self.steps.values()) if step.has_changes), None):
            with contextlib.suppress(InputError):  # It has been deleted.
                run = await self._service.history.summary(await self._service.agents.newest_of(step.run_id), None)
                return run if run.pending else None
        return None

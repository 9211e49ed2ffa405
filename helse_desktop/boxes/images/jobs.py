"""Slow, blocking work on the engine, followed and cancelled from the event loop."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import queue
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from helse_desktop.base.threads import abandon_if_set, uncancellable
from helse_desktop.model.events import Emit, Event, SetupOutput

T = TypeVar("T")

_DELIVERY_INTERVAL_S = 0.04
_BACKLOG_EVENTS = 2000


class Job:
    """The worker's end. A step that floods its log is slowed to the pace of whoever follows it."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()
        self._events: queue.Queue[Event] = queue.Queue(_BACKLOG_EVENTS)
        self._interrupts: list[Callable[[], None]] = []

    def emit(self, event: Event) -> None:
        while not self.cancelled.is_set():
            with contextlib.suppress(queue.Full):
                self._events.put(event, timeout=_DELIVERY_INTERVAL_S)
                return

    def log(self, untrusted_text: str) -> None:
        self.emit(SetupOutput(untrusted_text))

    def check(self) -> None:
        abandon_if_set(self.cancelled)

    @contextlib.contextmanager
    def interruptible(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """While inside, cancelling calls `interrupt` from another thread."""
        self._interrupts.append(interrupt)
        try:
            self.check()
            yield
            self.check()
        finally:
            self._interrupts.remove(interrupt)

    def cancel(self) -> None:
        self.cancelled.set()
        for interrupt in list(self._interrupts):
            interrupt()

    def deliver(self, emit: Emit) -> None:
        waiting = [self._events.get() for _ in range(self._events.qsize())]
        for is_log, events in itertools.groupby(waiting, lambda event: isinstance(event, SetupOutput)):
            if is_log:
                emit(SetupOutput("".join(event.untrusted_text for event in events if isinstance(event, SetupOutput))))
            else:
                for event in events:
                    emit(event)


async def run_job(work: Callable[[Job], T], emit: Emit) -> T:
    """Run `work` in a thread, calling `emit` on the loop. When cancelled, interrupt it and wait for its end."""
    job = Job()
    task = asyncio.ensure_future(asyncio.to_thread(work, job))
    try:
        while not task.done():
            await asyncio.wait([task], timeout=_DELIVERY_INTERVAL_S)
            job.deliver(emit)
    except BaseException:
        job.cancel()
        await uncancellable(asyncio.gather(task, return_exceptions=True))
        raise
    return task.result()

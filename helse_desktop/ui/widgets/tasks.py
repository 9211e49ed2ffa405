"""The owner of a widget's asyncio tasks."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from PySide6.QtCore import QObject
from shiboken6 import isValid

from helse_desktop.base.errors import HelseError

_log = logging.getLogger(__name__)
_LONGEST_HOLD_S = 1
_held: list[asyncio.Event] = []


class Tasks(QObject):
    """Tasks that end with `owner`. A HelseError goes to `on_error`, or else to the nearest ancestor that has one."""

    def __init__(self, owner: QObject, on_error: Callable[[HelseError], object] | None = None) -> None:
        super().__init__(owner)
        self._on_error = on_error
        self._by_key: dict[str, asyncio.Task[Any]] = {}
        running: set[asyncio.Task[Any]] = set()
        self._running = running
        # No method of this object can be called by then, so the slot holds only the set.
        self.destroyed.connect(lambda: [task.cancel() for task in running])

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def start(self, work: Coroutine[Any, Any, Any], *, key: str = "") -> asyncio.Task[Any]:
        """Run `work`. With a `key`, it replaces the task of that key, so that the latest request wins."""
        task = asyncio.ensure_future(_after(_held[-1], work) if _held else work)
        if _held:
            task.add_done_callback(lambda _: work.close())  # It may be cancelled before it has begun.
        if key:
            self.cancel(key)
            self._by_key[key] = task
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def cancel(self, key: str = "") -> None:
        """Cancel the task of `key`, or all of them."""
        if not key:
            for task in self._running:
                task.cancel()
        elif key in self._by_key:
            self._by_key.pop(key).cancel()

    async def close(self) -> None:
        self.cancel()
        await asyncio.gather(*self._running - {asyncio.current_task()}, return_exceptions=True)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if task.cancelled() or (error := task.exception()) is None:
            return
        handler = self._handler()
        if handler is None or not isinstance(error, HelseError):
            _log.error("A task of the window failed", exc_info=error)
        if handler is not None:
            handler(error if isinstance(error, HelseError) else _unexpected(error))

    def _handler(self) -> Callable[[HelseError], object] | None:
        ancestor = self.parent() if self._on_error is None and isValid(self) else None
        while ancestor is not None:
            for child in ancestor.children():
                if isinstance(child, Tasks) and child._on_error is not None:
                    return child._on_error
            ancestor = ancestor.parent()
        return self._on_error if isValid(self) else None


@contextlib.contextmanager
def tasks_held() -> Iterator[None]:
    """Tasks that are started inside it begin only at its end, so that what they load does not hold up a frame."""
    _held.append(released := asyncio.Event())
    asyncio.get_running_loop().call_later(_LONGEST_HOLD_S, released.set)  # A slow start may need them.
    try:
        yield
    finally:
        _held.remove(released)
        released.set()


async def _after(released: asyncio.Event, work: Coroutine[Any, Any, Any]) -> Any:
    await released.wait()
    return await work


async def close_tasks(root: QObject) -> None:
    """Cancel and await the tasks of `root` and of everything inside it. None of them may be the caller."""
    # A task that ends can start another, as a page does that refreshes itself after a cancelled build.
    while busy := [tasks for tasks in root.findChildren(Tasks) if tasks.busy]:
        await asyncio.gather(*(tasks.close() for tasks in busy))


def _unexpected(error: BaseException) -> HelseError:
    return HelseError(f"Helse met an error of its own: {type(error).__name__}: {error}", "Please report it.")

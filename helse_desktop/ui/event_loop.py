"""The asyncio loop that runs on Qt's. It is qasync's, with what version 0.28 lacks for Python 3.14 and later."""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import Callable
from typing import Any

import PySide6.QtWidgets  # noqa: F401 - first, or qasync would take any PyQt that it finds
import qasync

_Callback = Callable[..., object]
_Context = contextvars.Context | None


class EventLoop(qasync.QEventLoop):  # type: ignore[misc]
    def call_later(self, delay: float, callback: _Callback, *args: Any, context: _Context = None) -> Any:
        # qasync's own calls `asyncio.iscoroutinefunction`, which warns from Python 3.14.
        return self._add_callback(asyncio.Handle(callback, args, self, context), delay)

    # From Python 3.15, a transport names the context of its callbacks.
    def _add_reader(self, fd: int, callback: _Callback, *args: Any, context: _Context = None) -> None:
        super()._add_reader(fd, *_within(context, callback), *args)

    def _add_writer(self, fd: int, callback: _Callback, *args: Any, context: _Context = None) -> None:
        super()._add_writer(fd, *_within(context, callback), *args)


def _within(context: _Context, callback: _Callback) -> tuple[_Callback, ...]:
    return (callback,) if context is None else (context.run, callback)

"""Keeps Python's cycle collector on the window's thread.

Left alone, it runs on whichever thread happens to allocate. If that is a worker and the garbage holds a Qt object,
the object is destroyed on the wrong thread, its timers stay registered, and the next tick crashes the process.
"""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

from PySide6.QtCore import QAbstractEventDispatcher

_YOUNG_OBJECTS = 5000
_YOUNG_PER_MIDDLE = 2  # Few, since a long script's syntax tree would otherwise be gone through in one long pause.
_MIDDLE_PER_FULL = 150


@contextlib.contextmanager
def collecting_on_this_thread() -> Iterator[None]:
    """It looks whenever the event loop wakes, so an idle window needs no timer."""
    dispatcher = QAbstractEventDispatcher.instance()
    assert dispatcher is not None
    gc.disable()
    dispatcher.awake.connect(_collect_if_due)
    try:
        yield
    finally:
        dispatcher.awake.disconnect(_collect_if_due)
        gc.enable()


def _collect_if_due() -> None:
    young, middle, old = gc.get_count()
    if young > _YOUNG_OBJECTS:
        gc.collect(2 if old > _MIDDLE_PER_FULL else 1 if middle > _YOUNG_PER_MIDDLE else 0)

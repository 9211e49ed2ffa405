"""Runs the event loop, from opening the window until nothing of it is left running."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import signal
from pathlib import Path

from PySide6.QtWidgets import QApplication

from helse_desktop.service.core import Service
from helse_desktop.ui.event_loop import EventLoop
from helse_desktop.ui.shell.lifecycle import close_window, may_close, open_window, warm_up
from helse_desktop.ui.theme.current import theme
from helse_desktop.ui.theme.icons import app_icon
from helse_desktop.ui.widgets.garbage import collecting_on_this_thread


def run_main_loop(app: QApplication, target: Path | None) -> None:
    app.setApplicationName("Helse Desktop")
    app.setDesktopFileName("helse-desktop")
    app.setWindowIcon(app_icon())
    app.setQuitOnLastWindowClosed(False)  # The loop has to outlive the window, to stop runs and builds.
    theme().install(app, styled=False)
    gc.freeze()
    with collecting_on_this_thread(), EventLoop(app) as loop:
        asyncio.set_event_loop(loop)
        loop.run_until_complete(_open_until_closed(target))


async def _open_until_closed(target: Path | None) -> None:
    try:
        current_folder = Path.cwd()
    except OSError:  # It has been deleted.
        current_folder = Path.home()
    opening = asyncio.create_task(open_window(Service(stays_open=True), target, current_folder))
    with contextlib.suppress(NotImplementedError):  # Windows
        for number in (signal.SIGINT, signal.SIGTERM):  # One that comes during the start takes effect after it.
            asyncio.get_running_loop().add_signal_handler(
                number, opening.add_done_callback, lambda opened: opened.result().closed.set()
            )
    window = await opening
    gc.freeze()  # All of this lives as long as the window, so a full collection need not stall on it.
    window.tasks.start(warm_up(window))
    try:
        while await window.closed.wait() and not await may_close(window):
            window.closed.clear()
    finally:
        await close_window(window)
        # As `asyncio.run` does. A probe that several callers share, for one, outlives those that were cancelled.
        while left := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in left:
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)

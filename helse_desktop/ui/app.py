"""`helse-desktop [FILE|FOLDER]`."""

from __future__ import annotations

import argparse
import asyncio
import builtins
import contextlib
import gc
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from helse_desktop.base.allocator import share_one_heap
from helse_desktop.base.compile_cache import keep_what_imports_compile
from helse_desktop.base.direct_imports import import_directly
from helse_desktop.base.login_path import adopt_login_path
from helse_desktop.base.version import __version__

# Each of the many calls between Qt and Python in one frame can wait this long for a busy worker thread.
SWITCH_INTERVAL_S = 0.0005
_HEADLESS = "`helse` does the same work on the command line."


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="helse-desktop", description="Open the Helse window.", epilog=_HEADLESS)
    parser.add_argument("target", nargs="?", type=Path, metavar="FILE|FOLDER", help="a script to open, or a project")
    parser.add_argument("--version", action="version", version=f"Helse Desktop {__version__}")
    target = parser.parse_args(arguments).target
    # Without a display, Qt would abort the process with a message about its plug-ins.
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        parser.exit(1, f"There is no display to open a window on. {_HEADLESS}\n")
    import_directly()
    adopt_login_path()
    share_one_heap()
    gc.disable()  # Starting makes many objects and little garbage.
    try:
        keep_what_imports_compile("window", also_of="PySide6")
        from PySide6.QtWidgets import QApplication
    except ModuleNotFoundError:
        parser.exit(1, f"This Helse was installed without PySide6, so it has no window. {_HEADLESS}\n")
    except ImportError as error:
        parser.exit(1, f"Qt cannot be loaded: {error}. Install the system library that it names. {_HEADLESS}\n")
    # PySide reads the source of each module that is imported after it, to look for a feature that Helse never uses.
    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)
    from helse_desktop.ui.event_loop import EventLoop
    from helse_desktop.ui.theme.current import theme
    from helse_desktop.ui.theme.icons import app_icon
    from helse_desktop.ui.widgets.garbage import collecting_on_this_thread

    app = QApplication(["helse-desktop"])
    app.setApplicationName("Helse Desktop")
    app.setDesktopFileName("helse-desktop")
    app.setWindowIcon(app_icon())
    app.setQuitOnLastWindowClosed(False)  # The loop has to outlive the window, to stop runs and builds.
    theme().install(app, styled=False)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    with collecting_on_this_thread(), EventLoop(app) as loop:
        asyncio.set_event_loop(loop)
        loop.run_until_complete(_live(target))
    return 0


async def _live(target: Path | None) -> None:
    from helse_desktop.service.core import Service
    from helse_desktop.ui.shell.lifecycle import close_window, may_close, open_window, warm_up

    try:
        current_folder = Path.cwd()
    except OSError:  # It has been deleted.
        current_folder = Path.home()
    gc.freeze()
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

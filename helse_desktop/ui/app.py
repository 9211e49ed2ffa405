"""`helse-desktop [FILE|FOLDER]`. Starting is mostly imports, so what makes those quicker comes before them."""

from __future__ import annotations

import builtins
import gc
import os
import sys
from collections.abc import Sequence

from helse_desktop.base.direct_imports import import_directly

# Each of the many calls between Qt and Python in one frame can wait this long for a busy worker thread.
SWITCH_INTERVAL_S = 0.0005
_HEADLESS = "`helse` does the same work on the command line."


def main(arguments: Sequence[str] | None = None) -> int:
    gc.disable()  # Starting makes many objects and little garbage.
    import_directly()
    from helse_desktop.base.compile_cache import import_keeping_sources, keep_what_imports_compile

    kept = keep_what_imports_compile("window")
    import argparse
    from pathlib import Path

    from helse_desktop.base.allocator import share_one_heap
    from helse_desktop.base.login_path import adopt_login_path
    from helse_desktop.base.version import __version__

    parser = argparse.ArgumentParser(prog="helse-desktop", description="Open the Helse window.", epilog=_HEADLESS)
    parser.add_argument("target", nargs="?", type=Path, metavar="FILE|FOLDER", help="a script to open, or a project")
    parser.add_argument("--version", action="version", version=f"Helse Desktop {__version__}")
    target = parser.parse_args(arguments).target
    # Without a display, Qt would abort the process with a message about its plug-ins.
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        parser.exit(1, f"There is no display to open a window on. {_HEADLESS}\n")
    adopt_login_path()
    share_one_heap()
    try:
        import_keeping_sources("PySide6", kept)
        from PySide6.QtWidgets import QApplication
    except ModuleNotFoundError:
        parser.exit(1, f"This Helse was installed without PySide6, so it has no window. {_HEADLESS}\n")
    except ImportError as error:
        parser.exit(1, f"Qt cannot be loaded: {error}. Install the system library that it names. {_HEADLESS}\n")
    # PySide reads the source of each module that is imported after it, to look for a feature that Helse never uses.
    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)
    from helse_desktop.ui.main_loop import run_main_loop

    sys.setswitchinterval(SWITCH_INTERVAL_S)
    run_main_loop(QApplication(["helse-desktop"]), target)
    return 0

"""A real terminal, on Ghostty's emulator.

`emulator` holds the screen and `rows` reads it, neither with Qt. `painter` draws a row, `keys` and `pointer` turn what
a person does into bytes or a selection, and `view` is the widget. All of those need `await load_terminal()` first.
"""

from __future__ import annotations

import asyncio
import importlib
import sys

HAS_TERMINAL = sys.platform != "win32"  # The emulator has no build for Windows.


async def load_terminal() -> None:
    """The emulator's binding takes a third of a second to import, which would stall the window."""
    await asyncio.to_thread(importlib.import_module, "pyghostty")

"""How long the window's terminal stalls under floods of output. See `window_stalls.py` for what is measured.

    python benchmarks/terminal_stalls.py

Each case is set against parsing and drawing one batch at once, in the same run.
"""

import asyncio
import os
import random
import sys
import tempfile
from pathlib import Path

import qasync
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QApplication
from window_stalls import BATCH, Stalls, until

from helse_desktop.service.core import Service
from helse_desktop.ui.app import SWITCH_INTERVAL_S
from helse_desktop.ui.running.runner import Phase
from helse_desktop.ui.shell.lifecycle import close_window, open_window, warm_up
from helse_desktop.ui.terminal import load_terminal
from helse_desktop.ui.theme.current import theme
from helse_desktop.ui.widgets.garbage import collecting_on_this_thread


def floods(rows, columns):
    shade = random.Random(0).randrange
    noise = "".join(f"\x1b[38;2;{shade(256)};{shade(256)};0;48;5;{shade(256)}mx" for _ in range(rows * columns))
    return {
        "a colour for each cell": f"\x1b[H{noise}" * 30,
        "1,000,000 lines": "".join(f"{number}\r\n" for number in range(1_000_000)),
        "1,000,000 coloured lines": "".join(f"\x1b[3{n % 8}mrow\x1b[0m {n}\r\n" for n in range(1_000_000)),
        "one 50 MB line": "x" * 50_000_000,
        "wide characters": "日本語のテキスト😀" * 500_000,
        "codes that fill the screen": "x\x1b[65535b\x1b#8\x1bc" * 2000,
        "questions to the terminal": "\x1b[6n" * 500_000,
    }


async def main():
    with Stalls() as stalls:
        await load_terminal()
    stalls.report("terminal: loading the emulator")
    from helse_desktop.ui.terminal.rows import Snapshot
    from helse_desktop.ui.terminal.view import TerminalView

    view = TerminalView()
    view.resize(1280, 720)
    view.show()
    view.set_live(True)
    view.write("warm up 日😀".encode())
    await asyncio.sleep(0.5)
    cases = {name: text.encode() for name, text in floods(*view.screen_size).items()}
    picture = view.grab()
    with Stalls() as plain, QPainter(picture) as painter:
        view.emulator.feed(cases["a colour for each cell"][:BATCH])
        for row in Snapshot().take(view.emulator, whole=True):
            view.grid.paint(painter, row, view.screen_size[1])
    plain.report("plain: one batch of colours at once")
    for name, data in cases.items():
        with Stalls() as stalls:
            for start in range(0, len(data), BATCH):
                view.write(data[start : start + BATCH])
                await asyncio.sleep(0)
            while not view.is_drawn:
                await asyncio.sleep(0.01)
        stalls.report(f"terminal: {name}", plain)
    view.write(cases["one 50 MB line"][:5_000_000])
    await asyncio.sleep(1)
    with Stalls() as stalls:
        for width in range(1280, 600, -40):
            view.resize(width, 720)
            await asyncio.sleep(0.03)
    stalls.report("terminal: resizing a full scroll-back", plain)
    view.close()
    with tempfile.TemporaryDirectory() as folder:
        await in_the_window(Path(folder), plain)


async def in_the_window(folder, plain):
    (folder / "project").mkdir()
    service = Service({**os.environ, "HELSE_HOME": str(folder / "home")}, stays_open=True)
    window = await open_window(service, folder / "project", folder)
    await warm_up(window)
    window.terminals.open_shell()
    await until(lambda: window.terminals.pages and window.terminals.pages[0].runner.busy is Phase.RUNNING)
    view = window.terminals.pages[0].panel.console.terminal
    await asyncio.sleep(2)
    with Stalls() as stalls:
        view.paste_text("seq 1000000; printf '\\e[?1049h'")  # The other screen marks the end.
        view.send(b"\r")
        await until(lambda: view.emulator.is_on_other_screen and view.is_drawn)
    stalls.report("window: a shell prints 1,000,000 lines", plain)
    await close_window(window)


if __name__ == "__main__":
    app = QApplication([])
    app.setQuitOnLastWindowClosed(False)
    theme().install(app)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    with collecting_on_this_thread(), qasync.QEventLoop(app) as loop:
        loop.run_until_complete(main())

"""How long the window stalls under a flood of output, and under a long file.

    python benchmarks/window_stalls.py [window] [console]

A stall is the longest gap between the ticks of a 2 ms timer. Each case is set against a plain Qt text area, or the
plain way of colouring, in the same run. "CPU" is the most processor time spent within one gap, which a busy machine
inflates less. It counts every thread, since a worker that holds the interpreter's lock stalls the window too. "Peak" is
the process's resident memory. The window's cases come first, so that the plain ones do not count towards it.
"""

import asyncio
import gc
import os
import sys
import tempfile
import time
from pathlib import Path

import psutil
import qasync
from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QPlainTextEdit

from helse_desktop.base.allocator import share_one_heap
from helse_desktop.service.core import Service
from helse_desktop.ui.app import SWITCH_INTERVAL_S
from helse_desktop.ui.console.view import Console
from helse_desktop.ui.shell.lifecycle import close_window, open_window, warm_up
from helse_desktop.ui.theme.current import theme
from helse_desktop.ui.theme.syntax import find_lexer, spans_by_line
from helse_desktop.ui.widgets.garbage import collecting_on_this_thread

BATCH = 256 * 1024  # the most that a run hands its readers at once
RUNS = {
    "one line": "print(1)",
    "1,000,000 lines": "for number in range(1_000_000):\n    print(number)",
    "one 5 MB line": "print('x' * 5_000_000)",
    "10,000,000 lines": "for start in range(10_000):\n    print('\\n'.join(map(str, range(start, start + 1000))))",
    "one 50 MB line": "print('x' * 50_000_000)",
}


class Stalls:
    def __enter__(self):
        self.worst = self.worst_cpu = 0
        self._process, self._peak, self._ticks = psutil.Process(), 0, 0
        self._started = self._last = time.perf_counter()
        self._last_cpu = time.process_time()
        self._timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self._timer.start()
        return self

    def __exit__(self, *_):
        self._tick()
        self._timer.stop()
        self.seconds = time.perf_counter() - self._started
        self._note_memory()

    def _tick(self):
        now, cpu = time.perf_counter(), time.process_time()
        self.worst, self.worst_cpu = max(self.worst, now - self._last), max(self.worst_cpu, cpu - self._last_cpu)
        self._last, self._last_cpu = now, cpu
        self._ticks += 1
        if self._ticks % 20 == 0:
            self._note_memory()

    def _note_memory(self):
        self._peak = max(self._peak, self._process.memory_info().rss)

    def report(self, name, plain=None):
        ratio = f"  {plain.worst / self.worst:5.0f}x shorter" if plain else ""
        sys.stdout.write(
            f"{name:44} stall {self.worst * 1000:6.0f} ms (CPU {self.worst_cpu * 1000:5.0f})"
            f"  all {self.seconds:5.1f} s  peak {self._peak / 2**20:4.0f} MB{ratio}\n"
        )


async def shown(widget):
    widget.resize(1000, 500)
    widget.show()
    await asyncio.sleep(0.3)
    return widget


async def flood(console, text, times=1):
    console.clear()
    with Stalls() as stalls:
        for _ in range(times):
            for start in range(0, len(text), BATCH):
                console.write(text[start : start + BATCH])
                await asyncio.sleep(0)
        while not console.display.is_drawn:
            await asyncio.sleep(0.01)
    return stalls


async def console_cases():
    lines = "".join(f"{number}\n" for number in range(1_000_000))
    coloured = "".join(f"\x1b[3{number % 8}mrow\x1b[0m {number}\n" for number in range(1_000_000))
    area = await shown(QPlainTextEdit(readOnly=True, maximumBlockCount=10_000))
    with Stalls() as plain:
        area.appendPlainText(lines[:BATCH])
        await asyncio.sleep(0.05)
    area.close()
    plain.report("plain Qt: one batch of lines")
    console = await shown(Console())
    await flood(console, "warm up\n")
    (await flood(console, lines)).report("console: 1,000,000 lines", plain)
    (await flood(console, lines, 20)).report("console: 20,000,000 lines", plain)
    (await flood(console, coloured)).report("console: 1,000,000 coloured lines", plain)
    (await flood(console, "x" * 5_000_000)).report("console: one 5 MB line", plain)
    (await flood(console, "\r 50%|#####     |" * 500_000)).report("console: 500,000 progress updates", plain)
    console.close()


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


async def window_cases(folder):
    source = "".join(
        f"def f{n}(path):\n    # Number {n}.\n    rows = [len(x) * {n} for x in path]\n    return rows\n"
        for n in range(2500)
    )
    (folder / "project").mkdir()
    (folder / "project/long.py").write_text(source)
    with Stalls() as plain:
        list(spans_by_line(source, find_lexer("long.py")))
    plain.report("plain: lexing 10,000 lines at once")
    service = Service({**os.environ, "HELSE_HOME": str(folder / "home")}, stays_open=True)
    with Stalls() as stalls:
        window = await open_window(service, folder / "project", folder)
        controller = window.controller
        await until(lambda: controller.probes and controller.is_current)
    stalls.report("window: opening, up to the first audit")
    gc.freeze()
    with Stalls() as stalls:
        await warm_up(window)
    stalls.report("window: building the panels out of sight")
    with Stalls() as stalls:
        edit = (await window.documents.open(folder / "project/long.py")).edit
        await until(lambda: controller.is_current and edit.highlighter.is_done)
    stalls.report("editor: open, colour, audit 10,000 lines", plain)
    edit.go_to_line(9000)
    with Stalls() as stalls:
        for character in "  # typed at a good pace, and then a pause":
            QTest.keyClicks(edit, character)
            await asyncio.sleep(0.06)
    stalls.report("editor: typing in them", plain)
    with Stalls() as stalls:
        await until(lambda: controller.is_current and edit.highlighter.is_done)
    stalls.report("editor: the audit after typing", plain)
    QApplication.clipboard().setText(source)
    edit = window.documents.new().edit
    await until(lambda: controller.is_current)
    with Stalls() as stalls:
        edit.paste()
        await until(lambda: controller.is_current and edit.highlighter.is_done)
    stalls.report("editor: pasting 10,000 lines", plain)
    for name, code in RUNS.items():
        window.documents.new(code)
        await until(lambda: controller.is_current)
        await asyncio.sleep(2)
        with Stalls() as stalls:
            controller.approve()
            await until(lambda: not controller.phase.is_busy and window.results.panel.console.display.is_drawn)
        result = window.results.panel.result
        stalls.report(f"{result.level} run: {name} ({result.status})")
    await asyncio.sleep(3)
    before = time.process_time()
    await asyncio.sleep(5)
    sys.stdout.write(f"idle after those runs: {(time.process_time() - before) / 5:.2%} of one core\n")
    await close_window(window)


async def main():
    parts = sys.argv[1:] or ["window", "console"]
    if "window" in parts:
        with tempfile.TemporaryDirectory() as folder:
            await window_cases(Path(folder))
    if "console" in parts:
        await console_cases()


if __name__ == "__main__":
    share_one_heap()
    app = QApplication([])
    app.setQuitOnLastWindowClosed(False)
    theme().install(app)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    with collecting_on_this_thread(), qasync.QEventLoop(app) as loop:
        loop.run_until_complete(main())

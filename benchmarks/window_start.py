"""How long the window takes to start, and what it costs while idle.

    python benchmarks/window_start.py [ROUNDS]

Each case is a new process, timed from its launch, and the cases take turns. "Usable" is the first frame in which the
editor shows the script and has the keyboard. "Qt and asyncio" is the least that any window of this kind costs: a text
area on a qasync loop. CPU is the processor time of all threads, which other programs on a busy machine do not inflate.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

IDLE_S = 5
MARK = """
import os, time
def mark(name):
    os.write(1, f"{name}|{time.time()}|{time.process_time()}\\n".encode())
"""
EMPTY = """
from PySide6.QtWidgets import QApplication, QWidget
class Window(QWidget):
    def paintEvent(self, event):
        mark("an empty PySide6 window")
        os._exit(0)
app, window = QApplication([]), Window()
window.resize(1360, 860)
window.show()
app.exec()
"""
LEAST = """
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QPlainTextEdit
import qasync
class Window(QPlainTextEdit):
    def paintEvent(self, event):
        super().paintEvent(event)
        mark("Qt and asyncio, with a text area")
        os._exit(0)
app, window = QApplication([]), Window("print(1)")
window.resize(1360, 860)
window.show()
qasync.QEventLoop(app).run_forever()
"""
HELSE = """
import sys
from helse_desktop.ui import app

def watch(interval_s):
    set_interval(interval_s)
    import asyncio
    from helse_desktop.ui.editor.code_edit import CodeEdit
    paint = CodeEdit.paintEvent

    async def go_on(window):
        while not (window.controller.probes and window.controller.preview.plan):
            await asyncio.sleep(0.005)
        mark("Helse: audited, and every level probed")
        if idle_s := int(sys.argv[2]):
            await asyncio.sleep(5)
            before = time.process_time()
            await asyncio.sleep(idle_s)
            os.write(1, f"idle|0|{(time.process_time() - before) / idle_s}\\n".encode())
        window.close()

    def first_paint(edit, event):
        paint(edit, event)
        if edit.window().focusWidget() is edit and not seen:
            mark("Helse: usable")
            seen.append(edit.window().tasks.start(go_on(edit.window())))

    seen, CodeEdit.paintEvent = [], first_paint

# The app sets this once it has loaded the window. Importing the editor any sooner would change how it is loaded.
set_interval, sys.setswitchinterval = sys.setswitchinterval, watch
app.main(sys.argv[1:2])
"""


def launch(code, folder, idle_s=0):
    """Each mark's name, with the seconds since the launch and the processor time by then."""
    environment = {**os.environ, "HELSE_HOME": str(folder / "home")}
    command = [sys.executable, "-c", MARK + code, folder / "project/script.py", str(idle_s)]
    began = time.time()
    said = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    marks = (line.split("|") for line in said.splitlines())
    return {name: (float(at) - began, float(cpu)) for name, at, cpu in marks}


def main(rounds):
    samples = defaultdict(list)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "project").mkdir()
        (folder / "project/script.py").write_text("import pathlib\n\nprint(list(pathlib.Path().iterdir()))\n")
        idle = launch(HELSE, folder, IDLE_S)["idle"][1]  # This also makes the home, which only a first start does.
        for _ in range(rounds):
            for code in (EMPTY, LEAST, HELSE):
                for name, sample in launch(code, folder).items():
                    samples[name].append(sample)
    medians = {name: [statistics.median(part) for part in zip(*rows, strict=True)] for name, rows in samples.items()}
    empty, empty_cpu = next(iter(medians.values()))
    for name, (wall, cpu) in medians.items():
        sys.stdout.write(
            f"{name:40}{wall * 1000:6.0f} ms {wall / empty:4.1f}x   CPU {cpu * 1000:5.0f} ms {cpu / empty_cpu:4.1f}x\n"
        )
    sys.stdout.write(f"idle: {idle:.2%} of one core\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 9)

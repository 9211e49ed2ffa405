"""How long the window stalls while a large review opens, is coloured and is scrolled.

    python benchmarks/review_stall.py

Each case is set against putting the same patch into a plain Qt text area. See window_stalls.py for what a stall is.
"""

import asyncio
import gc
import sys
import tempfile
from pathlib import Path

import qasync
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QPlainTextEdit
from window_stalls import Stalls, shown

from helse_desktop.base.allocator import share_one_heap
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service
from helse_desktop.ui.app import SWITCH_INTERVAL_S
from helse_desktop.ui.review.panel import ReviewPanel
from helse_desktop.ui.theme.current import theme
from helse_desktop.ui.widgets.garbage import collecting_on_this_thread
from helse_desktop.ui.widgets.tasks import Tasks, close_tasks

LINES = 20_000
CASES = {
    "20,000 lines, every second changed": "sed -i '1~2s/price/cost/' big.py",
    "20,000 lines, all changed": "sed -i 's/price/cost/' big.py",
    "20,000 repeated lines, a tenth changed": "sed -i '1~10s/^/x/' repeated.py",
    "20,000 table rows, all changed": "sed -i 's/Oslo/Bergen/' big.csv",
    "An image of 25 million pixels": "cp big.png new.png",
    "5,000 new files": "mkdir out; for n in $(seq 5000); do echo $n > out/$n.txt; done",
}


async def settled(panel):
    await asyncio.sleep(0.05)
    while any(tasks.busy for tasks in panel.findChildren(Tasks)):
        await asyncio.sleep(0.02)


async def measure(folder):
    project = folder / "project"
    project.mkdir()
    (project / "big.py").write_text("".join(f'total_{n} = tax(price[{n}], "NOK")  # row\n' for n in range(LINES)))
    (project / "repeated.py").write_text("".join(f"step({n * n % 97})\n" for n in range(LINES)))
    (project / "big.csv").write_text("id,city,sold\n" + "".join(f"{n},Oslo,{n % 89}\n" for n in range(LINES)))
    image = QImage(5000, 5000, QImage.Format.Format_RGB32)
    image.fill(0x3B5BDB)
    image.save(str(project / "big.png"))
    del image
    async with Service({"HELSE_HOME": str(folder / "helse"), "PATH": "/usr/bin:/bin"}) as service:
        panel, area = await shown(ReviewPanel(service)), await shown(QPlainTextEdit())
        gc.freeze()  # as the window does
        measured = []
        for name, script in CASES.items():
            plan = await service.prepare(
                Request(script, project=project, options={"level": "host", "language": "bash"})
            )
            result = await (await service.start(plan.request, APPROVED_AHEAD)).wait()
            with Stalls() as stalls:
                panel.show_run(result.id)
                await settled(panel)
                for step in range(40):
                    panel.pages.diff.set_side_by_side(step >= 20)
                    for view in (panel.pages.diff, panel.pages.table):
                        view.verticalScrollBar().setValue(view.verticalScrollBar().maximum() * step // 39)
                    await asyncio.sleep(0.02)
            measured.append((name, result.id, stalls))
        for name, run_id, stalls in measured:  # Afterwards, or the plain area's memory would count in the peaks.
            patch = (await service.reviews.patch(run_id)).decode()
            with Stalls() as plain:
                area.setPlainText(patch)
                await asyncio.sleep(0.2)
            area.clear()
            await asyncio.sleep(0.2)
            stalls.report(name, plain)
        await close_tasks(panel)


if __name__ == "__main__":
    share_one_heap()
    app = QApplication([])
    theme().install(app)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    with tempfile.TemporaryDirectory() as temporary, collecting_on_this_thread(), qasync.QEventLoop(app) as loop:
        loop.run_until_complete(measure(Path(temporary)))

"""Many runs in one process, watching for anything that grows.

    python benchmarks/soak.py [RUNS]

The runs take turns at Jail and Docker, three to one, and end in every way. Exits 1 if something grew.
"""

import asyncio
import gc
import os
import sys
import tempfile
import threading
from pathlib import Path

import psutil

from helse_desktop.base.allocator import share_one_heap
from helse_desktop.boxes.engine import labels
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service

PROGRAMS = [
    ("print(1)", {}, "ok"),
    ("open('out.txt', 'w').write('x' * 1000)", {}, "ok"),
    ("print('y' * 300_000); 1/0", {}, "failed"),
    ("import time; time.sleep(30)", {"timeout": 0.05}, "timed_out"),
    ("import urllib.request as web; web.urlopen('http://refused.invalid')", {}, "failed"),
]
WARM_UP = 100  # Caches and thread pools fill during these.
POOLS = ("asyncio_", "briefly_")  # Each has a fixed largest size, and keeps its idle threads.
MEMORY_SLACK = 1.1  # The allocator does not hand everything back.


async def take_stock(service, has_docker):
    service.expect(None)
    await asyncio.sleep(2)
    gc.collect()
    process, home = psutil.Process(), service.parts.home
    mine = {"label": f"{labels.HOME}={home.id}"}
    return {
        "containers": len(service.parts.engines.connect().api.containers(all=True, filters=mine)) if has_docker else 0,
        "processes": len(process.children(recursive=True)),
        "scratch folders": len(list(home.cache.glob("boxes/*"))),
        # The database keeps as many connections as were ever in use at once.
        "other descriptors": process.num_fds() - sum(".sqlite3" in file.path for file in process.open_files()),
        "other threads": sum(not thread.name.startswith(POOLS) for thread in threading.enumerate()),
        "tasks": len(asyncio.all_tasks()),
        "memory, MB": round(process.memory_info().rss / 2**20),
    }


async def soak(runs, project):
    async with Service(stays_open=True) as service:
        has_docker = (await service.probe())["docker"].available
        # The first count imports the Docker SDK. After the warm-up, that would fill the room in the heap that runs
        # use, and their making new room would pass for growth.
        await take_stock(service, has_docker)
        for number in range(-WARM_UP, runs):
            if number == 0:
                before = await take_stock(service, has_docker)
            code, options, status = PROGRAMS[number % len(PROGRAMS)]
            level = "docker" if has_docker and number % 4 == 0 else "jail"
            plan = await service.prepare(Request(code, project=project, options={"level": level, **options}))
            result = await (await service.start(plan.request, APPROVED_AHEAD)).wait()
            assert result.status == status, result
        return before, await take_stock(service, has_docker)


def main():
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    share_one_heap()  # as the window and the MCP server do
    with tempfile.TemporaryDirectory() as top:
        os.environ["HELSE_HOME"] = f"{top}/helse"
        Path(top, "project").mkdir()
        before, after = asyncio.run(soak(runs, Path(top, "project")))
    print(f"{'':<18}{'before':>8}{f'after {runs} runs':>18}")
    for name in before:
        print(f"{name:<18}{before[name]:>8}{after[name]:>18}")
    before["memory, MB"] *= MEMORY_SLACK
    sys.exit(any(after[name] > before[name] for name in before))


if __name__ == "__main__":
    main()

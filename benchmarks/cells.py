"""A follow-up cell in the kept interpreter, beside running the earlier script again with it.

python benchmarks/cells.py [LEVEL...]      (default: jail docker)
"""

from __future__ import annotations

import asyncio
import os
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from helse_desktop.model.results import RunResult
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service

ROUNDS = 15
READING_S = 1.5
ANALYSIS = "import csv, statistics\nsales = [int(row['sales']) for row in csv.DictReader(open('sales.csv'))]\n"
FOLLOW_UP = "print(statistics.mean(sales))"


async def timed(service: Service, request: Request) -> tuple[float, RunResult]:
    began = time.perf_counter()
    result = await (await service.start(request, APPROVED_AHEAD)).wait()
    assert result.stdout == "499.5\n", (result.message, result.stderr)
    return (time.perf_counter() - began) * 1000, result


async def measure(service: Service, request: Request) -> str:
    fresh = statistics.median([(await timed(service, request))[0] for _ in range(5)])
    _, last = await timed(service, replace(request, may_be_followed=True))
    await asyncio.sleep(READING_S)
    times = []
    for _ in range(ROUNDS):
        took, last = await timed(service, replace(request, code=FOLLOW_UP, may_follow=(last.id,)))
        times.append(took)
    later = statistics.median(times[1:])
    return f"{fresh:9.0f} ms{times[0]:15.0f} ms{later:11.0f} ms{fresh / later:7.1f}x"


async def main(levels: list[str]) -> None:
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as project:
        Path(project, "sales.csv").write_text("sales\n" + "".join(f"{number}\n" for number in range(1000)))
        async with Service({**os.environ, "HELSE_HOME": home}) as service:
            print(f"{'level':8}{'fresh box':>12}{'first follow-up':>18}{'later ones':>14}{'ratio':>8}")
            for level in levels:
                request = Request(ANALYSIS + FOLLOW_UP, project=Path(project), options={"level": level})
                probe = (await service.prepare(request)).probe
                print(f"{level:8}{await measure(service, request) if probe.available else probe.summary}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or ["jail", "docker"]))

"""A command in a session's kept box, beside the same command in a fresh box on the same workspace.

python benchmarks/sessions.py [LEVEL...]      (default: host jail docker)
"""

from __future__ import annotations

import asyncio
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable

from helse_desktop.runner.plan import Plan, Request
from helse_desktop.runner.run import Run
from helse_desktop.service.core import Service

ROUNDS = 9


async def took_ms(start: Callable[[Plan, str], Run], plan: Plan) -> float:
    began = time.perf_counter()
    result = await start(plan, plan.digest).wait()
    assert result.stdout == "hello\n", result.message
    return (time.perf_counter() - began) * 1000


async def main(levels: list[str]) -> None:
    with tempfile.TemporaryDirectory() as home:
        async with Service({**os.environ, "HELSE_HOME": home}) as service:
            await service.workspaces.create("bench")
            print(f"{'level':8}{'fresh box':>12}{'first of a session':>22}{'later ones':>14}{'ratio':>8}")
            for level in levels:
                options = {"level": level, "language": "bash"}
                plan = await service.prepare(Request("echo hello | tee a.txt", workspace="bench", options=options))
                if not plan.probe.available:
                    print(f"{level:8}{plan.probe.summary}")
                    continue
                fresh = statistics.median([await took_ms(service.start, plan) for _ in range(ROUNDS)])
                first = await took_ms(service.sessions.start, plan)
                kept = statistics.median([await took_ms(service.sessions.start, plan) for _ in range(ROUNDS)])
                await service.sessions.stop("bench")
                print(f"{level:8}{fresh:9.0f} ms{first:19.0f} ms{kept:11.0f} ms{fresh / kept:7.1f}x")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or ["host", "jail", "docker"]))

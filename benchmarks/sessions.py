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
from dataclasses import replace

from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service

ROUNDS = 9


async def took_ms(service: Service, request: Request) -> float:
    began = time.perf_counter()
    result = await (await service.start(request, APPROVED_AHEAD)).wait()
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
                in_session = replace(plan.request, keeps_box=True)
                fresh = statistics.median([await took_ms(service, plan.request) for _ in range(ROUNDS)])
                first = await took_ms(service, in_session)
                kept = statistics.median([await took_ms(service, in_session) for _ in range(ROUNDS)])
                await service.sessions.stop("bench")
                print(f"{level:8}{fresh:9.0f} ms{first:19.0f} ms{kept:11.0f} ms{fresh / kept:7.1f}x")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or ["host", "jail", "docker"]))

"""How long a coding agent waits for the step of a turn, beside one `helse exec` that makes the same change.

python benchmarks/coding_agents.py [LEVEL...]      (default: jail docker)
"""

from __future__ import annotations

import asyncio
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service

FILES, ROUNDS = 2000, 7
TURNS = f"TIMEFORMAT=%R; for i in $(seq {ROUNDS}); do echo $i > a.txt; sleep 0.3; time helse-checkpoint; done"


async def main(levels: list[str]) -> None:
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        for number in range(FILES):
            Path(folder, f"{number}.txt").write_text(f"{number}\n")
        Path(home, "config/agents").mkdir(parents=True)
        Path(home, "config/agents/bench.toml").write_text('command = ["bash", "-c"]\nquiet = 300\n')
        async with Service({**os.environ, "HELSE_HOME": home}) as service:
            print(f"{'level':8}{'a turn':>10}{'a run':>12}{'ratio':>8}")
            for level in levels:
                command = Request("echo 0 > a.txt", project=Path(folder), options={"level": level}, is_command=True)
                request = await service.coding_agents.request("bench", [TURNS], command)
                result = await (await service.start(request, APPROVED_AHEAD)).wait()
                assert result.after, result.message
                turn_ms, runs_ms = statistics.median(map(float, result.stderr.split())) * 1000, []
                for _ in range(ROUNDS):
                    began = time.perf_counter()
                    await (await service.start(command, APPROVED_AHEAD)).wait()
                    runs_ms.append((time.perf_counter() - began) * 1000)
                run_ms = statistics.median(runs_ms)
                print(f"{level:8}{turn_ms:7.0f} ms{run_ms:9.0f} ms{turn_ms / run_ms:7.2f}x")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or ["jail", "docker"]))

"""What observing costs: the same run with it and with `--no-observe`, in turns, each in a fresh box.

    python benchmarks/observing.py [--rounds N] [--level LEVEL] [--project DIR COMMAND]

The time is from request to stored result. The processor time is that of Helse and of all that it started, so it counts
the supervisor in Jail, and nothing of a container. The test suite is NumPy's for its polynomials, under pytest; with
`--project`, it is COMMAND in that project. The Python on PATH needs pandas, Matplotlib and pytest. A ratio is the
median of those within a round, since a machine's speed can drift between rounds by more than observing costs.
"""

from __future__ import annotations

import argparse
import asyncio
import operator
import os
import resource
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service

TARGET = 1.1
PLOT = "import pandas as pd\nimport matplotlib.pyplot as plt\nplt.plot(pd.Series([1, 2]))\nplt.savefig('/tmp/p')"
SUITE = "python -m pytest -q --pyargs numpy.polynomial"
LOOKS = 100_000
ONLY_LOOKS = f"import os\nfor _ in range({LOOKS}): os.stat('/usr/lib')"


def processor_s() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


async def timed(service: Service, request: Request, *, observe: bool) -> tuple[float, float]:
    began, used = time.perf_counter(), processor_s()
    run = await service.start(replace(request, options={**request.options, "observe": observe}), APPROVED_AHEAD)
    run.close_stdin()
    result = await run.wait()
    assert (result.exit_code, result.observed.available) == (0, observe), (result.message, result.stderr, result.stdout)
    return time.perf_counter() - began, processor_s() - used


async def medians(service: Service, request: Request, rounds: int) -> list[float]:
    """The time without and with, the processor time without and with, and then the ratio of each."""
    await timed(service, request, observe=True)
    samples: dict[bool, list[tuple[float, float]]] = {False: [], True: []}
    for number in range(rounds):
        for observe in (False, True) if number % 2 else (True, False):
            samples[observe].append(await timed(service, request, observe=observe))
    columns = [[each[part] for each in samples[observe]] for part in (0, 1) for observe in (False, True)]
    ratios = [list(map(operator.truediv, on, off)) for off, on in (columns[:2], columns[2:])]
    return list(map(statistics.median, (*columns, *ratios)))


async def main(rounds: int, level: str, project: list[str] | None) -> None:
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as empty:
        script = Request("", project=Path(empty), options={"level": level, "language": "python"})
        suite = Request(SUITE, project=Path(empty), options={"level": level, "timeout": 600}, is_command=True)
        cases = {
            "print(1)": replace(script, code="print(1)"),
            "pandas and pyplot": replace(script, code=PLOT),
            "a test suite": replace(suite, project=Path(project[0]).resolve(), code=project[1]) if project else suite,
        }
        async with Service({**os.environ, "HELSE_HOME": home}) as service:
            print(f"{level:20}{'without':>10}{'with':>10}{'ratio':>8}{'processor':>11}   (target {TARGET})")
            for name, request in cases.items():
                off, on, *_, ratio, used = await medians(service, request, rounds)
                print(f"{name:20}{off * 1000:7.0f} ms{on * 1000:7.0f} ms{ratio:8.2f}{used:11.2f}", flush=True)
            off, on, used_off, used_on, *_ = await medians(service, replace(script, code=ONLY_LOOKS), 3)
            extra, used = ((on - off) / LOOKS * 1e6, (used_on - used_off) / LOOKS * 1e6)
            print(f"The cheapest held call takes {extra:.1f} µs longer, and {used:.1f} µs more of processor time.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--level", default="jail")
    parser.add_argument("--project", nargs=2, metavar=("DIR", "COMMAND"))
    asyncio.run(main(**vars(parser.parse_args())))

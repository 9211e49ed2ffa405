"""What the 200th step costs, beside the second.

    python benchmarks/steps.py [STEPS]

The project has 20,000 text files of 1 kB. Each step is a run in Jail that appends a line to a file of its own, so the
last one starts from 199 changed files. The two are then made again by turns, each as a new `helse run`.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service

FILES = 20_000
ROUNDS = 7


def name_of(number):
    return f"package{number % 10}/module{number % 200}/file{number}.py"


def stored_bytes(home):
    return sum(
        path.stat().st_size
        for folder in ("blobs", "changes")
        for path in home.glob(f"**/{folder}/**/*")
        if path.is_file()
    )


async def make_steps(project, home, count):
    """Returns the id of each, and the bytes that it added to the changes that Helse stores."""
    steps = []
    async with Service() as service:
        for number in range(count):
            before = stored_bytes(home) if number in (1, count - 1) else None
            options = {"level": "jail", "language": "bash"}
            request = Request(
                f"echo more >> {name_of(number)}",
                project=project,
                options=options,
                after=steps[-1][0] if steps else None,
            )
            result = await (await service.start(request, APPROVED_AHEAD)).wait()
            assert len(result.changes) == number + 1, result.message
            steps.append((result.id, None if before is None else stored_bytes(home) - before))
    return steps


def timed(project, after):
    command = [sys.executable, "-m", "helse_desktop", "run", "-y", "--level", "jail", "--language", "bash"]
    started, used = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(
        [*command, "--after", after, "-c", f"echo more >> {name_of(FILES - 1)}"],
        cwd=project,
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - started, sum(os.times()[2:4]) - used


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    with tempfile.TemporaryDirectory() as temporary:
        project, home = Path(temporary, "project"), Path(temporary, "helse")
        os.environ["HELSE_HOME"] = str(home)
        for number in range(FILES):
            (project / name_of(number)).parent.mkdir(parents=True, exist_ok=True)
            (project / name_of(number)).write_text(os.urandom(500).hex("\n", 40))
        steps = asyncio.run(make_steps(project, home, count))
        medians = {}
        times = {2: [], count: []}
        for _ in range(ROUNDS):
            for number, found in times.items():
                timed(project, steps[number - 2][0])  # As in a series, the copy was last used by a step like it.
                found.append(timed(project, steps[number - 2][0]))
        for number, found in times.items():
            medians[number] = wall, cpu = [statistics.median(column) for column in zip(*found, strict=True)]
            print(f"step {number:>3}: {wall:.2f} s, {cpu:.2f} s of CPU, {steps[number - 1][1] / 1000:.1f} kB stored")
        wall, cpu = (late / early for late, early in zip(medians[count], medians[2], strict=True))
        print(f"ratio: {wall:.2f}x, and {cpu:.2f}x of CPU")


if __name__ == "__main__":
    main()

"""What staging and finding the changes cost, against `cp -a` of the same project.

    python benchmarks/staging.py [FILES]

The project has 20,000 text files of 10 kB. Each round is a run that edits thirty of them, with a fresh `CopyCache`, as
a new `helse run` has. "CPU" is processor time, which other programs on a busy machine inflate less.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from helse_desktop.base.home import Home
from helse_desktop.files.change_store import ChangeStore
from helse_desktop.files.copy_cache import CopyCache

ROUNDS = 3
EDITED = 30


def clocks():
    times = os.times()
    return time.perf_counter(), time.process_time() + times.children_user + times.children_system


def timed(work):
    start = clocks()
    work()
    return [now - then for now, then in zip(clocks(), start, strict=True)]


def main():
    files = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        project, home = folder / "project", Home.under(folder / "helse")
        names = [f"package{number // 2000}/module{number // 100}/file{number}.py" for number in range(files)]
        for name in names:
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(os.urandom(5000).hex("\n", 40)[:10_000])
        time.sleep(0.1)

        def run():
            copy = CopyCache(home).acquire(project)
            for name in names[:: files // EDITED][:EDITED]:
                (copy.root / name).write_text("edited\n")
            collected = copy.collect(ChangeStore(home), os.urandom(4).hex(), max_bytes=1 << 30)
            copy.release()
            assert len(collected.changes) == EDITED

        cases = {"cp -a": [], "first run": [timed(run)], "later run": []}
        for number in range(ROUNDS):
            # Nothing is deleted between rounds: ext4 is slow to hand out inodes just after it has freed many.
            command = ["cp", "-a", project, folder / f"copy{number}"]
            cases["cp -a"].append(timed(partial(subprocess.run, command, check=True)))
            cases["later run"].append(timed(run))
    medians = {name: [statistics.median(clock) for clock in zip(*rows, strict=True)] for name, rows in cases.items()}
    for name, (wall, cpu) in medians.items():
        wall_ratio, cpu_ratio = wall / medians["cp -a"][0], cpu / medians["cp -a"][1]
        sys.stdout.write(
            f"{name:10} {wall * 1000:6.0f} ms {wall_ratio:5.2f}x   CPU {cpu * 1000:6.0f} ms {cpu_ratio:5.2f}x\n"
        )


if __name__ == "__main__":
    main()

"""What staging and finding the changes cost, against `cp -a` of the same project.

    python benchmarks/staging.py [FILES] [ROUNDS]

The project has 20,000 text files of 10 kB. Each round has a first run and a later one, which edit thirty of them, each
with a fresh `CopyCache`, as a new `helse run` has. "CPU" is processor time, which a busy machine inflates less. TMPDIR
chooses the file system.
"""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

from helse_desktop.base.disk import folder_size
from helse_desktop.base.home import Home
from helse_desktop.files.change_store import ChangeStore
from helse_desktop.files.copy_cache import CopyCache

ROUNDS = 3
EDITED = 30


def clocks():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime


def timed(work):
    start = clocks()
    work()
    return [now - then for now, then in zip(clocks(), start, strict=True)]


def make_project(project, files):
    names = [f"package{number // 2000}/module{number // 100}/file{number}.py" for number in range(files)]
    for name in names:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(os.urandom(5000).hex("\n", 40)[:10_000])
    time.sleep(0.1)
    return names


def print_ratios(cases):
    medians = {name: [statistics.median(clock) for clock in zip(*rows, strict=True)] for name, rows in cases.items()}
    for name, (wall, cpu) in medians.items():
        wall_ratio, cpu_ratio = wall / medians["cp -a"][0], cpu / medians["cp -a"][1]
        print(f"{name:10} {wall * 1000:6.0f} ms {wall_ratio:5.2f}x   CPU {cpu * 1000:6.0f} ms {cpu_ratio:5.2f}x")


def main(files=20_000, rounds=3):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        project = folder / "project"
        names = make_project(project, files)

        def run(home):
            copy = CopyCache(home).acquire(project)
            for name in names[:: files // EDITED][:EDITED]:
                (copy.root / name).write_text("edited\n")
            collected = copy.collect(ChangeStore(home), os.urandom(4).hex(), max_bytes=1 << 30)
            copy.release()
            assert len(collected.changes) == EDITED

        def free_bytes():
            os.sync()  # This also keeps one case from paying for what the last one wrote.
            return shutil.disk_usage(folder).free

        cases, taken = defaultdict(list), {}
        for number in range(rounds):
            # Nothing is deleted between rounds: ext4 is slow to hand out inodes just after it has freed many.
            command, home = ["cp", "-a", project, folder / f"copy{number}"], Home.under(folder / f"helse{number}")
            copying, running = partial(subprocess.run, command, check=True), partial(run, home)
            for name, work in (("cp -a", copying), ("first run", running), ("later run", running)):
                free = free_bytes()
                cases[name].append(timed(work))
                taken[name] = (free - free_bytes()) / folder_size(project)
    print_ratios(cases)
    print(f"On disk, beside the project's size: `cp -a` {taken['cp -a']:.2f}x, the first run {taken['first run']:.2f}x")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

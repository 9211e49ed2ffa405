"""What saving a large workspace with one change costs, against scanning it and against copying it.

    python benchmarks/workspaces.py [FILES]

The workspace has 20,000 files of 10 kB. Each save starts cold, as in a new `helse run`, which makes two: one before
its code and one after.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from helse_desktop.runs.parts import Parts

ROUNDS = 5


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def scan(root):
    return [os.lstat(os.path.join(folder, name)) for folder, _, names in os.walk(root) for name in names]


def save(parts, expected):
    with parts.workspaces.get("large").open() as opened:
        assert len(opened.save().delta) >= expected


def main():
    files = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
    with tempfile.TemporaryDirectory() as folder:
        parts = Parts({"HELSE_HOME": f"{folder}/helse"})
        root = parts.workspaces.create("large").root
        paths = [root / f"part{number // 100}/file{number}.csv" for number in range(files)]
        for path in paths:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(os.urandom(10_000))
        time.sleep(0.1)
        cases = {"os.walk and lstat": [], "cp -a": [], "first save": [timed(save, parts, files)], "one change": []}
        for number in range(ROUNDS):
            paths[number].write_text("changed")
            cases["one change"].append(timed(save, parts, 1))
            cases["os.walk and lstat"].append(timed(scan, root))
        cases["cp -a"].append(timed(subprocess.check_call, ["cp", "-a", root, Path(folder, "copy")]))
        parts.close()
    medians = {name: statistics.median(times) for name, times in cases.items()}
    for name, took in medians.items():
        scans, copies = took / medians["os.walk and lstat"], took / medians["cp -a"]
        print(f"{name:18} {took * 1000:7.0f} ms {scans:7.2f} scans {copies:6.2f} copies")


if __name__ == "__main__":
    main()

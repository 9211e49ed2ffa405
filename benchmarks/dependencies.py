"""What a large `node_modules` adds to a run's staging and change set.

    python benchmarks/dependencies.py [FILES]

It has 30,000 files of 2 kB, ten to a folder. Each round is a run that writes one cache file there, with a fresh
`CopyCache`, as a new `helse run` has. The same run on a project without the folder is subtracted.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from helse_desktop.base.home import Home
from helse_desktop.files.change_store import ChangeStore
from helse_desktop.files.copy_cache import CopyCache

ROUNDS = 15


def timed_run(home, project):
    start = time.perf_counter()
    copy = CopyCache(home).acquire(project)
    (copy.root / "node_modules/.cache").mkdir(parents=True)
    (copy.root / "node_modules/.cache/results.json").write_text("{}")
    assert not copy.collect(ChangeStore(home), os.urandom(4).hex(), max_bytes=1 << 30).changes
    copy.release()
    return time.perf_counter() - start


def main():
    files = int(sys.argv[1]) if len(sys.argv) > 1 else 30_000
    with tempfile.TemporaryDirectory() as temporary:
        home, bare, full = Home.under(Path(temporary, "helse")), Path(temporary, "bare"), Path(temporary, "full")
        bare.mkdir()
        for number in range(files):
            path = full / f"node_modules/package{number // 30}/part{number // 10}/file{number}.js"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("x" * 2000)
        first, *later = (timed_run(home, full) - timed_run(home, bare) for _ in range(1 + ROUNDS))
    sys.stdout.write(
        f"first run adds {first * 1000:6.0f} ms\nlater run adds {statistics.median(later) * 1000:6.0f} ms\n"
    )


if __name__ == "__main__":
    main()

"""What applying and undoing many changes cost, against `cp -a` of the changed files.

    python benchmarks/applying.py [FILES] [ROUNDS]

A run edits each of 10,000 text files of 10 kB. Each round copies them, applies the run and undoes it, with a fresh
`ChangeStore` each time, as a new `helse apply` has. An apply has reached the disk when it ends and a copy has not, so
the copy is also timed with a `sync` after it. "CPU" is processor time, which a busy machine inflates less.
"""

import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

from staging import make_project, print_ratios, timed

from helse_desktop.base.home import Home
from helse_desktop.files.change_store import ChangeStore
from helse_desktop.files.copy_cache import CopyCache


def main(files=10_000, rounds=3):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        project, home = folder / "project", Home.under(folder / "helse")
        names = make_project(project, files)
        copy = CopyCache(home).acquire(project)
        for name in names:
            with (copy.root / name).open("r+") as file:
                file.write("edited")
        assert len(copy.collect(ChangeStore(home), "run", max_bytes=1 << 30).changes) == files
        copy.release()
        cases = defaultdict(list)
        for number in range(rounds):
            os.sync()
            copying = timed(partial(subprocess.run, ["cp", "-a", project, folder / f"copy{number}"], check=True))
            cases["cp -a"].append(copying)
            cases["and sync"].append([one + other for one, other in zip(copying, timed(os.sync), strict=True)])
            for name, is_edited in (("apply", True), ("undo", False)):
                cases[name].append(timed(partial(getattr(ChangeStore(home), name), "run")))
                assert all((project / path).read_text().startswith("edited") is is_edited for path in names[::100])
    print_ratios(cases)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

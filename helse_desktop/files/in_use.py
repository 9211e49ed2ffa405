"""Which files other programs have open. If one is replaced, all that its program writes later is lost."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Collection, Set
from pathlib import Path

from helse_desktop.base.text import printable, shorten
from helse_desktop.files.databases import files_of
from helse_desktop.files.tree import Tree


def programs_using(tree: Tree, files: Set[str], databases: Collection[str]) -> dict[str, str]:
    """By path, a program that is writing one of `files`, or that has one of `databases` open at all."""
    if sys.platform == "win32" or not (files or databases):  # Windows itself refuses to replace an open file.
        return {}
    import psutil

    members = {path: database for database in databases for path in files_of(database)}
    found, prefix = dict.fromkeys(_locked(tree, members), "another program"), f"{tree.root.resolve()}/"
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            for opened in process.open_files():
                path, writes = opened.path.removeprefix(prefix), getattr(opened, "mode", "r") != "r"
                # We ourselves may be reading it, to show it or to copy it.
                if (writes and path in files) or (path in members and (writes or process.pid != os.getpid())):
                    found[members.get(path, path)] = f"{printable(shorten(process.name(), 40))} (process {process.pid})"
    return found


def _locked(tree: Tree, members: dict[str, str]) -> set[str]:
    """Linux also lists the locks of other users' programs, and of those in containers."""
    if sys.platform == "linux" and members:
        with contextlib.suppress(OSError):
            locks = set(Path("/proc/locks").read_text("ascii").split())
            statuses = {path: status for path in members if (status := tree.status(path))}
            names = {p: f"{os.major(s.st_dev):02x}:{os.minor(s.st_dev):02x}:{s.st_ino}" for p, s in statuses.items()}
            return {members[path] for path, name in names.items() if name in locks}
    return set()

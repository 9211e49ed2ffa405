"""A project, a Helse home, and verbs for changing the copy as a run would."""

import itertools
import os
import subprocess
from typing import NamedTuple

from helse_desktop.base.home import Home
from helse_desktop.files.change_store import ChangeStore
from helse_desktop.files.copy_cache import CopyCache
from helse_desktop.files.patch import patch_lines
from helse_desktop.files.selection import Selection
from tests.support.folders import snapshot, write


def act(root, action):
    """`action` is a shell command, files to write, or a function of the folder."""
    if isinstance(action, str):
        subprocess.run(["sh", "-ec", action], cwd=root, check=True, umask=0o022)
    elif isinstance(action, dict):
        write(root, action)
    else:
        action(root)


class Full(NamedTuple):
    mode: str
    content: object
    date: int
    owner: tuple
    attributes: dict
    names: tuple  # all that the file has under the same root


def in_full(root):
    """Everything that an apply must keep and an undo give back, by path. The root itself is "."."""
    found = {".": ("d", None), **snapshot(root)}
    statuses = {path: (root / path).lstat() for path in sorted(found)}

    def attributes(path):
        names = os.listxattr(root / path, follow_symlinks=False)
        return {name: os.getxattr(root / path, name, follow_symlinks=False) for name in names}

    def names(inode):
        return tuple(path for path, status in statuses.items() if status.st_ino == inode)

    return {
        path: Full(*found[path], s.st_mtime_ns, (s.st_uid, s.st_gid), attributes(path), names(s.st_ino))
        for path, s in statuses.items()
    }


def identities(root):
    return {path.relative_to(root).as_posix(): path.stat().st_ino for path in root.rglob("*") if path.is_file()}


def age(root):
    """Give everything a date of its own in 2011, and an attribute."""
    for number, path in enumerate([".", *sorted(snapshot(root))]):
        if path != "." and not (root / path).is_symlink():
            os.setxattr(root / path, "user.age", b"%d" % number)
        os.utime(root / path, ns=(date := (1_300_000_000 + number) * 10**9 + 123, date), follow_symlinks=False)


def git_apply(folder, patch, *options):
    environ = {"PATH": os.environ["PATH"], "GIT_CEILING_DIRECTORIES": str(folder.parent), "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(["git", "apply", *options], input=patch, cwd=folder, env=environ, capture_output=True)
    assert done.returncode == 0, (done.stderr, patch)


class Bench:
    def __init__(self, folder):
        self.project, self.outside = folder / "project", folder / "outside"
        self.project.mkdir()
        write(self.outside, {"precious": "mine"})
        self.home = Home.under(folder / "helse")
        self.stages, self.store = CopyCache(self.home), ChangeStore(self.home)
        self._numbers = itertools.count()

    def write(self, files):
        write(self.project, files)

    def text(self, path):
        return (self.project / path).read_text()

    def run(self, action, *, live=False, max_bytes=1 << 24, scan=None):
        """Returns each change's kind by its path."""
        self.id = f"run-{next(self._numbers)}"
        copy = self.stages.acquire(self.project, live=live)
        try:
            act(copy.root, action)
            self.collected = copy.collect(self.store, self.id, max_bytes=max_bytes, scan=scan)
        finally:
            copy.release()
        return {change.path: change.kind for change in self.collected.changes}

    def staged(self):
        """What the next run would see."""
        seen = {}
        assert self.run(lambda root: seen.update(snapshot(root))) == {}
        return seen

    @property
    def held_back(self):
        return {change.path for change in self.collected.changes if change.held_back}

    @property
    def notices(self):
        return " ".join(self.collected.notices)

    def apply(self, *paths, **options):
        return self.store.apply(self.id, Selection(paths or None, **options))

    def undo(self, **options):
        return self.store.undo(self.id, **options)

    def patch(self):
        return b"".join(patch_lines(self.store.load(self.id)[0].changes, self.store.blobs))

"""A project, a Helse home, and verbs for changing the copy as a run would."""

import itertools
import os
import subprocess

from helse_desktop.files.change_store import ChangeStore
from helse_desktop.files.patch import patch_lines
from helse_desktop.files.selection import Selection
from helse_desktop.files.staging import Stages
from helse_desktop.home import Home
from tests.support.folders import snapshot, write


def act(root, action):
    """`action` is a shell command, files to write, or a function of the folder."""
    if isinstance(action, str):
        subprocess.run(["sh", "-ec", action], cwd=root, check=True, umask=0o022)
    elif isinstance(action, dict):
        write(root, action)
    else:
        action(root)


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
        self.stages, self.store = Stages(self.home), ChangeStore(self.home)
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

"""Running one command in a project twice, outside and through `helse exec`, from the same files at the same path."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tests.support.folders import snapshot
from tests.support.running import CommandLine

_PRIVATE_TO_A_RUN = {".git", ".venv", "node_modules"}
_CACHES = {"__pycache__", ".pytest_cache"}


@dataclass
class Outcome:
    exit_code: int
    stdout: str
    stderr: str
    changed: dict
    notices: list = field(default_factory=list, compare=False)  # Helse's reason, for when a comparison fails


class Sample:
    def __init__(self, build, folder):
        self.root, self._untouched = folder / "project", folder / "untouched"
        self.root.mkdir()
        build(self.root)
        shutil.copytree(self.root, self._untouched, symlinks=True)
        self._before = snapshot(self.root)
        self._outside = {}

    def outside(self, *command, folder="."):
        """In a shell where the project's environment is active."""
        if (command, folder) not in self._outside:
            environ = {**os.environ, "PATH": f"{self.root}/.venv/bin:{os.environ['PATH']}"}
            done = subprocess.run(
                command, cwd=self.root / folder, env=environ, input="", capture_output=True, text=True, check=False
            )
            changed = _without(self._take_changes(), _PRIVATE_TO_A_RUN | _CACHES)
            self._outside[command, folder] = Outcome(
                done.returncode, _timeless(done.stdout), _timeless(done.stderr), changed
            )
        return self._outside[command, folder]

    def inside(self, *command, level, folder=".", options=()):
        """With all its changes applied. Nothing is left out here, so a cache or a write to `.git` is a difference."""
        helse = CommandLine(self.root / folder)
        run = helse.json("exec", "--level", level, "--yes", "--apply", *options, "--", *command)
        assert run["status"] in ("ok", "failed"), run["message"]
        if run["changes"] and not run["applied"]:
            applied = helse("apply", run["id"])
            assert applied.returncode == 0, applied.stderr
        stdout, stderr = _timeless(run["stdout"]), _timeless(run["stderr"])
        return Outcome(run["exit_code"], stdout, stderr, self._take_changes(), run["notices"])

    def _take_changes(self):
        """Each path that differs from how the project was set up, which it then is again."""
        now = snapshot(self.root)
        changed = {path: now.get(path) for path in {*now, *self._before} if now.get(path) != self._before.get(path)}
        if changed:
            shutil.rmtree(self.root)
            shutil.copytree(self._untouched, self.root, symlinks=True)
        return changed


def _without(changed, names):
    return {path: entry for path, entry in changed.items() if names.isdisjoint(PurePosixPath(path).parts)}


def _timeless(output):
    return re.sub(r" in \d+\.\d+s", "", output)

"""Running this machine's git, with nothing but what it is handed."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.base.text import printable, shorten

_POLL_S = 0.1
_NO_SETTINGS = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, "GIT_ATTR_NOSYSTEM": "1"}
_ALWAYS = {"LC_ALL": "C", "GIT_ALLOW_PROTOCOL": "", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_OPTIONAL_LOCKS": "0"}
_FINDS_OWN_SETTINGS = (
    *("HOME", "USERPROFILE", "HOMEDRIVE", "HOMEPATH", "XDG_CONFIG_HOME"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"),
)


class GitError(Exception):
    """A repository cannot be used. The text is the reason, as part of a sentence."""


@dataclass(frozen=True)
class GitProgram:
    path: str
    tick: Callable[[], None]  # raises to give up
    patience_s: float = 1800

    @classmethod
    def find(cls, project: Path, tick: Callable[[], None]) -> GitProgram | None:
        """An activated environment puts a folder of the project on the PATH, and a git there is the project's."""
        for folder in filter(os.path.isabs, os.get_exec_path()):
            path = shutil.which(os.path.join(folder, "git"))
            if path and not Path(folder).resolve().is_relative_to(project):
                return cls(path, tick)
        return None

    def run(
        self,
        git_folder: Path,
        *arguments: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        with_own_settings: bool = False,
    ) -> bytes:
        """Naming the folder also spares us git's check of who owns it, which guards against its configuration."""
        inherited = ("SYSTEMROOT", *(_FINDS_OWN_SETTINGS if with_own_settings else ()))
        variables = {name: os.environ[name] for name in inherited if name in os.environ}
        variables |= {**({} if with_own_settings else _NO_SETTINGS), **_ALWAYS, **(env or {})}
        argv, pipe = [self.path, "--no-pager", f"--git-dir={git_folder}", *arguments], subprocess.PIPE
        deadline = time.monotonic() + self.patience_s
        with contextlib.ExitStack() as stack:
            source = subprocess.DEVNULL
            if stdin:  # `communicate` cannot go on sending after a timeout.
                file = stack.enter_context(tempfile.TemporaryFile(dir=git_folder))
                file.write(stdin)
                file.seek(0)
                source = file.fileno()
            process = subprocess.Popen(argv, stdin=source, stdout=pipe, stderr=pipe, env=variables, cwd=git_folder)
            stack.enter_context(process)
            stack.callback(process.kill)
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    output, complaint = process.communicate(timeout=_POLL_S)
                    break
                self.tick()
                if time.monotonic() > deadline:
                    raise GitError(f"git did not finish reading it within {self.patience_s:.0f} s")
        if process.returncode:
            said = complaint.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("fatal: ")
            said = said.replace(f"{git_folder}{os.sep}", "").replace(str(git_folder), ".git")
            raise GitError(f'git says "{printable(shorten(said, 200))}"' if said else "git cannot read it")
        return output


def lines(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\n" for item in items))

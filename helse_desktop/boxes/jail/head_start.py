"""The jail that is started while the command line loads, and how a run describes the one that it wants."""

from __future__ import annotations

import contextlib
import os
import socket
import stat
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.base.home import Home
from helse_desktop.base.owner import Owner
from helse_desktop.boxes.bootstrap import bundle
from helse_desktop.boxes.head_start import HEAD_START, SCRATCH, Guess, Recipe
from helse_desktop.boxes.jail.launching import Launcher, zero_descriptor
from helse_desktop.boxes.spawning import Child

if TYPE_CHECKING:
    from helse_desktop.boxes.jail.mount import JailMount

_PATIENCE_S = 20
_ZERO = "\0zero"  # stands for the number of `zero_descriptor`


class JailGuess(Guess):
    def __init__(self, home: Home, recipe: Recipe) -> None:
        self.recipe = recipe
        self._is_up = False
        self._pinned: dict[str, int] = {}  # While a file is held open, no other can get its inode number.
        with contextlib.ExitStack() as held:
            for path in recipe["pinned"]:
                self._pinned[path] = os.open(path, getattr(os, "O_PATH", os.O_RDONLY))
                held.callback(os.close, self._pinned[path])
            owner = held.enter_context(contextlib.closing(Owner(home.state / "owners")))
            launcher = Launcher(home, owner)
            scratch = launcher.make_scratch(held)
            _lay_out(scratch, recipe["files"])
            fds = [zero_descriptor(held)] if _ZERO in recipe["argv"] else []
            argv = [str(fds[0]) if word == _ZERO else word.replace(SCRATCH, str(scratch)) for word in recipe["argv"]]
            self.child = Child([*launcher.limit(recipe["tasks"], held), *argv], {}, fds)
            held.callback(self.child.wait)
            held.callback(self.child.socket.close)
            self._loading = threading.Thread(target=self._load, daemon=True)
            self._loading.start()
            self._held = held.pop_all()

    def shows_to_work(self, program: str) -> bool:
        """Blocks. Whether that program has just built this jail, with all the options that Helse knows of."""
        self._loading.join()
        return self._is_up and self.recipe.get("tries") == program

    def take(self) -> bool:
        """Blocks. Replacing a source leaves the old one mounted, and replacing a mount point takes its mount away."""
        self._loading.join()
        if self._is_up and self.child.process.poll() is None:
            self.is_taken = all(os.path.samestat(os.stat(path), os.fstat(fd)) for path, fd in self._pinned.items())
        return self.is_taken

    def close(self) -> None:
        self._loading.join()
        with contextlib.suppress(OSError):
            self._held.close()

    def _load(self) -> None:
        with contextlib.suppress(OSError):
            self.child.socket.settimeout(_PATIENCE_S)
            self.child.socket.sendall(bundle(eagerly=True))
            self._is_up = bool(self.child.socket.recv(1, socket.MSG_PEEK))  # The greeting stays, for the run.


def has_just_worked(program: str) -> bool:
    return isinstance(guess := HEAD_START.guess, JailGuess) and guess.shows_to_work(program)


def take_jail(recipe: Recipe) -> JailGuess | None:
    """Blocks. The running jail, if it is just this one."""
    with contextlib.suppress(OSError):
        if isinstance(guess := HEAD_START.matching(recipe), JailGuess) and guess.take():
            return guess
    return None


def described(argv: Sequence[str], layout: Sequence[JailMount], scratch: Path) -> Recipe:
    """For bubblewrap's `argv`, before it has been started. The caller adds `tasks` and `tries`."""
    own = f"{scratch}/"
    words = [f"{SCRATCH}/{word.removeprefix(own)}" if word.startswith(own) else word for word in argv]
    if "--file" in words:
        words[words.index("--file") + 1] = _ZERO
    mounts = [entry for entry in layout if entry.is_mounted]
    places = [entry.source for entry in mounts]
    for number, entry in enumerate(mounts):  # Such as a cover for a toolchain's credentials.
        above = [each for each in mounts[:number] if entry.target.startswith(f"{each.target}/")]
        places += [above[-1].source + entry.target.removeprefix(above[-1].target)] if above else []
    pinned = [place for place in dict.fromkeys(places) if not place.startswith(own)]
    return {"argv": words, "files": dict(_contents(str(scratch))), "pinned": pinned}


def _contents(folder: str, prefix: str = "") -> Iterator[tuple[str, list[object]]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        name, mode = prefix + entry.name, entry.stat(follow_symlinks=False).st_mode
        if stat.S_ISDIR(mode):
            yield name, [mode, ""]
            yield from _contents(entry.path, f"{name}/")
        else:
            yield name, [mode, os.readlink(entry) if stat.S_ISLNK(mode) else os.fsdecode(Path(entry).read_bytes())]


def _lay_out(scratch: Path, files: dict[str, tuple[int, str]]) -> None:
    for name, (mode, text) in files.items():
        path = scratch / name
        if stat.S_ISLNK(mode):
            path.symlink_to(text)
        else:
            path.mkdir() if stat.S_ISDIR(mode) else path.write_bytes(os.fsencode(text))
            path.chmod(stat.S_IMODE(mode))

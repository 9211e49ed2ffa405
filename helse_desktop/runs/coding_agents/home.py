"""A coding agent's home folder, which lasts between its runs.

It is sent to each box and fetched back, never mounted. So it works the same at every level, and two boxes of one agent
cannot reach each other through it.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.locks import locked, try_lock
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import Box
from helse_desktop.boxes.scratch import ScratchFolders
from helse_desktop.files.errors import disk_errors
from helse_desktop.files.tree import Tree, is_real_folder, remove_tree
from helse_desktop.guest import archive
from helse_desktop.model.policy import Policy
from helse_desktop.runs.parts import Parts

_CACHES = (".cache", ".npm")
_SQLITE_PART = re.compile(r"-(?:wal|shm|journal)$")


class KeptHomes:
    """One agent's. Every method blocks."""

    def __init__(self, parts: Parts, name: str) -> None:
        self.name = name
        self._folder = parts.home.state / "coding-agents" / name
        self._locks = parts.home.state / "coding-agents" / ".locks"
        self._scratch = ScratchFolders(self._folder, "run-", parts.owner)

    def exist(self) -> bool:
        return any(self._folder.glob("home*"))

    def reset(self) -> bool:
        """Returns whether there was one."""
        with disk_errors(f"The home of {self.name} could not be deleted"):
            if (lock := try_lock(self._locks / f"{self.name}.in-use")) is None:
                raise InputError(f"{self.name} is running, so its home was not deleted.", "End it first.")
            try:
                existed = self.exist()
                if self._folder.exists():
                    remove_tree(self._folder)
                return existed
            finally:
                os.close(lock)

    @contextlib.contextmanager
    def lent(self, policy: Policy) -> Iterator[tuple[Path, Path]]:
        """The kept home, and a folder for this run's copy of it."""
        # What code in a sandbox has put into a home, such as a hook, must never run with no sandbox around it.
        kept = self._folder / ("home" if policy.level.traits.isolates else "home-unisolated")
        with locked(self._locks / f"{self.name}.in-use", shared=True):
            self._folder.mkdir(mode=0o700, exist_ok=True)
            kept.mkdir(mode=0o700, exist_ok=True)
            self._scratch.sweep()
            own = self._scratch.make()
            try:
                yield kept, own
            finally:
                remove_tree(own)

    def copy(self, source: Path, target: Path, since: archive.Snapshot | None, skipped: Sequence[str] = ()) -> None:
        """Between the kept home and a run's copy, either way, through no link."""
        with locked(self._locks / f"{self.name}.copying"):
            unpacker = archive.Unpacker(str(target), sys.maxsize)
            try:
                for chunk in archive.pack(str(source), skipped, since):
                    unpacker.feed(chunk)
            finally:
                unpacker.close()


class HomeInBox:
    """Call `send` before the agent starts, `keep` as often as is useful, and `close` in the end."""

    def __init__(self, homes: KeptHomes, box: Box, policy: Policy) -> None:
        self._homes = homes
        self._box = box
        self._policy = policy
        self._held = contextlib.ExitStack()
        self._kept = self._own = Path()
        self._boxes_folders: Sequence[str] = ()  # those that lead to the project or to a tool
        self._skipped: Sequence[str] = ()
        self._known: archive.Snapshot = {}  # this run's copy, as it was when the kept home last had it

    async def send(self, defaults: Mapping[str, str]) -> None:
        box = self._box
        self._boxes_folders, others = await box.found_in_home()
        self._skipped = (*others, *_CACHES)
        await uncancellable(asyncio.to_thread(self._take))
        try:
            await box.fill_home(self._own, self._skipped, {path: self._known[path] for path in self._boxes_folders})
        except HelseError as error:
            fix = f"If that happens again, `helse agent reset {self._homes.name}` deletes it."
            raise HelseError(f"The agent's home could not be put into the sandbox. {error}", fix) from error
        places = {f"{box.paths.home}/{path}": text.encode() for path, text in defaults.items()}
        for place, data in places.items():
            with contextlib.suppress(HelseError):  # The agent has put something else where its folder would be.
                if not await box.has(place):
                    await box.put({place: data})

    async def keep(self) -> None:
        """Raises HelseError. While the agent writes, that may be only for now."""
        await self._box.download(self._box.paths.home, self._own, self._policy.disk_mb << 20, self._skipped)
        await uncancellable(asyncio.to_thread(self._give_back))

    async def close(self) -> None:
        await uncancellable(asyncio.to_thread(self._held.close))

    def _take(self) -> None:
        with _errors("read"):
            self._kept, self._own = self._held.enter_context(self._homes.lent(self._policy))
            self._homes.copy(self._kept, self._own, None, self._skipped)
            # A link of that name, left by a box with another layout, would take the place of the project's folder.
            tree = Tree(self._own)
            for path in self._boxes_folders:
                if (status := tree.status(path)) and not is_real_folder(status):
                    tree.unlink(path)
                if tree.status(path) is None:
                    tree.make_folder(path, 0o700)
            self._known = archive.snapshot(str(self._own))

    def _give_back(self) -> None:
        """Only what this run has changed, since another may have changed the rest."""
        with _errors("kept"):
            now = archive.snapshot(str(self._own))
            changed = {path for path in now.keys() | self._known.keys() if now.get(path) != self._known.get(path)}
            if not changed:
                return
            # Each folder goes along, in case the other run has removed it. A database goes with its log or not at all.
            folders = {path for path, mark in now.items() if stat.S_ISDIR(mark[0])}
            databases = {_SQLITE_PART.sub("", path) for path in changed - folders}
            again = folders | {path + part for path in databases for part in ("", "-wal", "-shm", "-journal")}
            empty = [
                top for top in self._boxes_folders if not any(p.startswith(f"{top}/") for p in now.keys() - folders)
            ]
            since = self._known | dict.fromkeys(again, ())
            since = {p: mark for p, mark in since.items() if p not in folders or not _is_in(p, empty)}
            self._homes.copy(self._own, self._kept, since, empty)
            self._known = now


def _is_in(path: str, tops: Sequence[str]) -> bool:
    return f"{path}/".startswith(tuple(f"{top}/" for top in tops))


@contextlib.contextmanager
def _errors(verb: str) -> Iterator[None]:
    with disk_errors(problem := f"The agent's home could not be {verb}"):
        try:
            yield
        except archive.ArchiveError as error:
            raise HelseError(f"{problem}: {error}.") from error

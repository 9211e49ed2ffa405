"""Chooses the person's tools that a container borrows. Each is tried in the image first, and the answer is kept.

That box is closed, and does not have the project.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from helse_desktop.base.disk import write_atomically
from helse_desktop.base.errors import HelseError
from helse_desktop.base.home import Home
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import Box, BoxSpec, Command, Folder
from helse_desktop.boxes.docker.borrowed_tools import BorrowedTools
from helse_desktop.boxes.docker.mount_paths import is_plain
from helse_desktop.boxes.packages.cache import key_of
from helse_desktop.boxes.user_tools.found import UserTools
from helse_desktop.boxes.user_tools.search import add_safe_downloads, own_places
from helse_desktop.boxes.user_tools.single_programs import find_commands
from helse_desktop.boxes.user_tools.wanted import Kit, kit_of
from helse_desktop.model.policy import Policy

OpenBox = Callable[[BoxSpec, BorrowedTools], Awaitable[Box]]

_TIME_LIMIT_S = 60


class Lender:
    def __init__(self, spec: BoxSpec, box_home: str, environ: Mapping[str, str], home: Home) -> None:
        self._spec = spec
        self._box_home = Path(box_home)
        self._environ = environ
        self._records = home.cache / "tool-trials"
        self._user_home, self._private = own_places(spec, environ, home.folders)
        self._downloads = UserTools()

    @property
    def download_places(self) -> list[str]:
        return [str(self._box_home / place) for place in self._downloads.downloads]

    async def tools_that_work(self, image_id: str, open_box: OpenBox) -> BorrowedTools:
        """Each is tried with those before it, as Maven needs Java."""
        spec, borrowed = self._spec, BorrowedTools()
        await asyncio.to_thread(
            add_safe_downloads, self._downloads, spec, self._environ, self._user_home, self._box_home, self._private
        )
        for kit in map(kit_of, spec.toolchains):
            more = await asyncio.to_thread(self._with, kit, borrowed)
            if more and await self._works(kit, more, image_id, open_box):
                borrowed = more
        return borrowed

    def _with(self, kit: Kit, borrowed: BorrowedTools) -> BorrowedTools | None:
        found = find_commands(kit.commands, self._environ, self._user_home, self._box_home, self._private)
        if kit.commands[0] not in found.commands:
            return None
        downloads, home = self._downloads, self._box_home

        def is_its(place: str) -> bool:
            return place.startswith(f"{kit.downloads}/")

        wanted = {Path(place): source for place, source in borrowed.mounts.items()} | found.links
        wanted |= {path: path.resolve() for path in found.readable}
        wanted |= {home / place: source for place, source in downloads.downloads.items() if is_its(place)}
        shown = [Path(place) for each in self._spec.shown for place in each.places]
        mounts = {
            str(place): source
            for place, source in wanted.items()
            if wanted.keys().isdisjoint(place.parents) and not _is_in(place, [*shown, *self._private])
        }
        if not all(is_plain(place) and self._holds_nothing_private(source) for place, source in mounts.items()):
            return None
        covers = {**borrowed.covers, **{str(home / place): None for place in downloads.emptied if is_its(place)}}
        for path, content in (found.covers | downloads.covers).items():
            real = path.resolve()
            covers |= {
                str(place / real.relative_to(source)): content
                for place, source in mounts.items()
                if _is_in(real, [source])
            }
        return BorrowedTools(
            borrowed.commands | {name: str(program) for name, program in found.commands.items()},
            borrowed.variables | found.variables | (downloads.variables if kit.downloads else {}),
            mounts,
            covers,
            borrowed.files | {str(home / name): data for name, data in downloads.home_files.items() if is_its(name)},
        )

    def _holds_nothing_private(self, source: Path) -> bool:
        is_apart = not any(_is_in(folder, [source]) for folder in (self._user_home, *self._private))
        return is_apart and not _is_in(source, self._private) and source.exists()

    async def _works(self, kit: Kit, tools: BorrowedTools, image_id: str, open_box: OpenBox) -> bool:
        policy = self._spec.policy
        try:
            mounts = [f"{place} {source} {source.stat().st_ctime_ns}" for place, source in tools.mounts.items()]
        except OSError:
            return False
        settings = repr((tools.commands, tools.variables, tools.files))
        record = self._records / key_of(image_id, policy.runtime, kit.check, mounts, settings)
        with contextlib.suppress(OSError):
            return record.read_bytes() == b"works"
        self._records.mkdir(parents=True, exist_ok=True)
        closed = Policy(level=policy.level, image=policy.image, runtime=policy.runtime)
        with tempfile.TemporaryDirectory(dir=self._records) as scratch:
            (empty := Path(scratch, "empty")).mkdir()
            empty.chmod(0o777)  # A container's user is not ours. The folder above keeps everyone else out.
            spec = BoxSpec(os.urandom(6).hex(), closed, Folder(empty), image=image_id)
            try:
                works = await _passes(kit.check, await open_box(replace(spec, user_home=self._spec.user_home), tools))
            except HelseError:  # That may be the engine's trouble, so it is tried again next time.
                return False
        await asyncio.to_thread(write_atomically, record, b"works" if works else b"fails")
        return works


async def _passes(check: str, box: Box) -> bool:
    try:
        process = await box.spawn(Command(["/bin/sh", "-c", check], timeout_s=_TIME_LIMIT_S))
        process.close_stdin()
        async for _ in process.output():
            pass
        return (await process.wait()).code == 0
    finally:
        await uncancellable(box.close())


def _is_in(path: Path, folders: Sequence[Path]) -> bool:
    return f"{path}/".startswith(tuple(f"{folder}/" for folder in folders))

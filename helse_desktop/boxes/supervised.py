"""The box that every level hands to the runner, once it has started a supervisor."""

from __future__ import annotations

import asyncio
import contextlib
import stat
import sys
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from helse_desktop.base.errors import HelseError, LimitError
from helse_desktop.base.text import format_size, some_paths
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import (
    BoxLostError,
    BoxPaths,
    BoxSpec,
    Command,
    ConnectionHandler,
    Folder,
    Leftovers,
    Process,
    on_failure,
)
from helse_desktop.boxes.bootstrap import bundle
from helse_desktop.boxes.channel import BoxLink, Channel, garbled
from helse_desktop.boxes.confinement import gaps_in
from helse_desktop.boxes.connections import Connections
from helse_desktop.boxes.previews import Previews
from helse_desktop.boxes.process import SupervisedProcess
from helse_desktop.boxes.sent_files import archives_of, with_sizes_of
from helse_desktop.boxes.sightings import Sightings, read_sightings
from helse_desktop.files.change_set import parents_of
from helse_desktop.files.dependency_copies import is_sendable
from helse_desktop.files.tree import is_plain_path
from helse_desktop.guest import archive, frames
from helse_desktop.model.events import Emit, Notice, Progress, Stream
from helse_desktop.model.languages import TOOLS
from helse_desktop.model.policy import Mount

BOX_PATHS = BoxPaths(project="/project", home="/home/sandbox", tmp="/tmp", support="/helse")
ATTACHED = "/run/helse/attached"

_MB = 1024 * 1024
_MAX_PORTS = 20
_LOOK_PATIENCE_S = 10
_START_PATIENCE_S = 60
_SILENCE_PATIENCE_S = 120


@dataclass(frozen=True)
class Traits:
    """How a level's box differs from the others, as far as the supervisor needs to know."""

    paths: BoxPaths = BOX_PATHS
    environment: Mapping[str, str] = field(default_factory=dict)  # added to what the supervisor was started with
    attached: Mapping[str, str] = field(default_factory=dict)
    seccomp: bytes = b""
    confinement: Mapping[str, int] = field(default_factory=dict)  # from `confinement.orders_for`
    own_user: bool = False  # no process outside the box counts against its user's limit
    own_cgroup: bool = False  # the kernel holds it to the memory limit, and counts its kills
    transfers: bool = False  # it works on a transferred folder, not on ours
    made_folders: Sequence[str] = ()  # in such a box, those that were made writable for what is sent to it
    image_user: str = ""
    is_loaded: bool = False  # it got a head start, and has been sent the supervisor
    not_enforced: Mapping[str, str] = field(default_factory=dict)


class SupervisedBox:
    def __init__(self, link: BoxLink, spec: BoxSpec, traits: Traits) -> None:
        self.paths = traits.paths
        self.attached = traits.attached
        self.transfers = traits.transfers
        self.not_enforced = traits.not_enforced
        self.environment: Mapping[str, str] = {}
        self.tools: Mapping[str, str] = {}
        self.can_write_project = True
        self._spec = spec
        self._traits = traits
        self._channel = Channel(link)
        self._connections = Connections(self._channel)
        self.previews = Previews(self._connections.forward, lambda: self.survey(""))
        self._links: Mapping[str, str] = {}
        self._keeps_home = False
        self._sent: archive.Snapshot = {}  # our folder as the box knows it

    @property
    def is_lost(self) -> bool:
        return self._channel.lost is not None

    @property
    def takes_direct_connections(self) -> bool:
        return self._connections.takes_direct

    @classmethod
    async def open(cls, link: BoxLink, spec: BoxSpec, traits: Traits) -> SupervisedBox:
        """Takes over `link`, and closes it if the box does not come up."""
        box = cls(link, spec, traits)
        try:
            async with on_failure(box.close), asyncio.timeout(_START_PATIENCE_S):
                await box._prepare()
        except TimeoutError as error:
            raise BoxLostError(f"The sandbox did not start within {_START_PATIENCE_S} s.", "Try again.") from error
        return box

    async def put(self, untrusted_files: Mapping[str, bytes]) -> None:
        sizes = {path: len(data) for path, data in untrusted_files.items()}
        await self._channel.request("put", sizes=sizes, data=b"".join(untrusted_files.values()))

    async def spawn(self, command: Command) -> Process:
        return await SupervisedProcess(self._channel).start(
            "spawn",
            argv=list(command.argv),
            env={**self.environment, **command.env},
            cwd=command.env.get("PWD", self.paths.project),
            limits=self._limits(),
            terminal=command.terminal,
            lingers=command.lingers,
            held=command.held,
            own_scratch=command.own_scratch,
            interpreter=command.interpreter,
            timeout_s=None if command.held else command.timeout_s,
            observe=self._how_to_observe() if command.observed else None,
        )

    def start_watching(self) -> None:
        self._channel.tell("release", limits=self._limits())

    async def listen(self, handler: ConnectionHandler, name: str = "gateway") -> int:
        policy = self._spec.policy
        has_own_loopback = (
            policy.level.traits.isolates and not policy.network and "confinement" not in self.not_enforced
        )
        return await self._connections.listen(handler, name, take_direct=name == "gateway" and has_own_loopback)

    async def freeze(self, frozen: bool) -> None:
        await self._channel.request("freeze", frozen=frozen)

    async def survey(self, note: str, discard: Sequence[str] = ()) -> Leftovers:
        reply = await self._channel.request("survey", note=note, discard=list(discard))
        processes, ports = reply.get("processes"), reply.get("ports")
        if not isinstance(processes, int) or not isinstance(ports, list):
            raise garbled("a survey that makes no sense")
        ports = [port for port in ports if isinstance(port, int) and 0 < port < 65536][:_MAX_PORTS]
        self.previews.listening = tuple(ports)
        return Leftovers(min(max(processes, 0), 10**6), tuple(ports), str(reply.get("note", ""))[:4096])

    async def send_attachments(self, emit: Emit) -> None:
        for name, source in self._spec.attachments.items():
            await self._send(archive.pack(str(source)), 0, emit, folder=self.attached[name], read_only=True, links={})

    async def send_project(self, emit: Emit, links: Mapping[str, str]) -> None:
        """`links` are the dependency folders that the box has mounted elsewhere, each with that place."""
        self._links = links
        for chunks, how in archives_of(self._spec.shown, self.paths.project):
            await self._send(chunks, 0, emit, links={}, **how)
        await self._send_changes(emit)
        await self._channel.request("mark", folder=self.paths.project, skipped=list(links))

    async def sync(self, folder: Folder, emit: Emit) -> None:
        self._spec = replace(self._spec, folder=folder)
        if self.transfers:
            await self._send_changes(emit)

    async def has(self, path: str) -> bool:
        return bool((await self._channel.request("look", path=path)).get("found"))

    async def real_path(self, path: str) -> str:
        return str((await self._channel.request("resolve", path=path)).get("path"))

    async def sightings(self, *, last: bool) -> Sightings:
        return read_sightings(await self._channel.request("take_sightings", last=last))

    async def download_files(self, paths: Sequence[str], target: Path, max_file_bytes: int, max_bytes: int) -> None:
        order = {"paths": list(paths), "max_file_bytes": max_file_bytes, "max_bytes": max_bytes}
        await _unpack(await SupervisedProcess(self._channel).start("pack_files", **order), target, max_bytes)

    async def written_beside_project(self) -> list[str]:
        if Path(self.paths.project) != self._spec.project or self._spec.in_home:
            return []
        paths = None
        with contextlib.suppress(HelseError, TimeoutError):  # A remark is not worth the run's changes.
            paths = (await asyncio.wait_for(self._channel.request("look_beside"), _LOOK_PATIENCE_S)).get("paths")
        if not isinstance(paths, list):
            return []
        sent = [f"{place}/" for shown in self._spec.shown for place in shown.places]
        paths = [path for path in paths if not (self._keeps_home and str(path).startswith(f"{self.paths.home}/"))]
        return [path for path in map(str, paths) if not any(place.startswith(f"{path}/") for place in sent)]

    async def download(self, source: str, target: Path, max_bytes: int, skipped: Sequence[str] = ()) -> None:
        await self._fetch(source, target, max_bytes, skipped)

    async def found_in_home(self) -> tuple[list[str], list[str]]:
        skipped = [self.paths.project, *(place for shown in self._spec.shown for place in shown.places)]
        reply = await self._channel.request("look_in_home", home=self.paths.home, skipped=skipped)
        folders, others = reply.get("folders"), reply.get("others")
        if not isinstance(folders, list) or not isinstance(others, list):
            raise garbled("no list of its home")
        if not all(isinstance(path, str) and is_plain_path(path) for path in (*folders, *others)):
            raise garbled("a path that leaves its home")
        return folders, others

    async def fill_home(self, source: Path, skipped: Sequence[str], since: archive.Snapshot) -> None:
        home, self._keeps_home = self.paths.home, True
        await self._send(
            archive.pack(str(source), skipped, since), 0, lambda _: None, folder=home, read_only=False, links={}
        )
        await self._channel.request("mark", folder=home, skipped=list(skipped))

    async def _fetch(self, source: str, target: Path, max_bytes: int, skipped: Sequence[str] = ()) -> set[str]:
        """Returns the paths that came or went."""
        process = SupervisedProcess(self._channel)
        await process.start("pack", folder=source, skipped=list(skipped), max_bytes=max_bytes)
        return await _unpack(process, target, max_bytes)

    async def collect(self) -> None:
        if self.transfers and self._spec.policy.mount is not Mount.READ_ONLY:
            folder = self._spec.folder
            size_bytes = folder.size_bytes + sum(copy.size_bytes for copy in folder.copies.values())
            budget = 2 * size_bytes + self._spec.policy.disk_mb * _MB
            before = await asyncio.to_thread(archive.snapshot, str(folder.root), self._links)
            named = await self._fetch(self.paths.project, folder.root, budget, list(self._links))
            after = await asyncio.to_thread(archive.snapshot, str(folder.root), self._links)
            # What just came from the box need not go back to it. What changed on our side meanwhile still must.
            inodes = {after[path][4] for path in named & after.keys()}  # A file's other names change with it.
            for path in before.keys() - after.keys():
                if not named.isdisjoint((path, *parents_of(path))):
                    self._sent.pop(path, None)
            for path, mark in after.items():
                is_from_box = path in named or (path in before and (stat.S_ISDIR(mark[0]) or mark[4] in inodes))
                if is_from_box and before.get(path) != mark:
                    self._sent[path] = mark

    async def close(self) -> None:
        await self.previews.close()
        await self._connections.close()
        await self._channel.close()

    def _how_to_observe(self) -> dict[str, object]:
        paths, spec = self.paths, self._spec
        libraries = [f"{paths.project}/{path}" for path in spec.folder.dependencies]
        places = {
            "project": paths.project,
            "home": paths.home,
            "shown": [place for shown in spec.shown for place in shown.places],
            "skipped": [paths.support, f"{paths.tmp}/.helse", *self.attached.values(), *libraries],
        }
        return {"places": places, "shares_loopback": spec.policy.network and spec.policy.level.traits.uses_host_tools}

    def _limits(self) -> dict[str, object]:
        policy, folder, paths = self._spec.policy, self._spec.folder, self.paths
        attached = [*(f"{paths.project}/{path}" for path in folder.dependencies), *self.attached.values()]
        works_in_real_ones = policy.mount is Mount.READ_WRITE and not policy.level.traits.isolates
        sizes = dict.fromkeys((paths.home, paths.tmp, paths.support, *self._traits.made_folders), 0)
        sizes = with_sizes_of(self._spec.shown, sizes) if self.transfers else sizes
        sizes |= {path: size for _, path, size in folder.repositories if path.startswith("/")}
        return {
            "memory_bytes": policy.memory_mb * _MB,
            "disk_bytes": policy.disk_mb * _MB,
            "processes": max(policy.processes, 2),
            "folders": {**sizes, paths.project: folder.size_bytes},
            "dependencies": {
                f"{paths.project}/{path}": copy.size_bytes
                for path, copy in folder.copies.items()
                if path not in self._links and not works_in_real_ones
            },
            "skipped": [paths.project, *attached],  # The project is counted by itself, even if it is in the home.
            "own_user": self._traits.own_user,
            "own_cgroup": self._traits.own_cgroup,
        }

    async def _send_changes(self, emit: Emit) -> None:
        folder, since = self._spec.folder, self._sent
        self._sent = await asyncio.to_thread(archive.snapshot, str(folder.root), self._links)
        if self._sent != since or (self._links and not since):
            await self._send(
                archive.pack(str(folder.root), self._links, since),
                0 if since else folder.size_bytes,
                emit,
                folder=self.paths.project,
                read_only=self._spec.policy.mount is Mount.READ_ONLY,
                links=self._links,
            )

    async def _send(self, chunks: Generator[bytes], total_bytes: int, emit: Emit, **fields: object) -> None:
        process = await SupervisedProcess(self._channel).start("unpack", **fields)
        sent = 0
        with contextlib.closing(chunks):
            while batch := await uncancellable(asyncio.to_thread(_take, chunks, 4 * _MB)):
                await process.write(batch)
                sent += len(batch)
                emit(Progress(f"Sending files ({format_size(sent)})", min(sent, total_bytes), total_bytes))
        process.close_stdin()
        await _drain(process, None, "The files could not be sent to the sandbox")

    async def _prepare(self) -> None:
        paths = self.paths
        await self._channel.greet(b"" if self._traits.is_loaded else bundle())
        reply = await self._channel.request(
            "prepare",
            data=self._traits.seccomp,
            confinement=self._traits.confinement,
            folders=[paths.project, paths.home, paths.support],
            project=paths.project,
            tools=(*TOOLS, "git"),
            user=self._traits.image_user,
        )
        own = {"HOME": paths.home, "TMPDIR": paths.tmp, "PWD": paths.project, "USER": "sandbox", "LOGNAME": "sandbox"}
        inherited = {"LANG": "C.UTF-8", **_strings(reply, "environment")}
        if str(user_home := reply.get("user_home", "")).startswith("/"):
            inherited.setdefault("PYTHONUSERBASE", f"{user_home}/.local")  # for `pip install --user` in the image
        self.environment = {**inherited, **own, **self._traits.environment}
        self.tools = _strings(reply, "tools")
        self.not_enforced = {**gaps_in(reply.get("found_open")), **self.not_enforced}
        self.can_write_project = bool(reply.get("writable"))


def say_what_stays(folders: Sequence[str], spec: BoxSpec, emit: Emit) -> None:
    """Why a box on another machine finds dependency `folders` empty."""
    sendable = list(filter(is_sendable, folders))
    sent = sendable if spec.policy.send_modules else []
    if staying := [path for path in folders if path not in sent]:
        send = "To send node_modules, add --send-modules. Or install" if sendable and not sent else "Install"
        why = f"{some_paths(staying)} stays on this machine, because it was installed for this one and may hold"
        emit(Notice(f"{why} private files. {send} in the run itself, or use --with or a sandbox.Dockerfile."))
    if sent and sys.platform != "linux":
        emit(Notice(f"{some_paths(sent)} was not installed for Linux, so its compiled parts will not work there."))


def _strings(untrusted_reply: dict[str, Any], name: str) -> dict[str, str]:
    values = untrusted_reply.get(name)
    if not isinstance(values, dict) or not all(isinstance(value, str) for value in values.values()):
        raise garbled(f"a greeting with no valid {name}")
    return values


def _take(chunks: Iterator[bytes], size_bytes: int) -> bytes:
    batch = bytearray()
    for chunk in chunks:
        batch += chunk
        if len(batch) >= size_bytes:
            break
    return bytes(batch)


async def _unpack(process: SupervisedProcess, target: Path, max_bytes: int) -> set[str]:
    unpacker = archive.Unpacker(str(target), max_bytes, by_own_clock=True)
    try:
        await _drain(process, unpacker, "The files could not be fetched from the sandbox")
    except archive.TooLargeError as error:
        raise LimitError(f"What the run wrote could not be fetched: {error}.") from error
    except archive.ArchiveError as error:
        raise garbled(str(error)) from error
    except OSError as error:
        raise HelseError(f"What the run wrote could not be saved: {error.strerror}.") from error
    finally:
        whole = await uncancellable(asyncio.to_thread(unpacker.close))
    if not whole:
        raise garbled("half of an archive")
    return unpacker.named


async def _drain(process: SupervisedProcess, unpacker: archive.Unpacker | None, failure: str) -> None:
    """Follow one of the supervisor's own file jobs to its end."""
    complaint = b""
    try:
        async with asyncio.timeout(_SILENCE_PATIENCE_S) as patience:
            async for item in process.output():
                if isinstance(item, tuple) and item[0] is Stream.STDERR:
                    complaint = (complaint + item[1])[-frames.CHUNK_BYTES :]
                elif isinstance(item, tuple) and unpacker:
                    patience.reschedule(asyncio.get_running_loop().time() + _SILENCE_PATIENCE_S)
                    await uncancellable(asyncio.to_thread(unpacker.feed, item[1]))
    except TimeoutError as error:
        raise BoxLostError(f"{failure}: it stopped answering.") from error
    if (await process.wait()).code:
        raise HelseError(f"{failure}: {complaint.decode(errors='replace').strip()[-300:] or 'it gave no reason'}.")

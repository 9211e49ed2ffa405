"""What every level offers the runner."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from helse_desktop.base.errors import HelseError
from helse_desktop.base.threads import uncancellable
from helse_desktop.model.events import Emit, Stream, Usage
from helse_desktop.model.policy import Level, Policy

if TYPE_CHECKING:
    from helse_desktop.boxes.previews import Previews
    from helse_desktop.boxes.python.need import EnvironmentNeed
    from helse_desktop.boxes.sightings import Sightings
    from helse_desktop.files.dependency_copies import DependencyCopy
    from helse_desktop.guest.archive import Snapshot

ConnectionHandler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Coroutine[Any, Any, None]]


class BoxLostError(HelseError):
    """The box ended, or stopped making sense, before Helse was done with it."""


class BoxOutOfMemoryError(BoxLostError):
    """The memory limit took the supervisor along with the code."""


@dataclass(frozen=True)
class Probe:
    """Whether a level works here, and what it would enforce of one policy."""

    level: Level
    summary: str  # what it is made of, or else why it does not work
    available: bool = True
    fix: str = ""
    not_enforced: Mapping[str, str] = field(default_factory=dict)  # a short key, and the same in words
    cautions: tuple[str, ...] = ()

    @classmethod
    def failed(cls, level: Level, error: HelseError) -> Probe:
        return cls(level, error.problem, available=False, fix=error.fix)


@dataclass(frozen=True)
class Folder:
    """The folder that a box works in. Relative paths use `/`."""

    root: Path
    size_bytes: int = 0
    dependencies: Sequence[str] = ()  # node_modules and environments
    masked: Sequence[tuple[str, bool]] = ()  # paths to hide, each with whether it is a folder
    # Those of the `dependencies` that the box may write. For any other, the real one is attached read-only.
    copies: Mapping[str, DependencyCopy] = field(default_factory=dict)

    def dependency_mounts(self, project: Path | None) -> Iterator[tuple[str, Path, bool]]:
        """Each dependency folder that does not come with `root`: its path, its source and whether it is a copy."""
        for path in self.dependencies if project else ():
            if (copy := self.copies.get(path)) and copy.source != self.root / path:
                yield path, copy.source, True
            elif project and not copy:
                yield path, project / path, False

    # For a live run, what is mounted in place of git's files: a source, a relative or absolute target, and a size.
    repositories: Sequence[tuple[Path, str, int]] = ()


@dataclass(frozen=True)
class Shown:
    """A copy of a file or folder that `--read` names. The box has it at each of `places`, read-only."""

    copy: Path
    places: Sequence[str]
    size_bytes: int


@dataclass(frozen=True)
class BoxSpec:
    run_id: str
    policy: Policy
    folder: Folder
    project: Path | None = None  # where its dependency folders and its interpreter are
    image: str = ""
    attachments: Mapping[str, Path] = field(default_factory=dict)  # read-only folders; see `Box.attached`
    docker_network: str | None = None  # the network to join when the policy allows one
    in_home: bool = False  # the folder is at ~/workspace in the box
    user_home: Path | None = None  # with it, the box has the project and an empty home at their real paths
    shown: Sequence[Shown] = ()
    python: EnvironmentNeed | None = None  # the project's Python environment
    mounts: Mapping[str, Path] = field(default_factory=dict)  # a Python of this machine, for a box with no project
    toolchains: tuple[str, ...] = ()  # the person's, for a box with an image to borrow where they work
    needs_second_name: bool = False  # the code names /project, so a box that can have only one name takes that


@dataclass(frozen=True)
class BoxPaths:
    """Places as the code in the box sees them."""

    project: str
    home: str
    tmp: str
    support: str  # Helse's own files

    def for_spec(self, spec: BoxSpec) -> BoxPaths:
        return replace(self, project=f"{self.home}/workspace") if spec.in_home else self


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)  # added to `Box.environment`
    terminal: tuple[int, int] | None = None  # rows and columns, for a terminal in place of pipes
    lingers: bool = False  # what it leaves in the background goes on after it, under the same limits
    held: bool = False  # it runs nothing of the person's until `Box.start_watching`, so it needs no watching yet
    own_scratch: bool = False  # it gets a $TMPDIR of its own, which `Box.survey` removes once nothing uses it
    observed: bool = False  # `Box.sightings` tells what is done in the box from its start on
    interpreter: str = ""  # the socket of a kept Python that is to run its script, in place of a new one
    # Holds from its first moment until `Process.set_clock` is called, unless it is `held`.
    timeout_s: float | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Leftovers:
    """What a box says is going on in it."""

    processes: int = 0
    ports: tuple[int, ...] = ()  # those that its processes listen on
    untrusted_note: str = ""


class Breach(StrEnum):
    MEMORY = "memory"
    DISK = "disk"
    PROCESSES = "processes"


@dataclass(frozen=True)
class Exit:
    code: int  # 128 + the signal's number when one ended it, as a shell reports it
    usage: Usage
    signal: int = 0
    breach: Breach | None = None
    left_running: int = 0  # background processes that were ended with it
    timed_out: bool = False  # the box ended it at its time limit


class Process(Protocol):
    """One command, with everything that it starts."""

    @property
    def is_quiet(self) -> bool:
        """Whether it still runs, and has no output waiting to be read."""

    def output(self) -> AsyncIterator[tuple[Stream, bytes] | Usage]:
        """Follow it to its end. A process whose output is not read is made to wait."""

    async def write(self, data: bytes) -> None: ...

    def close_stdin(self) -> None: ...

    def resize(self, rows: int, columns: int) -> None: ...

    def set_clock(self, elapsed_s: float, limit_s: float | None) -> None:
        """Have the box count on from `elapsed_s`, and end it at `limit_s`. It does so even if Helse is suspended."""

    def stop(self) -> None:
        """Ask the whole tree to end, and force it soon after."""

    async def wait(self) -> Exit: ...


class Box(Protocol):
    """One environment. Its methods raise `BoxLostError` once it is gone."""

    paths: BoxPaths
    environment: Mapping[str, str]
    tools: Mapping[str, str]  # the interpreters on its PATH, by name
    attached: Mapping[str, str]  # where each of the spec's attachments is
    not_enforced: Mapping[str, str]  # as in `Probe`, for what showed only once it was open
    previews: Previews  # the way to its servers

    transfers: bool  # it has a folder of its own, which `sync` and `collect` keep in step with ours

    @property
    def is_lost(self) -> bool: ...

    @property
    def takes_direct_connections(self) -> bool:
        """Whether a program that ignores proxies gets to the gateway too. It is known after `listen`."""

    async def put(self, untrusted_files: Mapping[str, bytes]) -> None:
        """Write small files, given by their paths in the box. Those in a folder called bin can be run."""

    async def spawn(self, command: Command) -> Process:
        """Start a command in the project folder, under the policy's limits. One runs at a time."""

    def start_watching(self) -> None:
        """Begin to watch a command that was started as `held`."""

    async def listen(self, handler: ConnectionHandler, name: str = "gateway") -> int:
        """Open a port on the box's loopback, and hand each connection made to it to `handler`.

        A `name` that was used before keeps its port, and gets the new handler.
        """

    async def sync(self, folder: Folder, emit: Emit) -> None:
        """Let the box see what has changed in its folder on our side."""

    async def freeze(self, frozen: bool) -> None:
        """Pause or resume what runs in the background, so that the folder holds still while it is read."""

    async def survey(self, note: str, discard: Sequence[str] = ()) -> Leftovers:
        """Look around, at any time: read the small file `note`, and remove the folders `discard`."""

    async def has(self, path: str) -> bool:
        """Whether anything is there. Asking is much quicker than downloading nothing."""

    async def real_path(self, path: str) -> str:
        """With its links followed. The answer is the box's own text."""

    async def sightings(self, *, last: bool) -> Sightings:
        """The next of what has been seen. With `last`, it goes on to what the command has left behind."""

    async def download_files(self, paths: Sequence[str], target: Path, max_file_bytes: int, max_bytes: int) -> None:
        """Copy out those that fit, each named by its place in `paths`. Look at what arrives without following links."""

    async def written_beside_project(self) -> list[str]:
        """What has appeared in the folders above the project since the last call. The code chose these paths."""

    async def download(self, source: str, target: Path, max_bytes: int, skipped: Sequence[str] = ()) -> None:
        """Copy a folder out. It may hold links, so look at what arrives without following them."""

    async def found_in_home(self) -> tuple[list[str], list[str]]:
        """The plain folders in the home, parents first, and all else there, such as the project and mounted tools."""

    async def fill_home(self, source: Path, skipped: Sequence[str], since: Snapshot) -> None:
        """Send what differs from `since`. Each `download` of the home then brings only what has changed."""

    async def collect(self) -> None:
        """Bring the spec's folder up to date with what the box did. Under a running command it may fail: try again."""

    async def close(self) -> None:
        """End everything in it. Nothing can write to the spec's folder afterwards."""


class Backend(Protocol):
    """One level, for as long as Helse runs."""

    level: Level

    async def probe(self, policy: Policy, *, refresh: bool = False) -> Probe:
        """Raises HelseError, with the reason, if the level does not work here."""

    async def folder_owner(self, policy: Policy) -> tuple[int, int] | None:
        """The user and group that must own a staged copy for this level to write it, if not our own."""
        return None

    async def is_remote(self) -> bool:
        """Whether its boxes are on another machine, to which dependency folders are never sent."""
        return self.level.traits.is_remote

    async def open(self, spec: BoxSpec, emit: Emit) -> Box: ...

    async def sweep(self) -> None:
        """Remove the boxes whose owner has died."""


@contextlib.asynccontextmanager
async def on_failure(clean_up: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Run `clean_up` to its end if the block fails or is cancelled."""
    try:
        yield
    except BaseException:
        await uncancellable(clean_up())
        raise

"""The box that an installer runs in. It has a gateway and an empty folder: no project, and no secret."""

from __future__ import annotations

import asyncio
import codecs
import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.access.gateway.install_gateway import LOCAL_SOURCES, InstallGateway, install_entries
from helse_desktop.access.hosts import Target
from helse_desktop.base.errors import HelseError, LimitError, UnavailableError
from helse_desktop.base.text import format_duration, format_size
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import Backend, Box, BoxSpec, Command, Folder
from helse_desktop.boxes.packages.failures import install_failure, listed
from helse_desktop.boxes.packages.interpreters import Interpreter
from helse_desktop.boxes.packages.local_sources import LocalSources
from helse_desktop.boxes.packages.pip_sources import MINIMUM_AGE
from helse_desktop.boxes.packages.sources import Sources, targets_of
from helse_desktop.boxes.python.need import EnvironmentNeed
from helse_desktop.model.events import Connection, Emit, Event, Notice, SetupOutput
from helse_desktop.model.policy import Policy

TIME_LIMIT_S = 1800
MEMORY_MB = 4096
DISK_MB = 16384

_MAX_LOG_LENGTH = 1_000_000
_TAIL_LENGTH = 20_000
_STAND_IN = ".venv"
_FOLDER, _OUTPUT = "empty", "installed"
_OWN_LOOPBACK = ""  # Even `localhost` goes to the gateway, since that is where the person's index may be.


@dataclass(frozen=True)
class Site:
    """Where a run will happen, which is also where its packages must be installed."""

    run_id: str
    policy: Policy
    image: str = ""
    project: Path | None = None  # only to tell which interpreter the run gets
    dependencies: Sequence[str] = ()
    python: EnvironmentNeed | None = None  # the project's environment, with the way in which the run gets it
    user_home: Path | None = None

    @property
    def is_local(self) -> bool:
        return self.policy.level.traits.uses_host_tools


@dataclass(frozen=True)
class Job:
    backend: Backend
    site: Site
    interpreter: Interpreter
    requirements: Sequence[str]
    environ: Mapping[str, str]
    draft: Path  # a scratch folder; the result goes to `files` in it
    emit: Emit
    base: Path | None = None  # an installed set that the run will also have
    is_rebuild: bool = False  # the requirements are all that an environment holds, and some may not be had


class InstallBox:
    def __init__(self, box: Box, job: Job, sources: Sources, gateway: InstallGateway, port: int) -> None:
        self.box = box
        self.certificates = f"{box.paths.support}/certificates.pem"
        self.settings = dict(sources.settings)
        # What a box of this machine's own user writes in its folder needs only a new name, where others need a copy.
        self.is_in_place = job.site.is_local and not box.transfers
        self.scratch = box.paths.project if self.is_in_place else box.paths.tmp
        self.output = f"{self.scratch}/{_OUTPUT}"  # what becomes the set
        self._secrets = sources.secret_values()
        self._job = job
        self._gateway = gateway
        self._proxy = f"http://127.0.0.1:{port}"
        self._logged = 0

    def allow_index(self, address: str) -> None:
        self._gateway.add_indexes(targets_of([address]))

    async def run(self, argv: Sequence[str], env: Mapping[str, str]) -> str:
        """Show its log as it comes, and return the end of that. Raises with its reason if it fails."""
        bundles = dict.fromkeys(("SSL_CERT_FILE", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE"), self.certificates)
        proxies = {"http_proxy": self._proxy, "https_proxy": self._proxy, "no_proxy": _OWN_LOOPBACK}
        proxies |= {name.upper(): value for name, value in proxies.items()}
        process = await self.box.spawn(Command(argv, {**bundles, **proxies, "NO_COLOR": "1", **env}))
        process.close_stdin()
        redactor, decoder = Redactor(lambda: self._secrets), codecs.getincrementaldecoder("utf-8")("replace")
        tail = ""
        async for item in process.output():
            if isinstance(item, tuple):
                tail = (tail + self._log(decoder.decode(redactor.feed(item[1]))))[-_TAIL_LENGTH:]
        tail += self._log(decoder.decode(redactor.flush(), final=True))
        ending = await process.wait()
        if ending.breach:
            raise _past_limit(self._job.requirements, f"the installer's {ending.breach} limit")
        connections, tail = self._gateway.connections, tail.rpartition("\nTrying again with pip.\n")[2]
        # pip takes an index that is down for one that lacks the package, and a rebuild goes on without such a one.
        is_cut_short = (
            self._job.is_rebuild and "No matching distribution" in tail and any(c.reason for c in connections)
        )
        if ending.code or is_cut_short:
            has_age = MINIMUM_AGE in self.settings
            raise install_failure(self._job.requirements, tail, ending.code, connections, has_minimum_age=has_age)
        return tail

    async def put_files(self, files: Mapping[str, bytes]) -> dict[str, str]:
        """Returns each setting with its file's place in the box."""
        places = {name: f"{self.box.paths.support}/setting-{number}" for number, name in enumerate(files)}
        await self.box.put({places[name]: data for name, data in files.items()})
        return places

    def tool(self, name: str) -> str:
        if name not in self.box.tools:
            raise UnavailableError(
                f"Installing these packages needs `{name}`, and this level has none.",
                "Install it, or choose Docker with the helse-sandbox image.",
            )
        return self.box.tools[name]

    async def fetch(self) -> None:
        try:
            await self.box.download(self.output, self._job.draft / "files", DISK_MB << 20)
        except LimitError as error:
            raise _past_limit(self._job.requirements, "the installer's disk limit") from error
        except HelseError as error:
            if isinstance(error.__cause__, OSError):
                raise error.__cause__ from None  # Our own disk's fault, which the caller has better words for.
            raise

    def _log(self, untrusted_text: str) -> str:
        if untrusted_text and self._logged < _MAX_LOG_LENGTH:
            self._logged += len(untrusted_text)
            self._job.emit(SetupOutput(untrusted_text))
            if self._logged >= _MAX_LOG_LENGTH:
                self._job.emit(Notice("The rest of the installer's log is not shown."))
        return untrusted_text


def _spec(job: Job, attachments: Mapping[str, Path]) -> BoxSpec:
    """An interpreter's `program` gets into the box by way of a stand-in project that holds only links to it."""
    site, run = job.site, job.site.policy
    policy = Policy(
        level=run.level,
        jail_tool=run.jail_tool,
        image=run.image,
        runtime=run.runtime,
        key_project=run.key_project,
        allowed_hosts=("*",),
        timeout_s=TIME_LIMIT_S,
        memory_mb=max(MEMORY_MB, run.memory_mb),
        disk_mb=DISK_MB,
        processes=2048,
    )
    folder, stand_in = job.draft / _FOLDER, None
    folder.mkdir()
    folder.chmod(0o777)  # A container's user is not ours. The folders above it keep everyone else out.
    program = job.interpreter.program
    if program and site.python and not site.is_local:  # A container is shown that Python instead.
        spec = BoxSpec(site.run_id, policy, Folder(folder), None, site.image, attachments)
        return replace(spec, user_home=site.user_home, mounts=site.python.mounts)
    if program:
        stand_in = job.draft / "stand-in"
        (folder / _STAND_IN).mkdir()
        (stand_in / _STAND_IN / "bin").mkdir(parents=True)
        for name in ("python", "python3"):
            (stand_in / _STAND_IN / "bin" / name).symlink_to(program)
    dependencies = (_STAND_IN,) if stand_in else ()
    return BoxSpec(site.run_id, policy, Folder(folder, 0, dependencies), stand_in, site.image, attachments)


@contextlib.asynccontextmanager
async def install_box(
    job: Job, sources: Sources, attachments: Mapping[str, Path], local: LocalSources | None = None
) -> AsyncIterator[InstallBox]:
    """What the block has installed in the box's `output` is fetched when it ends."""

    def pass_on(event: Event) -> None:
        if not isinstance(event, Connection):  # Those of a run are the script's own.
            job.emit(event)

    entries = install_entries(targets_of(sources.addresses), job.site.policy.allowed_hosts)
    gateway = InstallGateway(entries, sources.proxies, local.serve if local else None, pass_on)
    box = await job.backend.open(_spec(job, attachments), job.emit)
    try:
        async with asyncio.timeout(TIME_LIMIT_S):
            installing = InstallBox(box, job, sources, gateway, await box.listen(gateway.serve))
            await box.put({installing.certificates: sources.certificates})
            if local:
                installing.settings = local.settings_for(str(LOCAL_SOURCES))
            yield installing
            if not installing.is_in_place:
                await installing.fetch()
    except TimeoutError as error:
        raise _past_limit(job.requirements, f"the time limit of {format_duration(TIME_LIMIT_S)}") from error
    finally:
        await uncancellable(_close(box, gateway))
        if gateway.connections:
            job.emit(Notice(_in_words(gateway.connections)))
    if installing.is_in_place:  # The box has closed, so nothing can change it any more.
        if (made := job.draft / _FOLDER / _OUTPUT).is_symlink() or not made.is_dir():
            raise HelseError(f"The installer of {listed(job.requirements)} left no folder of packages.")
        made.replace(job.draft / "files")


def _in_words(connections: Sequence[Connection]) -> str:
    by_host: dict[tuple[bool, Target], list[Connection]] = {}
    for each in sorted(connections, key=lambda each: each.allowed):
        by_host.setdefault((each.allowed, Target(each.host, each.port)), []).append(each)
    hosts = []
    for (allowed, target), made in by_host.items():
        sent, received = sum(each.sent_bytes for each in made), sum(each.received_bytes for each in made)
        carried = f"{format_size(sent)} sent, {format_size(received)} received" if sent or received else "no answer"
        hosts.append(f"{target} ({carried if allowed else 'refused'})")
    return f"The installer's connections: {', '.join(hosts)}."


async def _close(box: Box, gateway: InstallGateway) -> None:
    try:
        await gateway.close()
    finally:
        await box.close()


def _past_limit(requirements: Sequence[str], limit: str) -> HelseError:
    return HelseError(f"Installing {listed(requirements)} passed {limit}.", "Build an image that has it instead.")

"""The box that an installer runs in. It has the network and an empty folder: no project, and no secret."""

from __future__ import annotations

import asyncio
import codecs
import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.access.gateway.gateway import Gateway
from helse_desktop.base.errors import HelseError, LimitError, UnavailableError
from helse_desktop.base.text import format_duration
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import Backend, Box, BoxSpec, Command, Folder
from helse_desktop.boxes.packages.failures import install_failure, listed
from helse_desktop.boxes.packages.interpreters import Interpreter
from helse_desktop.boxes.packages.local_sources import LocalSources
from helse_desktop.boxes.packages.sources import Sources
from helse_desktop.boxes.python.need import EnvironmentNeed
from helse_desktop.model.events import Emit, Notice, SetupOutput
from helse_desktop.model.policy import Policy

TIME_LIMIT_S = 1800
MEMORY_MB = 4096
DISK_MB = 16384

_MAX_LOG_LENGTH = 1_000_000
_TAIL_LENGTH = 20_000
_STAND_IN = ".venv"


@dataclass(frozen=True)
class Site:
    """Where a run will happen, which is also where its packages must be installed."""

    run_id: str
    policy: Policy
    image: str = ""
    docker_network: str | None = None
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
    def __init__(self, box: Box, job: Job, sources: Sources) -> None:
        self.box = box
        self.certificates = f"{box.paths.support}/certificates.pem"
        self.settings = dict(sources.settings)
        self.proxies = dict(sources.proxies)
        self.output = f"{box.paths.tmp}/installed"  # what becomes the set
        self._secrets = sources.secret_values()
        self._job = job
        self._logged = 0

    def exempt_from_proxy(self, host: str) -> None:
        if (exempt := self.proxies.get("no_proxy", "")) != "*":
            self.proxies["no_proxy"] = f"{host},{exempt}".rstrip(",")

    async def run(self, argv: Sequence[str], env: Mapping[str, str]) -> None:
        """Show its log as it comes, and raise with its reason if it fails."""
        bundles = dict.fromkeys(("SSL_CERT_FILE", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE"), self.certificates)
        proxies = self.proxies | {name.upper(): value for name, value in self.proxies.items()}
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
        if ending.code:
            raise install_failure(self._job.requirements, tail, ending.code)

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
        network=True,
        timeout_s=TIME_LIMIT_S,
        memory_mb=max(MEMORY_MB, run.memory_mb),
        disk_mb=DISK_MB,
        processes=2048,
    )
    folder, stand_in = job.draft / "empty", None
    folder.mkdir()
    folder.chmod(0o777)  # A container's user is not ours. The folders above it keep everyone else out.
    program = job.interpreter.program
    if program and site.python and not site.is_local:  # A container is shown that Python instead.
        spec = BoxSpec(site.run_id, policy, Folder(folder), None, site.image, attachments, site.docker_network)
        return replace(spec, user_home=site.user_home, mounts=site.python.mounts)
    if program:
        stand_in = job.draft / "stand-in"
        (folder / _STAND_IN).mkdir()
        (stand_in / _STAND_IN / "bin").mkdir(parents=True)
        for name in ("python", "python3"):
            (stand_in / _STAND_IN / "bin" / name).symlink_to(program)
    dependencies = (_STAND_IN,) if stand_in else ()
    return BoxSpec(
        site.run_id, policy, Folder(folder, 0, dependencies), stand_in, site.image, attachments, site.docker_network
    )


@contextlib.asynccontextmanager
async def install_box(
    job: Job, sources: Sources, attachments: Mapping[str, Path], local: LocalSources | None = None
) -> AsyncIterator[InstallBox]:
    """What the block has installed in the box's `output` is fetched when it ends."""
    # A container has a loopback of its own, so it gets to the person's through a gateway.
    gateway = _gateway(sources) if not job.site.is_local and sources.uses_loopback() else None
    box = await job.backend.open(_spec(job, attachments), job.emit)
    try:
        async with asyncio.timeout(TIME_LIMIT_S):
            installing = InstallBox(box, job, sources)
            await box.put({installing.certificates: sources.certificates})
            if gateway:
                proxy = f"http://127.0.0.1:{await box.listen(gateway.serve)}"
                installing.proxies = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": ""}
            if local:
                # pip exempts one port from the proxy only under a name, and an address with all its ports.
                port = await box.listen(local.serve, "local sources")
                authority = f"localhost:{port}" if gateway else f"127.0.0.1:{port}"
                installing.settings = local.settings_for(authority)
                installing.exempt_from_proxy(authority if gateway else "127.0.0.1")
            yield installing
            await installing.fetch()
    except TimeoutError as error:
        raise _past_limit(job.requirements, f"the time limit of {format_duration(TIME_LIMIT_S)}") from error
    finally:
        await uncancellable(_close(box, gateway))


def _gateway(sources: Sources) -> Gateway:
    return Gateway(
        allowed_hosts=sources.allowed_hosts(),
        project=None,
        grants=None,
        secrets=(),
        environ=sources.proxies,
        emit=lambda _: None,  # These are not the script's connections.
        ask=None,
    )


async def _close(box: Box, gateway: Gateway | None) -> None:
    try:
        if gateway:
            await gateway.close()
    finally:
        await box.close()


def _past_limit(requirements: Sequence[str], limit: str) -> HelseError:
    return HelseError(f"Installing {listed(requirements)} passed {limit}.", "Build an image that has it instead.")

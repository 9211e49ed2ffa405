"""Which template a run at the E2B level gets, and building it from a preset or the project's Dockerfile."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import io
import re
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from helse_desktop.base.errors import ConflictError, HelseError, InputError
from helse_desktop.base.home import Home
from helse_desktop.base.text import format_duration
from helse_desktop.base.threads import abandon_if_set, cancellable
from helse_desktop.boxes.e2b.account import Account
from helse_desktop.boxes.e2b.backend import STOCK_TEMPLATE
from helse_desktop.boxes.e2b.cloud import Cloud
from helse_desktop.boxes.e2b.faults import e2b_errors, quote
from helse_desktop.boxes.e2b.recipe import Recipe, recipe_of
from helse_desktop.boxes.images import recipes
from helse_desktop.boxes.images.context import Context
from helse_desktop.boxes.images.dockerfile import DockerfileError
from helse_desktop.boxes.images.manager import Images
from helse_desktop.boxes.images.names import PROJECT_IMAGE_PREFIX, Preset, preset_of
from helse_desktop.boxes.images.need import ImageAction, ImageNeed
from helse_desktop.config.settings import Settings
from helse_desktop.model.events import Emit, Notice, Progress, SetupOutput
from helse_desktop.model.policy import DEFAULT_IMAGE
from helse_desktop.store.database import Database
from helse_desktop.store.keyvalue import KeyValues

if TYPE_CHECKING:
    import e2b

CPUS = 2
MEMORY_MB = 4096
BUILD_LIMIT_S = 3600
POLL_S = 0.5
_POLL_TRIES = 10
_UPLOAD_PATIENCE = timedelta(minutes=2)  # A build that has waited longer for its files counts as abandoned.


@dataclass(frozen=True)
class Template:
    id: str
    name: str
    state: str  # E2B's word: waiting, building, ready or error
    memory_mb: int
    size_bytes: int
    created_at: datetime
    last_used_at: datetime | None

    @property
    def image(self) -> str:
        """Its name less the version; empty if Helse did not build it."""
        versioned = re.fullmatch(r"(.+)-[0-9a-f]{10}", self.name)
        is_ours = versioned and (preset_of(versioned[1]) or self.name.startswith(PROJECT_IMAGE_PREFIX))
        return versioned[1] if versioned and is_ours else ""

    @property
    def made_by_helse(self) -> bool:
        return bool(self.image)

    def to_json(self) -> dict[str, object]:
        last_used = self.last_used_at and self.last_used_at.isoformat()
        return {**vars(self), "created_at": self.created_at.isoformat(), "last_used_at": last_used}


class Templates:
    """A built template's name ends in a digest of its recipe, so its name alone says whether it is current.

    In an `ImageNeed` of this level, `source` is that name.
    """

    def __init__(self, home: Home, database: Database, cloud: Cloud, images: Callable[[], Images]) -> None:
        self._home = home
        self._cloud = cloud
        self._images = images
        self._built = KeyValues(database, "e2b_templates/1")  # so that planning a run asks E2B nothing
        self._turns: dict[str, asyncio.Lock] = {}

    def need(self, project: Path | None, settings: Settings, *, trusting: bool = False) -> ImageNeed:
        """Blocks. The stock template stands in for the default image, unless that has been built here."""
        need = self.need_of(self._images().name_for(project, settings, trusting=trusting), project)
        if need.name == DEFAULT_IMAGE and need.action is ImageAction.BUILD:
            need = ImageNeed(DEFAULT_IMAGE, source=STOCK_TEMPLATE)
        return self._images().with_notices(need, project, settings)

    def need_of(self, name: str, project: Path | None) -> ImageNeed:
        """Blocks."""
        match recipes.origin_of(name, project, self._home):
            case Context() as context:
                need = self._need(name, context, f"the project's {context.name}")
                assert project
                untrusted = not self._images().is_trusted(project, need.digest)
                return replace(
                    need, project=project, untrusted=untrusted, copied=context.files, skipped=context.skipped
                )
            case Preset() as preset:
                return self._need(preset.image, recipes.preset_context(preset), f"the {preset.name} preset")
        return ImageNeed(name, source=name)

    def trust(self, project: Path, need: ImageNeed) -> None:
        self._images().trust(project, need)

    async def provide(self, need: ImageNeed, settings: Settings, emit: Emit) -> str:
        """Do what `need` says, and return the name of the template to start."""
        if need.path:
            await self.build(need, settings.policy.key_project, emit)
        return need.source

    async def build(self, need: ImageNeed, key_project: Path | str | None, emit: Emit, *, fresh: bool = False) -> bool:
        """Returns whether there was anything to do."""
        await asyncio.to_thread(self._images().check_buildable, need, "sends it to E2B and runs its code")
        account = await self._cloud.account(key_project)
        async with self._turns.setdefault(need.source, asyncio.Lock()):  # Runs that start together share one build.
            there = {template.name: template.state for template in await self._list(account)}
            must_build = fresh or there.get(need.source) != "ready"
            if must_build:
                build = await _under_way(account, need.source) if need.source in there and not fresh else None
                if build:
                    emit(Progress(f"Following the build of {need.source} that is under way at E2B"))
                await _see_through(account, build or await self._begin(account, need, emit, fresh), need, emit)
            await asyncio.to_thread(self._built.set, need.source, True)
        return must_build

    async def on_account(self, project: Path | None) -> list[Template]:
        return await self._list(await self._cloud.account(project))

    async def remove(self, template: Template, project: Path | None) -> None:
        if not template.made_by_helse:
            raise InputError(f"Helse did not build the template {template.name}.", "Remove it in E2B's dashboard.")
        account = await self._cloud.account(project)
        with e2b_errors(f"remove the template {template.name}"):
            await account.sdk.AsyncTemplate.delete(template.id)
        await asyncio.to_thread(self._built.delete, template.name)

    def _need(self, name: str, context: Context, what: str) -> ImageNeed:
        dockerfile, digest = context.dockerfile, self._images().records.digest(context)
        version = hashlib.sha256(f"{digest}\0{recipe_of(dockerfile).text}".encode()).hexdigest()[:10]
        template = f"{name}-{version}"
        need = ImageNeed(
            name, dockerfile=dockerfile.text, digest=digest, path=context.definition or dockerfile.path, source=template
        )
        if self._built.get(template):
            return replace(need, summary=f"Runs in the E2B template that {what} made")
        return replace(need, action=ImageAction.BUILD, summary=f"Builds {what} as a template at E2B, once")

    async def _list(self, account: Account) -> list[Template]:
        return [
            Template(
                found.template_id,
                _short(found.names[0]) if found.names else found.template_id,
                found.build_status.value,
                found.memory_mb,
                found.disk_size_mb << 20,
                found.created_at,
                found.last_spawned_at,
            )
            for found in await account.templates()
        ]

    async def _begin(self, account: Account, need: ImageNeed, emit: Emit, fresh: bool) -> e2b.BuildInfo:
        emit(Progress(f"Building the template {need.source} at E2B"))
        loop = asyncio.get_running_loop()

        def begin(cancel: Event) -> e2b.BuildInfo:
            # The SDK hashes and packs files without yielding, even in its async form, so this has a thread.
            def log(entry: e2b.LogEntry) -> None:
                abandon_if_set(cancel)
                loop.call_soon_threadsafe(emit, SetupOutput(f"{entry.message}\n"))

            with tempfile.TemporaryDirectory(prefix="template-", dir=self._home.cache) as folder:
                steps = self._lay_out(need, Path(folder), cancel)
                with e2b_errors("begin the build"):
                    return account.sdk.Template.build_in_background(
                        steps, need.source, cpu_count=CPUS, memory_mb=MEMORY_MB, skip_cache=fresh, on_build_logs=log
                    )

        return await cancellable(begin)

    def _lay_out(self, need: ImageNeed, folder: Path, cancel: Event) -> e2b.TemplateClass:
        """The SDK gets a folder of only the approved files, since it would also pack `.env` and the like."""
        context = self._images().context_of(need)
        dockerfile = context.dockerfile
        with tempfile.TemporaryFile(dir=self._home.cache) as archive:
            if context.pack(archive, "", lambda: abandon_if_set(cancel)) != need.digest:
                raise ConflictError(
                    f"{dockerfile.path.name}, or a file that it copies, has just changed.", "Try again."
                )
            with tarfile.open(fileobj=archive) as tar:
                tar.extraction_filter = getattr(tarfile, "tar_filter", None)  # Python has it from 3.11.4.
                tar.extractall(folder, (entry for entry in tar if entry.name in context.entries))
        return _parse(recipe_of(dockerfile), dockerfile.path, folder)


def _parse(recipe: Recipe, path: Path, folder: Path) -> e2b.TemplateClass:
    import e2b

    try:
        with contextlib.redirect_stdout(io.StringIO()):  # It prints its warnings, which would spoil --json.
            return e2b.Template(file_context_path=folder).from_dockerfile(recipe.text)
    except ValueError as error:
        problem = f"E2B cannot build this ({quote(re.sub(r'^Dockerfile parse error[^:]*: ', '', str(error)))})."
        line = recipe.original_line(getattr(error, "line", None) or 0)
        raise DockerfileError(path, line, problem, "Change it, or use Docker.") from error


async def _under_way(account: Account, name: str) -> e2b.BuildInfo | None:
    """The newest build of a template, unless it has failed. To begin another would cancel it."""
    import e2b

    with contextlib.suppress(HelseError), e2b_errors("list the builds"):
        while builds := await account.sdk.AsyncTemplate.list_builds(name, limit=1).next_items():
            state = builds[0].status.value
            if state in ("building", "ready"):
                template = next(one for one in await account.templates() if name in map(_short, one.names))
                return e2b.BuildInfo(template.template_id, builds[0].build_id, name, name)
            if state != "waiting" or abs(datetime.now(UTC) - builds[0].created_at) > _UPLOAD_PATIENCE:
                break
            await asyncio.sleep(POLL_S)
    return None


def _short(name: str) -> str:
    return name.rpartition("/")[2]  # less the team's name


async def _see_through(account: Account, build: e2b.BuildInfo, need: ImageNeed, emit: Emit) -> None:
    try:
        async with asyncio.timeout(BUILD_LIMIT_S):
            while True:
                try:
                    return await _follow(account, build, need, emit)
                except DockerfileError:  # E2B also fails a build when someone else begins a newer one.
                    newer = await _under_way(account, need.source)
                    if newer is None or newer.build_id == build.build_id:
                        raise
                    build = newer
    except TimeoutError as error:
        raise HelseError(f"E2B had not finished the build after {format_duration(BUILD_LIMIT_S)}.") from error
    except asyncio.CancelledError:
        emit(Notice("E2B cannot cancel a build, so it goes on there. The next run follows it, or uses what it made."))
        raise


async def _follow(account: Account, build: e2b.BuildInfo, need: ImageNeed, emit: Emit) -> None:
    assert need.path
    shown = failures = 0
    while True:
        try:
            with e2b_errors("report on the build"):
                report = await account.sdk.AsyncTemplate.get_build_status(build, logs_offset=shown)
        except HelseError:
            failures += 1
            if failures >= _POLL_TRIES:
                raise
        else:
            shown, failures = shown + len(report.log_entries), 0
            if report.log_entries:  # They come a page at a time, so there may be more although it has ended.
                emit(SetupOutput("".join(f"{entry.message}\n" for entry in report.log_entries)))
                continue
            if report.status.value == "ready":
                return
            if report.status.value == "error":
                reason = quote(report.reason.message) if report.reason else "it gave no reason"
                raise DockerfileError(need.path, 0, f"the build failed at E2B ({reason}).", "See the log above.")
        await asyncio.sleep(POLL_S)

"""Which image a run gets, what it takes to have it, and getting it."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from helse_desktop.base.errors import HelseError, InputError, RefusedError, UnavailableError
from helse_desktop.base.home import Home
from helse_desktop.base.locks import locked
from helse_desktop.base.threads import briefly
from helse_desktop.boxes.engine.discovery import Engines
from helse_desktop.boxes.engine.errors import engine_errors
from helse_desktop.boxes.images import contents, recipes
from helse_desktop.boxes.images.context import Context
from helse_desktop.boxes.images.devcontainer import find_devcontainer, is_devcontainer
from helse_desktop.boxes.images.dockerfile import parse_dockerfile
from helse_desktop.boxes.images.jobs import Job, run_job
from helse_desktop.boxes.images.names import (
    DERIVED_IMAGE_PREFIX,
    PROJECT_IMAGE_PREFIX,
    Preset,
    derived_image_name,
    image_name,
    preset_of,
    project_image_name,
    shortest,
)
from helse_desktop.boxes.images.need import ImageAction, ImageNeed
from helse_desktop.boxes.images.ownership import Stamp, stamp_of
from helse_desktop.boxes.images.python_layer import with_python
from helse_desktop.boxes.images.records import ImageRecords
from helse_desktop.boxes.images.wording import skipped_settings
from helse_desktop.config.settings import Settings
from helse_desktop.config.sources import SettingSource
from helse_desktop.model.events import Emit, Progress
from helse_desktop.model.policy import DEFAULT_IMAGE
from helse_desktop.store.consents import Consents
from helse_desktop.store.database import Database

if TYPE_CHECKING:
    from helse_desktop.boxes.images.building import Builder

_CONSENT_KIND = "dockerfile"
_NOT_IN_USE = (
    "This run does not use the project's devcontainer.json. Choose it on the Images page, or with "
    "`helse image use devcontainer`. Choosing another image ends this notice."
)


class Images:
    """All methods block, except the async ones."""

    def __init__(self, home: Home, environ: Mapping[str, str], database: Database, engines: Engines) -> None:
        self.records = ImageRecords(database)
        self._home = home
        self._scratch = home.cache / "images"
        self._engines = engines
        self._consents = Consents(database)

    def name_for(self, project: Path | None, settings: Settings, *, trusting: bool = False) -> str:
        """What was said about this run or project comes first, then its Dockerfile, then the user's own default.

        A devcontainer.json was not written for Helse, so it counts only once the person has trusted or chosen it.
        """
        if project is not None and _is_left_open(settings):
            if chosen := self.records.choice(project):
                return chosen
            if recipes.find_project_dockerfile(project):
                return project_image_name(project)
            if find_devcontainer(project) and (
                self.records.uses_devcontainer(project) or (trusting and self._can_use_devcontainer(project))
            ):
                return project_image_name(project)
        return image_name(settings.policy.image)

    def need(self, project: Path | None, settings: Settings, *, trusting: bool = False) -> ImageNeed:
        need = self.need_of(self.name_for(project, settings, trusting=trusting), project, settings)
        return self.with_notices(need, project, settings)

    def with_notices(self, need: ImageNeed, project: Path | None, settings: Settings) -> ImageNeed:
        notice = skipped_settings(need)
        if project and not need.project and _is_left_open(settings) and find_devcontainer(project):
            notice = "" if self.records.choice(project) or recipes.find_project_dockerfile(project) else _NOT_IN_USE
        return dataclasses.replace(need, notices=(notice,)) if notice else need

    def need_of(self, name: str, project: Path | None, settings: Settings) -> ImageNeed:
        match recipes.origin_of(name, project, self._home):
            case Context() as context:
                assert project
                return self._project_need(project, context, settings)
            case Preset() as preset:
                return self._preset_need(preset, settings)
        if image := self._find(name):
            return self._need_of_existing(name, image)
        if name.startswith((PROJECT_IMAGE_PREFIX, DERIVED_IMAGE_PREFIX)):  # A registry's would be another image.
            raise InputError(
                f"The image {name} is gone, and this project has no Dockerfile that makes it.",
                f"Build it in its own project, or choose another, such as --image {DEFAULT_IMAGE}.",
            )
        return ImageNeed(name, ImageAction.PULL, f"Pulls the image {name}, and adds Python if it has none", source=name)

    def trust(self, project: Path, need: ImageNeed) -> None:
        """Consent to exactly the Dockerfile and files that `need` describes."""
        self._consents.grant(project, _CONSENT_KIND, need.digest)
        if need.path and is_devcontainer(need.path):
            self.records.use_devcontainer(project)

    def is_trusted(self, project: Path, digest: str) -> bool:
        """One consent covers building it with Docker and at E2B."""
        return self._consents.has(project, _CONSENT_KIND, digest)

    def check_buildable(self, need: ImageNeed, risk: str = "runs its code with the network on") -> None:
        """`risk` completes "a build ..."."""
        if need.path is None:
            raise InputError(
                f"Helse has no Dockerfile for {need.name}.",
                "It builds the presets, a project's sandbox.Dockerfile and its dev container.",
            )
        if need.project and not self.is_trusted(need.project, need.digest):
            raise RefusedError(
                f"The project's {need.path.name} has not been approved, and a build {risk}.",
                f"Read it, then add --trust-project; or leave it aside with --image {DEFAULT_IMAGE}.",
            )

    def context_of(self, need: ImageNeed) -> Context:
        """As it is on disk now, which may no longer be what `need` describes."""
        assert need.path
        if need.project:
            return recipes.project_context(need.path, need.project, self._home)
        return Context(recipes.read_dockerfile(need.path), {})

    def packages_in(self, need: ImageNeed) -> list[str]:
        """The names of the image's Python and npm packages, or of its base's while it has to be built."""

        def look() -> list[str]:
            found = contents.installed_packages(self._engines.connect(), image_id)
            return [each.name for each in found if each.kind != "system"]

        with contextlib.suppress(HelseError):  # The run will meet the same trouble, and say so.
            is_ready = need.action is ImageAction.NONE and not need.untrusted
            if image_id := need.image_id if is_ready else self._preset_under(need):
                return self.records.fact(image_id, "packages", look)
        return []

    def _preset_under(self, need: ImageNeed) -> str:
        """Only one of Helse's own, since looking into an image starts it, and the Dockerfile may not be approved."""
        bases = parse_dockerfile(need.dockerfile, need.path).bases if need.path and need.dockerfile else []
        image = self._find(bases[-1]) if bases and preset_of(bases[-1]) else None
        return image["Id"] if image else ""

    async def provide(self, need: ImageNeed, settings: Settings, emit: Emit) -> str:
        """Do what `need` says, and return the name of the image to run."""
        if need.action is not ImageAction.NONE:
            await run_job(lambda job: self.fulfil(need, settings, job), emit)
        if need.action is ImageAction.PULL and need.path is None:  # Only now can we see whether it has Python.
            image = await asyncio.to_thread(self._engines.connect().image, need.name)
            return await self.provide(await asyncio.to_thread(self._need_of_existing, need.name, image), settings, emit)
        if need.project:
            await asyncio.to_thread(self.check_buildable, need)
        for name in filter(None, (need.name, need.derived)):
            await briefly(self.records.note_use, name)
        return need.derived or need.name

    def fulfil(self, need: ImageNeed, settings: Settings, job: Job) -> None:
        if need.action is ImageAction.PULL:
            self.pull(need.source, job, name=need.name)
        elif need.action is ImageAction.BUILD:
            self.build(need, settings, job)

    def pull(self, source: str, job: Job, *, name: str) -> None:
        from helse_desktop.boxes.images.pulling import pull

        engine = self._engines.connect()
        pull(engine, source, job)
        if name != source:
            with engine_errors(f"name the image {name}"):
                engine.api.tag(source, name, force=True)
        self.records.note_pull(name)

    def build(self, need: ImageNeed, settings: Settings, job: Job, *, fresh: bool = False) -> None:
        """Build it unless it is current. With `fresh`, build it in any case, repeating every step."""
        if need.derived:
            self._derive(need, settings, job)
            return
        self.check_buildable(need)
        context = self.context_of(need)
        if context.dockerfile.text == need.dockerfile:
            for base in self._missing_bases(context, settings):
                self.fulfil(base, settings, job)
        engine = self._engines.connect()
        stamp = Stamp(need.name, need.digest, need.project)
        with self._only_builder_of(need.name, job):
            if fresh or stamp_of(engine.find_image(need.name)) != stamp:
                self._builder(settings).build(context, stamp, job, use_cache=not fresh)

    def _derive(self, need: ImageNeed, settings: Settings, job: Job) -> None:
        engine = self._engines.connect()
        image = engine.image(need.name)
        stamp = Stamp(need.derived, with_python(image).digest())
        with self._only_builder_of(need.derived, job):
            if stamp_of(engine.find_image(need.derived)) != stamp:
                self._builder(settings).derive(image, need.name, stamp, job)

    def _builder(self, settings: Settings) -> Builder:
        from helse_desktop.boxes.images.building import Builder

        return Builder(self._engines.connect(), self._scratch, settings.build_network, self.records.note_layers)

    def _can_use_devcontainer(self, project: Path) -> bool:
        """One that cannot, as with Docker Compose, must not cost the runs whose trust was meant for a `.env`."""
        with contextlib.suppress(InputError):
            return recipes.origin_of(project_image_name(project), project, self._home) is not None
        return False

    def _lacks_python(self, image_id: str) -> bool:
        def look() -> bool:
            return contents.python_problem(self._engines.connect(), image_id) == contents.HAS_NO_PYTHON

        with contextlib.suppress(HelseError):  # The run will meet the same trouble, and say so.
            return self.records.fact(image_id, "lacks python", look)
        return False

    def _need_of_existing(self, name: str, image: Mapping[str, Any]) -> ImageNeed:
        if stamp_of(image) or not self._lacks_python(image["Id"]):
            return ImageNeed(name, image_id=image["Id"])
        stamp = Stamp(derived_image_name(name), with_python(image).digest())
        need = ImageNeed(name, digest=stamp.digest, derived=stamp.name)
        if (derived := self._find(stamp.name)) and stamp_of(derived) == stamp:
            return dataclasses.replace(need, image_id=derived["Id"])
        summary = f"Adds Python to a copy of the image {name}, once, with the network on"
        return dataclasses.replace(need, action=ImageAction.BUILD, summary=summary)

    def _find(self, name: str) -> dict[str, Any] | None:
        """Every Docker run waits for this, so the engine is not pinged first: the question shows whether it answers."""
        try:
            return self._engines.connect(check=False).find_image(name)
        except UnavailableError:
            return self._engines.connect().find_image(name)

    def _preset_need(self, preset: Preset, settings: Settings) -> ImageNeed:
        context = recipes.preset_context(preset)
        need = ImageNeed(
            preset.image, dockerfile=context.dockerfile.text, digest=context.digest(), path=preset.dockerfile
        )
        # Any image by this name will do. One built by hand is the user's choice, and one from an earlier release
        # still works, so an upgrade never puts a long build before a run.
        if image := self._find(preset.image):
            is_current = stamp_of(image) == Stamp(need.name, need.digest)
            return dataclasses.replace(need, image_id=image["Id"], is_current=is_current)
        if preset.image == DEFAULT_IMAGE and settings.registry_image:
            source = image_name(settings.registry_image)
            summary = f"Pulls {source} as the image {preset.image}"
            return dataclasses.replace(need, action=ImageAction.PULL, summary=summary, source=source)
        summary = f"Builds the image {preset.image}, once, with the network on"
        return dataclasses.replace(need, action=ImageAction.BUILD, summary=summary, is_current=True)

    def _project_need(self, project: Path, context: Context, settings: Settings) -> ImageNeed:
        stamp = Stamp(project_image_name(project), self.records.digest(context), project)
        image = self._find(stamp.name)
        built = stamp_of(image)
        summary = f"Runs in the image that the project's {context.name} made"
        if built != stamp:
            summary = f"{'Rebuilds' if built else 'Builds'} the project's {context.name}, with the network on"
            summary += "".join(f", after getting {base.name}" for base in self._missing_bases(context, settings))
        return ImageNeed(
            stamp.name,
            ImageAction.NONE if built == stamp else ImageAction.BUILD,
            summary,
            context.dockerfile.text,
            untrusted=not self.is_trusted(project, stamp.digest),
            digest=stamp.digest,
            project=project,
            path=context.definition,
            copied=context.files,
            skipped=context.skipped,
            image_id=image["Id"] if image else "",
        )

    def _missing_bases(self, context: Context, settings: Settings) -> list[ImageNeed]:
        """The presets that a Dockerfile starts from and the engine lacks. No registry has them."""
        presets = dict.fromkeys(preset_of(shortest(base)) for base in context.dockerfile.bases)
        needs = [self._preset_need(preset, settings) for preset in presets if preset]
        return [need for need in needs if need.action is not ImageAction.NONE]

    @contextlib.contextmanager
    def _only_builder_of(self, name: str, job: Job) -> Iterator[None]:
        """Runs that start together, in any process, share one build."""
        has_said = False

        def wait() -> None:
            nonlocal has_said
            job.check()
            if not has_said:
                has_said = True
                job.emit(Progress(f"Waiting for another build of {name}"))

        job.check()
        with locked(self._scratch / f"{name}.lock", while_waiting=wait):
            yield


def _is_left_open(settings: Settings) -> bool:
    """Whether nothing has named an image for this very run or project."""
    return settings.values["image"].source in (SettingSource.USER, SettingSource.DEFAULT)

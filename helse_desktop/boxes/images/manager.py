"""Which image a run gets, what it takes to have it, and getting it."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from helse_desktop.base.errors import InputError, RefusedError, UnavailableError
from helse_desktop.base.home import Home
from helse_desktop.base.locks import locked
from helse_desktop.boxes.engine.discovery import Engines
from helse_desktop.boxes.engine.errors import engine_errors
from helse_desktop.boxes.images import recipes
from helse_desktop.boxes.images.context import Context
from helse_desktop.boxes.images.jobs import Job, run_job
from helse_desktop.boxes.images.names import (
    PROJECT_IMAGE_PREFIX,
    Preset,
    image_name,
    preset_of,
    project_image_name,
    shortest,
)
from helse_desktop.boxes.images.need import ImageAction, ImageNeed
from helse_desktop.boxes.images.ownership import Stamp, stamp_of
from helse_desktop.boxes.images.records import ImageRecords
from helse_desktop.config.settings import Settings
from helse_desktop.config.sources import SettingSource
from helse_desktop.model.events import Emit, Progress
from helse_desktop.model.policy import DEFAULT_IMAGE
from helse_desktop.store.consents import Consents
from helse_desktop.store.database import Database

_CONSENT_KIND = "dockerfile"


class Images:
    """All methods block, except the async ones."""

    def __init__(self, home: Home, environ: Mapping[str, str], database: Database, engines: Engines) -> None:
        self.records = ImageRecords(database)
        self._home = home
        self._scratch = home.cache / "images"
        self._engines = engines
        self._consents = Consents(database)

    def name_for(self, project: Path | None, settings: Settings) -> str:
        """What was said about this run or project comes first, then its Dockerfile, then the user's own default."""
        if project is not None and settings.values["image"].source in (SettingSource.USER, SettingSource.DEFAULT):
            if chosen := self.records.choice(project):
                return chosen
            if recipes.find_project_dockerfile(project):
                return project_image_name(project)
        return image_name(settings.policy.image)

    def need(self, project: Path | None, settings: Settings) -> ImageNeed:
        return self.need_of(self.name_for(project, settings), project, settings)

    def need_of(self, name: str, project: Path | None, settings: Settings) -> ImageNeed:
        match recipes.origin_of(name, project, self._home):
            case Context() as context:
                return self._project_need(context, settings)
            case Preset() as preset:
                return self._preset_need(preset, settings)
        if image := self._find(name):
            return ImageNeed(name, image_id=image["Id"])
        if name.startswith(PROJECT_IMAGE_PREFIX):  # Whatever a registry has by this name is not that image.
            raise InputError(
                f"The image {name} is gone, and this project has no Dockerfile that makes it.",
                f"Build it in its own project, or choose another, such as --image {DEFAULT_IMAGE}.",
            )
        return ImageNeed(name, ImageAction.PULL, f"Pulls the image {name}", source=name)

    def trust(self, project: Path, need: ImageNeed) -> None:
        """Consent to exactly the Dockerfile and files that `need` describes."""
        self._consents.grant(project, _CONSENT_KIND, need.digest)

    def is_trusted(self, project: Path, digest: str) -> bool:
        """One consent covers building it with Docker and at E2B."""
        return self._consents.has(project, _CONSENT_KIND, digest)

    def check_buildable(self, need: ImageNeed, risk: str = "runs its code with the network on") -> None:
        """`risk` completes "a build ..."."""
        if need.path is None:
            raise InputError(
                f"Helse has no Dockerfile for {need.name}.",
                "It builds the presets (science, minimal, browser) and a project's sandbox.Dockerfile.",
            )
        if need.project and not self.is_trusted(need.project, need.digest):
            raise RefusedError(
                f"The project's {need.path.name} has not been approved, and a build {risk}.",
                f"Read it, then add --trust-project; or leave it aside with --image {DEFAULT_IMAGE}.",
            )

    def context_of(self, need: ImageNeed) -> Context:
        """As it is on disk now, which may no longer be what `need` describes."""
        assert need.path
        dockerfile = recipes.read_dockerfile(need.path)
        return recipes.project_context(dockerfile, self._home) if need.project else Context(dockerfile, {})

    async def provide(self, need: ImageNeed, settings: Settings, emit: Emit) -> str:
        """Do what `need` says, and return the name of the image to run."""
        if need.action is not ImageAction.NONE:
            await run_job(lambda job: self.fulfil(need, settings, job), emit)
        if need.project:
            await asyncio.to_thread(self.check_buildable, need)
        await asyncio.to_thread(self.records.note_use, need.name)
        return need.name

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
        from helse_desktop.boxes.images.building import Builder

        self.check_buildable(need)
        context = self.context_of(need)
        if context.dockerfile.text == need.dockerfile:
            for base in self._missing_bases(context, settings):
                self.fulfil(base, settings, job)
        engine = self._engines.connect()
        stamp = Stamp(need.name, need.digest, need.project)
        with self._only_builder_of(need.name, job):
            if fresh or stamp_of(engine.find_image(need.name)) != stamp:
                builder = Builder(engine, self._scratch, settings.build_network, self.records.note_layers)
                builder.build(context, stamp, job, use_cache=not fresh)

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

    def _project_need(self, context: Context, settings: Settings) -> ImageNeed:
        project, dockerfile = context.root, context.dockerfile
        stamp = Stamp(project_image_name(project), self.records.digest(context), project)
        image = self._find(stamp.name)
        built = stamp_of(image)
        summary = f"Runs in the image that the project's {dockerfile.path.name} made"
        if built != stamp:
            summary = f"{'Rebuilds' if built else 'Builds'} the project's {dockerfile.path.name}, with the network on"
            summary += "".join(f", after getting {base.name}" for base in self._missing_bases(context, settings))
        return ImageNeed(
            stamp.name,
            ImageAction.NONE if built == stamp else ImageAction.BUILD,
            summary,
            dockerfile.text,
            untrusted=not self.is_trusted(project, stamp.digest),
            digest=stamp.digest,
            project=project,
            path=dockerfile.path,
            copied=context.files,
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

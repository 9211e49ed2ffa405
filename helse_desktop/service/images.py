"""Images and kept containers, for the window and the command line."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.images import containers, contents, recipes
from helse_desktop.boxes.images.catalog import Catalog, ImageInfo, Pruned
from helse_desktop.boxes.images.containers import KeptContainer
from helse_desktop.boxes.images.contents import InstalledPackage
from helse_desktop.boxes.images.devcontainer import find_devcontainer, is_devcontainer
from helse_desktop.boxes.images.jobs import Job, run_job
from helse_desktop.boxes.images.kept_packages import Addition, plan_addition, write_addition
from helse_desktop.boxes.images.names import PROJECT_IMAGE_PREFIX, image_or_preset_name, preset_of, project_image_name
from helse_desktop.boxes.images.need import ImageAction, ImageNeed
from helse_desktop.boxes.images.ownership import stamp_of, was_stamped_last
from helse_desktop.config.settings import Settings
from helse_desktop.config.sources import SettingSource
from helse_desktop.model.events import Emit, Notice
from helse_desktop.model.languages import USUAL, Language
from helse_desktop.model.policy import DEFAULT_IMAGE
from helse_desktop.service.subservice import SubService, in_thread

DEVCONTAINER = "devcontainer"  # in place of an image's name


@dataclass(frozen=True)
class Overview:
    """The engine's images, as seen from one project."""

    engine: str  # its name, version and address, in words
    images: tuple[ImageInfo, ...]
    containers: tuple[KeptContainer, ...]
    in_use: str  # the name of the image that the project's runs get
    overridden_by: str  # the setting that names it, when that outranks a choice made here
    dockerfile: Path | None  # the project's own, or else its devcontainer.json
    project_image: str | None  # the name of the image that it makes
    runtimes: tuple[str, ...]
    runtime: str | None
    registry_image: str | None

    @property
    def has_devcontainer(self) -> bool:
        return self.dockerfile is not None and is_devcontainer(self.dockerfile)


class ImageService(SubService):
    @in_thread
    def overview(self, project: Path | None, *, everything: bool = False) -> Overview:
        engine, settings = self._parts.engines.connect(), self._settings(project)
        in_use = self._parts.images.name_for(project, settings)
        dockerfile = recipes.find_definition(project) if project else None
        project_image = project_image_name(project) if project and dockerfile else None
        if dockerfile and (preset := recipes.preset_copied_to(dockerfile)):
            in_use, project_image = preset.image if in_use == project_image else in_use, None
        setting = settings.values["image"]
        return Overview(
            engine=f"{'Podman' if engine.is_podman else 'Docker'} {engine.version} at {engine.url}",
            images=tuple(self._catalog().images(everything=everything, including=[in_use])),
            containers=tuple(containers.kept_containers(engine, self._parts.home.id)),
            in_use=in_use,
            overridden_by=""
            if setting.source in (SettingSource.USER, SettingSource.DEFAULT)
            else setting.where or "HELSE_IMAGE",
            dockerfile=dockerfile,
            project_image=project_image,
            runtimes=engine.runtimes,
            runtime=settings.policy.runtime,
            registry_image=settings.registry_image,
        )

    @in_thread
    def need(self, project: Path | None, name: str | None = None) -> ImageNeed:
        """What it takes to have the named image or preset, or else the image of the project's runs."""
        images, settings = self._parts.images, self._settings(project)
        wanted = images.name_for(project, settings) if name is None else image_name_in(name, project)
        return images.need_of(wanted, project, settings)

    async def need_to_build(self, project: Path | None, name: str | None = None) -> ImageNeed:
        """Like `need`, but with no name it is about the project's own image, or else the default one."""
        if name is None:
            own = await asyncio.to_thread(recipes.find_definition, project) if project else None
            name = project_image_name(project) if project and own else DEFAULT_IMAGE
        return await self.need(project, name)

    @in_thread
    def has_unused_devcontainer(self, project: Path | None) -> bool:
        if project is None or self._parts.images.records.uses_devcontainer(project):
            return False
        return (own := recipes.find_definition(project)) is not None and is_devcontainer(own)

    async def check_default(self, emit: Emit) -> ImageNeed:
        """For start-up: pull a missing default image if a registry has it. An action that is left is one to offer."""
        need = await self.need(None, DEFAULT_IMAGE)
        if need.action is not ImageAction.PULL:
            return need
        await self.pull(DEFAULT_IMAGE, emit)
        return await self.need(None, DEFAULT_IMAGE)

    async def trust(self, need: ImageNeed) -> None:
        if need.project is not None:
            await asyncio.to_thread(self._parts.images.trust, need.project, need)

    async def build(self, need: ImageNeed, emit: Emit, *, fresh: bool = False) -> bool:
        """Returns whether there was anything to do. Only `fresh` replaces a preset that Helse did not build."""

        def work(job: Job) -> bool:
            engine = self._parts.engines.connect()
            if not fresh and need.path and (image := engine.find_image(need.name)):
                stamp = stamp_of(image)
                ours = stamp and stamp.name == need.name and was_stamped_last(engine, image["Id"])
                if stamp and ours and stamp.digest == need.digest:
                    return False
                if not ours and need.project is None:
                    job.emit(Notice(f"Helse did not build this {need.name}, and uses it as it is."))
                    return False
            self._parts.images.build(need, self._settings(need.project), job, fresh=fresh)
            return True

        return await run_job(work, emit)

    async def pull(self, name: str, emit: Emit) -> str:
        """Returns the name that the image has here. The default image comes from the configured registry image."""

        def work(job: Job) -> str:
            wanted = image_or_preset_name(name)
            self._parts.images.pull(self._source_of(wanted), job, name=wanted)
            if (problem := contents.python_problem(self._parts.engines.connect(), wanted)) == contents.HAS_NO_PYTHON:
                job.emit(Notice(f"The image {wanted} {problem}. The first run adds it, in a copy of the image."))
            elif problem:
                job.emit(Notice(f"The image {wanted} {problem}. {contents.NO_PYTHON_FIX}", warning=True))
            return wanted

        return await run_job(work, emit)

    @in_thread
    def use(self, project: Path, name: str | None) -> None:
        """Choose the image of the project's runs. None goes back to its Dockerfile, or else the default."""
        wanted = None if name is None else image_name_in(name, project)
        if wanted is None:
            self._parts.images.records.leave_devcontainer(project)
        if wanted == project_image_name(project):
            wanted = None
            if (own := recipes.find_definition(project)) and is_devcontainer(own):
                recipes.project_context(own, project, self._parts.home)  # It says why, if this one cannot be used.
                self._parts.images.records.use_devcontainer(project)
        if wanted is not None and preset_of(wanted) is None:
            wanted = self._catalog().find(wanted).name
            problem = contents.python_problem(self._parts.engines.connect(), wanted)
            if problem not in (None, contents.HAS_NO_PYTHON):
                raise InputError(f"The image {wanted} {problem}.", contents.NO_PYTHON_FIX)
        self._parts.images.records.choose(project, wanted)

    async def create_dockerfile(self, project: Path) -> Path:
        return await asyncio.to_thread(recipes.create_project_dockerfile, project)

    @in_thread
    def dockerfile_text(self, path: Path, project: Path | None = None) -> str:
        if project and is_devcontainer(path):
            return recipes.project_context(path, project, self._parts.home).dockerfile.text
        return recipes.read_text(path)

    @in_thread
    def addition(self, project: Path, packages: Sequence[str], language: Language | None = None) -> Addition:
        """What would put the packages into the project's sandbox.Dockerfile. A new one starts from the image in use."""
        from helse_desktop.boxes.packages.requirements import by_installer

        wanted, path = by_installer(packages, language or USUAL), recipes.find_project_dockerfile(project)
        in_use = self._parts.images.name_for(project, self._settings(project))
        start = f"FROM {in_use}\n"
        if path is None and in_use == project_image_name(project) and (found := find_devcontainer(project)):
            context = recipes.project_context(found, project, self._parts.home)
            if context.entries and context.root != project:
                problem = "The dev container's build copies files, so a sandbox.Dockerfile cannot take its place."
                raise InputError(problem, f"Add the packages to {context.dockerfile.path} yourself.")
            start = context.dockerfile.text
        return plan_addition(path or project / recipes.PROJECT_DOCKERFILE, start, wanted)

    @in_thread
    def add(self, addition: Addition) -> None:
        write_addition(addition)
        self._parts.images.records.choose(addition.path.parent, None)  # A choice would outrank the file.

    async def packages(self, name: str) -> list[InstalledPackage]:
        def work() -> list[InstalledPackage]:
            image = self._catalog().find(image_or_preset_name(name))
            need = None if image.made_by_helse else self._parts.images.need_of(image.name, None, self._settings(None))
            return contents.installed_packages(self._parts.engines.connect(), (need and need.image_id) or image.name)

        return await uncancellable(asyncio.to_thread(work))

    async def removable(self, name: str) -> ImageInfo:
        """The image of that name, if Helse made it."""
        return await asyncio.to_thread(lambda: self._catalog().removable(image_or_preset_name(name)))

    async def remove(self, image: ImageInfo) -> None:
        await self.removable(image.name)
        await self._wait_for_own_boxes([image])
        await asyncio.to_thread(lambda: self._catalog().remove(image))

    async def prunable(self, *, everything: bool = False) -> list[ImageInfo]:
        return await asyncio.to_thread(lambda: self._catalog().prunable(everything=everything))

    async def prune(self, images: Sequence[ImageInfo]) -> Pruned:
        """Remove what `prunable` listed."""
        await self._wait_for_own_boxes(images)
        return await asyncio.to_thread(lambda: self._catalog().prune(image for image in images if image.made_by_helse))

    async def containers(self) -> list[KeptContainer]:
        parts = self._parts
        return await asyncio.to_thread(lambda: containers.kept_containers(parts.engines.connect(), parts.home.id))

    async def remove_container(self, name: str) -> KeptContainer:
        parts = self._parts
        return await asyncio.to_thread(
            lambda: containers.remove_kept_container(parts.engines.connect(), parts.home.id, name)
        )

    @in_thread
    def _wait_for_own_boxes(self, images: Sequence[ImageInfo]) -> None:
        parts = self._parts
        containers.wait_for_own_boxes(parts.engines.connect(), parts.owner.id, {image.id for image in images})

    def _settings(self, project: Path | None) -> Settings:
        return self._parts.configuration.resolve(project, {})

    def _catalog(self) -> Catalog:
        return Catalog(self._parts.engines.connect(), self._parts.images.records, self._parts.home)

    def _source_of(self, name: str) -> str:
        if name == DEFAULT_IMAGE and (configured := self._settings(None).registry_image):
            return image_or_preset_name(configured)
        if preset_of(name) or name.startswith(PROJECT_IMAGE_PREFIX):
            other = ", or set HELSE_REGISTRY_IMAGE to a registry's copy of it" if name == DEFAULT_IMAGE else ""
            raise InputError(
                f"No registry is known to have {name}.", f"Build it with `helse image build {name}`{other}."
            )
        return name


def image_name_in(given: str, project: Path | None) -> str:
    if given.strip().lower() != DEVCONTAINER:
        return image_or_preset_name(given)
    if project is None or find_devcontainer(project) is None:
        raise InputError("This project has no devcontainer.json.", "Helse looks in .devcontainer, and at the top.")
    if own := recipes.find_project_dockerfile(project):
        raise InputError(f"The project's {own.name} comes before its devcontainer.json.", "Rename or remove it.")
    return project_image_name(project)

"""The E2B key, live sandboxes and templates, for the window and the command line."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.base.threads import cancellable, uncancellable
from helse_desktop.boxes.e2b.account import Account
from helse_desktop.boxes.e2b.cloud import Cloud, LiveSandbox
from helse_desktop.boxes.e2b.keys import FOR_LAUNCH, SAVED, remove_from_file, tidy_key
from helse_desktop.boxes.e2b.templates import Template, Templates
from helse_desktop.boxes.e2b.upload import Upload
from helse_desktop.boxes.images import recipes
from helse_desktop.boxes.images.names import PRESETS, project_image_name
from helse_desktop.boxes.images.need import ImageNeed
from helse_desktop.model.events import Emit
from helse_desktop.model.policy import DEFAULT_IMAGE
from helse_desktop.service.images import image_name_in
from helse_desktop.service.subservice import SubService, in_thread


@dataclass(frozen=True)
class KeyStatus:
    source: str  # where the key in force is, in words; empty when there is none
    is_saved: bool  # Helse has one of its own, which a variable may outrank
    in_file: Path | None  # a file that holds one in plain text

    @property
    def is_outranked(self) -> bool:
        return self.is_saved and self.source not in (SAVED, FOR_LAUNCH)


@dataclass(frozen=True)
class Buildable:
    image: str  # its name for `need_to_build`
    label: str
    template: str  # the name that a build would give it; empty if its Dockerfile cannot be used


@dataclass(frozen=True)
class TemplateOverview:
    templates: tuple[Template, ...]
    in_use: str  # the template of the project's runs, which may not be built yet
    buildable: tuple[Buildable, ...]


class E2BService(SubService):
    """`project` matters to most methods only because its `.env`, once trusted, can hold the key."""

    @in_thread
    def key_status(self, project: Path | None) -> KeyStatus:
        keys = self._parts.cloud.keys
        found = keys.in_file(project)
        return KeyStatus(keys.source(project), keys.is_saved, found.path if found else None)

    async def unlock_key(self, project: Path | None) -> None:
        """Raises LockedError if the key is behind a passphrase or a locked keyring. Asks E2B nothing."""
        await cancellable(partial((await self._cloud()).keys.get, project))

    async def check_key(self, project: Path | None) -> None:
        await (await (await self._cloud()).account(project)).check()

    async def set_key(self, pasted: str, *, check: bool = True, launch_only: bool = False) -> None:
        """With `check`, only a key that E2B accepts is kept."""
        key = tidy_key(pasted)
        if check:
            await (await Account.open(key, self._parts.environ)).check()
        await cancellable(partial((await self._cloud()).keys.save, key, launch_only=launch_only))

    async def delete_key(self) -> bool:
        return await cancellable((await self._cloud()).keys.delete)

    async def move_key(self, project: Path | None) -> Path:
        """Check and save the key that lies in a `.env`, and only then take it out. Returns that file."""
        found = await asyncio.to_thread((await self._cloud()).keys.in_file, project)
        if found is None:
            raise InputError("Neither the project's .env nor your settings file holds an E2B key.")
        await self.set_key(found.key)
        await uncancellable(asyncio.to_thread(remove_from_file, found))
        return found.path

    async def upload(self, project: Path) -> Upload:
        return await asyncio.to_thread((await self._cloud()).uploads.of, project)

    async def workspace_upload(self, name: str) -> Upload:
        workspace = await asyncio.to_thread(lambda: self._parts.workspaces.get(name))
        return await asyncio.to_thread((await self._cloud()).uploads.of, workspace.root, workspace.name)

    async def sandboxes(self, project: Path | None) -> list[LiveSandbox]:
        return await (await self._cloud()).live(project)

    async def find_sandboxes(self, references: Sequence[str], project: Path | None) -> list[LiveSandbox]:
        """Each by its id, or its run's. Only sandboxes that Helse started can be found."""
        live, found = await self.sandboxes(project), []
        for reference in map(str.strip, references):
            named = [sandbox for sandbox in live if reference and reference in (sandbox.id, sandbox.run_id)]
            if not named:
                raise InputError(f"Helse has no live sandbox {printable(reference)}.", "See `helse e2b list`.")
            found += named
        return list(dict.fromkeys(found))

    async def kill(self, sandboxes: Sequence[LiveSandbox], project: Path | None) -> None:
        account = await (await self._cloud()).account(project)
        for sandbox in sandboxes:
            await account.kill(sandbox.id)

    async def templates(self, project: Path | None) -> TemplateOverview:
        templates = await self._templates()

        def name_of(need: Callable[[], ImageNeed]) -> str:
            try:
                return need().source
            except InputError:
                return ""  # A run, or a build, says what is wrong with the Dockerfile.

        def local() -> tuple[str, tuple[Buildable, ...]]:
            labels = {preset.image: f"{preset.name.capitalize()} preset" for preset in PRESETS}
            if project and recipes.find_definition(project):
                labels = {project_image_name(project): "This project", **labels}
            names = {image: name_of(partial(templates.need_of, image, project)) for image in labels}
            in_use = name_of(lambda: templates.need(project, self._parts.configuration.resolve(project, {})))
            return in_use, tuple(Buildable(image, label, names[image]) for image, label in labels.items())

        found = sorted(await templates.on_account(project), key=lambda template: template.name)
        return TemplateOverview(tuple(found), *await asyncio.to_thread(local))

    @in_thread
    def need_to_build(self, project: Path | None, name: str | None = None) -> ImageNeed:
        """With no name, it is about the project's Dockerfile, or else the science preset."""
        has_own = project and recipes.find_definition(project)
        usual = project_image_name(project) if project and has_own else DEFAULT_IMAGE
        return self._parts.templates.need_of(image_name_in(name, project) if name else usual, project)

    async def build(self, need: ImageNeed, project: Path | None, emit: Emit, *, fresh: bool = False) -> bool:
        """Returns whether there was anything to do."""
        return await (await self._templates()).build(need, project, emit, fresh=fresh)

    async def find_templates(self, name: str, project: Path | None) -> list[Template]:
        """By its own name, or every version of a preset or of a project's image."""
        found = await (await self._templates()).on_account(project)
        wanted = next((preset.image for preset in PRESETS if preset.name == name.strip().lower()), name.strip())
        named = [template for template in found if wanted in (template.name, template.id, template.image or None)]
        if not named:
            raise InputError(
                f"Your E2B account has no template {printable(name)}.", "See `helse image list --level e2b`."
            )
        return named

    async def prunable(self, project: Path | None, *, everything: bool = False) -> list[Template]:
        """Failed builds, and versions that a newer one has replaced."""
        overview = await self.templates(project)
        ours = [template for template in overview.templates if template.made_by_helse]
        newest = {
            template.image: template
            for template in sorted(ours, key=lambda template: template.created_at)
            if template.state == "ready"
        }
        spared = {overview.in_use, *(template.name for template in newest.values())}
        done = (template for template in ours if template.state in ("ready", "error"))
        return ours if everything else [one for one in done if one.state == "error" or one.name not in spared]

    async def remove_template(self, template: Template, project: Path | None) -> None:
        await (await self._templates()).remove(template, project)

    async def _cloud(self) -> Cloud:
        return await asyncio.to_thread(lambda: self._parts.cloud)

    async def _templates(self) -> Templates:
        return await asyncio.to_thread(lambda: self._parts.templates)

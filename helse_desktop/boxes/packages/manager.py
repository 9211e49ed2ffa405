"""Gives a run the sets of packages that it needs, installing those that the cache lacks."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, assert_never

from helse_desktop.access.gateway.links import Background
from helse_desktop.base.errors import HelseError
from helse_desktop.base.home import Home
from helse_desktop.base.text import printable
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.levels import Levels
from helse_desktop.boxes.packages.cache import PackageCache, PackageSet, key_of
from helse_desktop.boxes.packages.failures import listed
from helse_desktop.boxes.packages.install_box import Job, Site
from helse_desktop.boxes.packages.interpreters import Interpreter, local_node, local_python
from helse_desktop.boxes.packages.inventory import installed_in
from helse_desktop.boxes.packages.npm_sources import npm_minimum_age
from helse_desktop.boxes.packages.pip_sources import pip_minimum_age
from helse_desktop.boxes.packages.requirements import without_credentials
from helse_desktop.boxes.packages.science import SCIENCE, science_key
from helse_desktop.boxes.python.need import Way, environ_with
from helse_desktop.files.tree import remove_tree
from helse_desktop.model.events import Emit, InstallFinished, InstallStarted, Notice, Progress
from helse_desktop.model.languages import Installer
from helse_desktop.model.package_facts import warnings_of

if TYPE_CHECKING:
    from helse_desktop.boxes.engine.discovery import Engines
    from helse_desktop.boxes.packages.checking import Checker

_CHECK_PATIENCE_S = 3

_MINIMUM_AGE = {Installer.PIP: pip_minimum_age, Installer.NPM: npm_minimum_age}


@dataclass
class Supply:
    folders: dict[str, Path]  # the sets to attach: any of "pip", "npm" and "science"
    science_is_spare: bool = False  # it only fills in what the project's own environment lacks


@dataclass(frozen=True)
class _Order:
    key: str
    installer: Installer
    requirements: Sequence[str]
    interpreter: Interpreter
    base: Path | None = None
    science: bool = False
    environment: str = ""  # the one that it rebuilds


class Packages:
    """Each set that a method returns stays on disk until the caller closes `holds`."""

    def __init__(
        self,
        home: Home,
        environ: Mapping[str, str],
        levels: Levels,
        engines: Callable[[], Engines],
        checker: Callable[[], Checker],
    ) -> None:
        self._cache = PackageCache(home)
        self._environ = environ
        self._levels = levels
        self._engines = engines
        self._checker = checker

    async def provide(
        self, site: Site, wanted: Mapping[Installer, Sequence[str]], holds: contextlib.ExitStack, emit: Emit
    ) -> Supply:
        supply, base_key = Supply({}), None
        if site.is_local:
            python = await asyncio.to_thread(self._interpreter, site, Installer.PIP)
            if self._cache.get(key := science_key(python)):
                await self._cache.hold(key, holds)
            if self._cache.get(key):
                self._cache.note_use(key)
                supply = Supply({"science": self._cache.files(key)}, python.in_project)
                base_key = None if python.in_project else key
        for installer, requirements in wanted.items():
            interpreter = await asyncio.to_thread(self._interpreter, site, installer)
            # A set that builds on the science libraries fits only the very versions that it saw.
            base = self._cache.get(base_key) if base_key and installer is Installer.PIP else None
            key = key_of(installer, interpreter.identity, list(requirements), list(base.installed) if base else None)
            if site.python and not site.is_local and installer is Installer.PIP:
                key = key_of(key, "whole")  # The environment hides the image's packages, so it cannot build on them.
            if age := await asyncio.to_thread(_MINIMUM_AGE[installer], self._environ):
                key = key_of(key, age)  # A set from before it was set may hold versions that it rules out.
            order = _Order(key, installer, requirements, interpreter, self._cache.files(base.key) if base else None)
            await self._ensure(order, site, holds, emit)
            supply.folders[installer.value] = self._cache.files(key)
        return supply

    async def install_science(self, site: Site, emit: Emit) -> PackageSet:
        python = await asyncio.to_thread(self._interpreter, site, Installer.PIP)
        with contextlib.ExitStack() as holds:
            order = _Order(science_key(python), Installer.PIP, SCIENCE, python, science=True)
            return await self._ensure(order, site, holds, emit)

    async def rebuild(self, site: Site, key: str, holds: contextlib.ExitStack, emit: Emit) -> tuple[PackageSet, Path]:
        """The pinned versions of the site's environment, or as many of them as can be had."""
        need = site.python
        assert need
        await self._cache.hold(key, holds)
        if need.is_cached and need.pins and self._cache.get(key) is None:  # So nobody was asked about an install.
            raise HelseError(f"The rebuilt {need.name} has just been removed from Helse's cache.", "Try again.")
        python = await asyncio.to_thread(self._interpreter, site, Installer.PIP)
        order = _Order(key, Installer.PIP, need.pins, python, environment=printable(str(need.environment.prefix)))
        return await self._ensure(order, site, holds, emit), self._cache.files(key)

    def _interpreter(self, site: Site, installer: Installer) -> Interpreter:
        if site.is_local:
            match installer:
                case Installer.PIP:
                    return local_python(site.project, site.dependencies, environ_with(site.python, self._environ))
                case Installer.NPM:
                    return local_node(self._environ)
            assert_never(installer)
        if not site.policy.level.traits.has_local_image:
            return Interpreter(f"{site.policy.level} {site.image}", f"{site.policy.level.label} {site.image}".strip())
        image_id, need = self._engines().connect().image(site.image)["Id"], site.python
        if installer is Installer.PIP and need and need.way is Way.AS_IT_IS:
            version, program = need.environment.version, need.interpreter
            label = f"Python {version} in {site.policy.image}"
            return Interpreter(f"{image_id} {program} {version}", label, program, "" if program else version, True)
        return Interpreter(image_id, site.policy.image)

    async def _ensure(self, order: _Order, site: Site, holds: contextlib.ExitStack, emit: Emit) -> PackageSet:
        names = listed(order.requirements)
        try:
            await self._cache.hold(order.key, holds)
            if self._cache.get(order.key) is None:
                with contextlib.ExitStack() as building:
                    waiting = Notice(f"Waiting for another run that is installing {names}.")
                    await self._cache.lock_for_building(order.key, building, lambda: emit(waiting))
                    if self._cache.get(order.key) is None:
                        await self._install(order, site, emit)
        except OSError as error:
            raise HelseError(
                f"{names} could not be installed: {error.strerror or error}.",
                "If the disk is full, `helse prune` frees some space.",
            ) from error
        self._cache.note_use(order.key)
        if found := self._cache.get(order.key):
            return found
        raise HelseError(f"{names} vanished from Helse's cache just after the install.", "Try again.")

    async def _install(self, order: _Order, site: Site, emit: Emit) -> None:
        def publish() -> None:
            installed = installed_in(draft / "files", order.installer)
            label = order.interpreter.label
            asked = [without_credentials(requirement) for requirement in order.requirements]
            made = PackageSet(order.key, order.installer, asked, label, installed, science=order.science)
            self._cache.publish(draft, replace(made, environment=order.environment))

        backend = await self._levels.backend(site.policy.level)
        draft = await uncancellable(asyncio.to_thread(self._cache.draft, order.key))
        try:
            job = Job(backend, site, order.interpreter, order.requirements, self._environ, draft, emit, order.base)
            if order.requirements:  # An environment may hold nothing but the project.
                await self._run_installer(order, replace(job, is_rebuild=bool(order.environment)))
            await uncancellable(asyncio.to_thread(publish))
        finally:
            await uncancellable(asyncio.to_thread(remove_tree, draft))

    async def _run_installer(self, order: _Order, job: Job) -> None:
        from helse_desktop.boxes.packages.installing import install_with_npm, install_with_pip

        job.emit(Notice(f"Installing {listed(order.requirements)} in a separate sandbox."))
        job.emit(Progress(f"Installing {listed(order.requirements)}"))
        job.emit(InstallStarted())
        succeeded = False
        async with Background(self._warn(order, job)) as warning:
            try:
                await {Installer.PIP: install_with_pip, Installer.NPM: install_with_npm}[order.installer](job)
                succeeded = True
            except HelseError:
                await warning.task  # It may tell which name was meant.
                raise
            finally:
                job.emit(InstallFinished(succeeded))
            await warning.task

    async def _warn(self, order: _Order, job: Job) -> None:
        """Also for a run that was approved ahead, whose packages nobody has been shown."""
        if not (order.science or order.environment):
            checker, wanted = await asyncio.to_thread(self._checker), {order.installer: order.requirements}
            for warning in warnings_of(
                await checker.check(wanted, job.site.policy, job.site.project, _CHECK_PATIENCE_S)
            ):
                job.emit(Notice(warning, warning=True))

"""A run's packages: those that it asks for when it is planned, and how they reach its box."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.base.errors import InputError
from helse_desktop.base.threads import briefly
from helse_desktop.boxes.python.in_box import other_version
from helse_desktop.boxes.python.need import LIBRARY, Way, environ_with
from helse_desktop.model.events import Emit, Notice
from helse_desktop.model.languages import NPM_PREFIX, Installer
from helse_desktop.model.policy import Mount, Policy
from helse_desktop.runs import python_environment
from helse_desktop.runs.launch import BoxFiles
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan, Script
from helse_desktop.runs.python_path import order_packages, own_code_variables
from helse_desktop.runs.runtimes.base import runtime_of
from helse_desktop.runs.steps import Base

if TYPE_CHECKING:
    from helse_desktop.boxes.packages.manager import Packages, Supply
    from helse_desktop.boxes.packages.suggestions import Suggestions
    from helse_desktop.model.package_facts import PackageFacts

_NODE_HOOKS = ("helse_packages.cjs", "helse_hooks.cjs")


def with_declared_packages(
    policy: Policy,
    script: Script,
    project: Path | None,
    environ: Mapping[str, str],
    *,
    requirements: bool,
    base: Base | None = None,
) -> tuple[Policy, list[str]]:
    """Adds what the script declares, and the project's requirements.txt if asked, so that a person approves them."""
    seen = None if policy.mount is Mount.NONE else project
    declared, notices = runtime_of(script.language).declared_packages(script, policy, seen, environ)
    packages = [*policy.packages, *declared]
    if requirements:
        from helse_desktop.boxes.packages.pip_sources import addresses_in, pip_settings
        from helse_desktop.boxes.packages.requirements_file import read_requirements

        if project is None:
            raise InputError("There is no project to take a requirements.txt from.", "Name one with --project.")
        if script.language.traits.installer is not Installer.PIP:
            raise InputError(f"requirements.txt is for Python, and this is {script.language.label}.", "Use --with.")
        found = read_requirements(project, addresses_in(pip_settings(environ)), base.changed if base else None)
        packages, notices = packages + found.packages, notices + found.notices
    if packages:
        from helse_desktop.boxes.packages.requirements import by_installer

        by_installer(packages, script.language)
    return replace(policy, packages=tuple(dict.fromkeys(packages))), notices


def suggestions_for(parts: Parts, plan: Plan) -> Suggestions:
    from helse_desktop.auditing.distributions import package_key
    from helse_desktop.boxes.packages.cache import PackageCache
    from helse_desktop.boxes.packages.suggestions import suggest

    language = plan.script.language
    needed = [package for package in plan.audit.needs.packages if not runtime_of(language).is_own_module(plan, package)]
    installed = {package_key(name) for key in plan.installs.values() for name in parts.changes.installs.packages(key)}
    if needed and plan.image and plan.policy.level.traits.has_local_image and not plan.policy.has_default_image:
        installed |= {package_key(name) for name in parts.images.packages_in(plan.image)}
    needed = [package for package in needed if package_key(package.removeprefix(NPM_PREFIX)) not in installed]
    environ = environ_with(plan.python, parts.environ)
    cache, is_current = PackageCache(parts.home), bool(plan.image and plan.image.is_current)
    return suggest(needed, language, plan.policy, plan.staged_project, cache, environ, image_is_current=is_current)


async def facts_for(parts: Parts, plan: Plan) -> tuple[PackageFacts, ...]:
    from helse_desktop.boxes.packages.requirements import by_installer

    checker = await asyncio.to_thread(lambda: parts.package_checker)
    asked_for, pins = plan.packages_to_install or ((), ())
    wanted = by_installer(asked_for, plan.script.language)
    if pins:
        wanted[Installer.PIP] = tuple(dict.fromkeys((*wanted.get(Installer.PIP, ()), *pins)))
    return await checker.check(wanted, plan.policy, plan.staged_project)


def packages_of(parts: Parts) -> Packages:
    from helse_desktop.boxes.packages.manager import Packages

    return Packages(parts.home, parts.environ, parts.levels, lambda: parts.engines, lambda: parts.package_checker)


class RunPackages:
    """Call `provide` before the box opens, `install` before each command, and `release` once the box has closed."""

    def __init__(self, parts: Parts, plan: Plan, emit: Emit) -> None:
        self._parts = parts
        self._plan = plan
        self._emit = emit
        self._holds = contextlib.ExitStack()
        self._supply: Supply | None = None
        self._own_code: Mapping[str, str] = {}

    async def provide(self, run_id: str, image: str, dependencies: Sequence[str]) -> dict[str, Path]:
        """Install what the cache lacks, and return the box's attachments. `dependencies` are the staged copy's."""
        plan, policy = self._plan, self._plan.policy
        may_have_science = policy.level.traits.uses_host_tools and os.path.isdir(self._parts.home.cache / "packages")
        has_image, need = policy.level.traits.has_image, plan.python
        if plan.staged_project and (policy.packages or may_have_science or has_image):
            self._own_code = await briefly(own_code_variables, plan)
        if need and need.way is None:
            need = await python_environment.decided(self._parts, plan, need, image)
        folders = python_environment.borrowed_folders(need) if need and need.way is Way.BORROWED else {}
        if not policy.packages and not may_have_science and not (need and need.way is Way.REBUILT):
            return folders
        packages = await asyncio.to_thread(packages_of, self._parts)
        from helse_desktop.boxes.packages.install_box import Site
        from helse_desktop.boxes.packages.requirements import by_installer

        site = Site(run_id, policy, image, plan.staged_project, dependencies)
        site = replace(site, python=need, user_home=Path.home().resolve())
        if need and need.way is Way.REBUILT:
            key = await asyncio.to_thread(python_environment.rebuild_key, self._parts, plan, need)
            made, folders[LIBRARY] = await packages.rebuild(site, key, self._holds, self._emit)
            for sentence in python_environment.not_rebuilt(need, made.installed):
                self._emit(Notice(sentence, warning=True))
        wanted = by_installer(policy.packages, plan.script.language)
        self._supply = await packages.provide(site, wanted, self._holds, self._emit)
        return self._supply.folders | folders

    def install(self, box_files: BoxFiles) -> None:
        supply = self._supply
        attached = {name: box_files.box.attached[name] for name in (supply.folders if supply else ())}
        spare = [attached.pop("science")] if supply and supply.science_is_spare else []
        first = [attached[name] for name in ("pip", "science") if name in attached]
        if remark := other_version(box_files.box, self._plan.python):
            self._emit(Notice(remark, warning=True))
        order_packages(box_files, self._plan, first, spare, self._own_code)
        if "pip" in attached:
            box_files.set({"PATH": f"{attached['pip']}/bin"})
        if "npm" in attached:
            for name in _NODE_HOOKS:
                box_files.add_hook_file(name)
            modules = f"{attached['npm']}/node_modules"
            box_files.set({"PATH": f"{modules}/.bin", "NODE_PATH": modules, "HELSE_NODE_PACKAGES": attached["npm"]})
            box_files.set({"NODE_OPTIONS": f'--require "{box_files.hooks_folder}/{_NODE_HOOKS[0]}"'})

    def release(self) -> None:
        self._holds.close()

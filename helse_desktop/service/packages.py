"""Packages, apart from a run: what to suggest, what each is, the science libraries, and the cache."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from helse_desktop.base.errors import HelseError, InputError, UnavailableError
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.packages.cache import PackageCache, PackageSet
from helse_desktop.boxes.packages.install_box import Site
from helse_desktop.boxes.packages.interpreters import local_python, top_dependencies
from helse_desktop.boxes.packages.requirements import by_installer, quoted
from helse_desktop.boxes.packages.requirements_file import find_requirements_file
from helse_desktop.boxes.packages.science import science_key
from helse_desktop.boxes.packages.suggestions import Suggestions
from helse_desktop.files.outputs.font_lists import prune_font_lists
from helse_desktop.model.events import Emit
from helse_desktop.model.languages import USUAL
from helse_desktop.model.levels import AUTO_LEVELS, UNISOLATED
from helse_desktop.model.package_facts import PackageFacts
from helse_desktop.model.policy import Policy
from helse_desktop.runs.outputs import figure_scratch
from helse_desktop.runs.packages import facts_for, packages_of, suggestions_for
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.service.subservice import SubService, in_thread

_PATIENCE_S = 30


class PackageService(SubService):
    async def suggestions(self, plan: Plan) -> Suggestions:
        """The packages that the code imports and the plan does not provide."""
        return await asyncio.to_thread(suggestions_for, self._parts, plan)

    async def facts(self, plan: Plan) -> tuple[PackageFacts, ...]:
        """What the person's index says of the packages that approving `plan` installs."""
        return await facts_for(self._parts, plan)

    async def check(self, names: Sequence[str], project: Path | None) -> tuple[PackageFacts, ...]:
        """In the order of `names`, each of which is written as for `--with`, for this machine's Python."""
        checker, wanted = await asyncio.to_thread(lambda: self._parts.package_checker), by_installer(names, USUAL)
        found = await checker.check(wanted, Policy(level=UNISOLATED), project, _PATIENCE_S)
        facts = dict(zip(((installer, each) for installer in wanted for each in wanted[installer]), found, strict=True))
        asked = [(installer, each) for name in names for installer, (each,) in by_installer([name], USUAL).items()]
        return tuple(facts[key] for key in dict.fromkeys(asked))

    async def has_requirements(self, project: Path | None) -> bool:
        return project is not None and await asyncio.to_thread(find_requirements_file, project) is not None

    @in_thread
    def science(self, project: Path | None) -> PackageSet | None:
        """The science libraries of the Python that Jail and Host use for this project, if they are installed."""
        python = local_python(project, top_dependencies(project, self._parts.environ), self._parts.environ)
        return self._cache.get(science_key(python))

    async def install_science(self, project: Path | None, emit: Emit) -> PackageSet:
        """Cancel it to stop. The installer runs in a jail where there is one, and both levels use the result."""
        packages = await asyncio.to_thread(packages_of, self._parts)
        for level in (level for level in (*AUTO_LEVELS, UNISOLATED) if level.traits.uses_host_tools):
            if (probe := await self._parts.levels.probe(level, Policy(level=level))).available:
                dependencies = await asyncio.to_thread(top_dependencies, project, self._parts.environ)
                site = Site(os.urandom(6).hex(), Policy(level=level), project=project, dependencies=dependencies)
                return await packages.install_science(site, emit)
        raise UnavailableError(probe.summary, "Docker's helse-sandbox image has the science libraries already.")

    async def list(self) -> tuple[PackageSet, ...]:
        return tuple(await asyncio.to_thread(lambda: self._cache.list()))

    async def remove(self, reference: str) -> int:
        """Remove the set whose id starts with `reference`, and return the bytes freed."""
        start = reference.strip().lower()
        found = [each for each in await self.list() if start and each.key.startswith(start)]
        if len(found) != 1:
            problem = "More than one set of packages starts with" if found else "There is no set of packages"
            raise InputError(f"{problem} {quoted(reference)}.", "`helse package list` gives their ids.")
        freed = await uncancellable(asyncio.to_thread(self._cache.remove, found[0].key))
        if freed is None:
            raise HelseError("A run is using these packages.", "Try again when it has ended.")
        return freed

    async def prune(self) -> int:
        return await uncancellable(asyncio.to_thread(prune_packages, self._parts))

    @property
    def _cache(self) -> PackageCache:
        return PackageCache(self._parts.home)


def prune_packages(parts: Parts) -> int:
    """Blocking. Removes what later runs can make again, the science libraries aside, and returns the bytes freed."""
    figure_scratch(parts).sweep()
    return PackageCache(parts.home).prune() + prune_font_lists(parts.home)

"""Facts about packages, before anything is installed. Only the person's own indexes are asked, and only for a name."""

from __future__ import annotations

import asyncio
import contextlib
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from helse_desktop.base.errors import HelseError
from helse_desktop.boxes.packages.index_client import NoAnswerError
from helse_desktop.boxes.packages.interpreters import python_patch, python_version
from helse_desktop.boxes.packages.lookalikes import resembled
from helse_desktop.boxes.packages.npm_index import NpmIndex
from helse_desktop.boxes.packages.pip_index import PipIndex
from helse_desktop.boxes.packages.requirements import without_credentials
from helse_desktop.boxes.packages.wheel_tags import Platform
from helse_desktop.model.languages import Installer
from helse_desktop.model.package_facts import PackageFacts
from helse_desktop.model.policy import Policy

_KEPT_S, _SILENCE_KEPT_S = 300, 15
_AT_ONCE = 8
Index = PipIndex | NpmIndex


class Checker:
    """It keeps answers for a while, since one approval is planned several times."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._kept: dict[tuple[Installer, str, Platform], tuple[float, PackageFacts]] = {}

    async def check(
        self, wanted: Mapping[Installer, Sequence[str]], policy: Policy, project: Path | None, patience_s: float = 8
    ) -> tuple[PackageFacts, ...]:
        """For a run under `policy`. `wanted` is as `by_installer` gives it. An index that cannot say is no error."""
        platform = Platform(is_this_system=policy.level.traits.uses_host_tools)
        with contextlib.suppress(HelseError, OSError):  # Then Helse's own Python stands in.
            version = await asyncio.to_thread(python_version, policy, project, self._environ)
            if re.fullmatch(r"3\.\d+", version):
                patch = await asyncio.to_thread(python_patch, policy, project, self._environ, version)
                platform = replace(platform, python=version, patch=patch)
        indexes: dict[Installer, Callable[[], Index]] = {
            Installer.PIP: lambda: PipIndex(self._environ, platform),
            Installer.NPM: lambda: NpmIndex(self._environ, project),
        }

        async def check_for(installer: Installer) -> list[PackageFacts]:
            found = {
                each: kept[1] for each in wanted[installer] if (kept := self._kept.get((installer, each, platform)))
            }
            if new := [each for each in wanted[installer] if each not in found]:
                named = await asyncio.to_thread(lambda: [_by_name(each, installer) for each in new])
                for each, facts in zip(new, await _ask(indexes[installer], named, patience_s), strict=True):
                    found[each] = replace(facts, requirement=without_credentials(each))
                    until = time.monotonic() + (_KEPT_S if facts.exists else _SILENCE_KEPT_S)
                    self._kept[installer, each, platform] = until, found[each]
            return [found[each] for each in wanted[installer]]

        self._kept = {key: kept for key, kept in self._kept.items() if kept[0] > time.monotonic()}
        return tuple(facts for some in await asyncio.gather(*map(check_for, wanted)) for facts in some)


async def _ask(open_index: Callable[[], Index], named: list[PackageFacts], patience_s: float) -> list[PackageFacts]:
    async def ask(facts: PackageFacts) -> PackageFacts:
        try:
            async with asyncio.timeout_at(deadline), slots:
                return await index.look_up(facts)
        except (NoAnswerError, TimeoutError) as silence:
            return replace(facts, note=f"Your index {str(silence) or 'did not answer in time'}, so it was not checked.")

    try:
        index = await asyncio.to_thread(open_index)
    except HelseError as error:
        return [replace(facts, note=f"It was not checked. {error}") for facts in named]
    deadline, slots = asyncio.get_running_loop().time() + patience_s, asyncio.Semaphore(_AT_ONCE)
    try:
        return await asyncio.gather(*map(ask, named))
    finally:
        await index.client.close()


def _by_name(requirement: str, installer: Installer) -> PackageFacts:
    name = re.split(r"(?<=.)[^\w./-]", requirement, maxsplit=1)[0]
    return PackageFacts(name, installer, requirement, resembles=resembled(name, installer))

"""The levels that Helse has, and which one `auto` means."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from helse_desktop.home import Home
from helse_desktop.owner import Owner
from helse_desktop.policy import Level, Policy
from helse_desktop.sandboxes.base import Backend, Probe

if TYPE_CHECKING:
    from helse_desktop.engine.discovery import Engines
    from helse_desktop.sandboxes.e2b.cloud import Cloud

LEVELS = (Level.HOST, Level.JAIL, Level.DOCKER, Level.E2B)


class Levels:
    def __init__(
        self,
        home: Home,
        environ: Mapping[str, str],
        owner: Owner,
        engines: Callable[[], Engines],
        cloud: Callable[[], Cloud],
    ) -> None:
        self._home = home
        self._environ = environ
        self._owner = owner
        self._engines = engines
        self._cloud = cloud
        self._backends: dict[Level, Backend] = {}

    async def backend(self, level: Level) -> Backend:
        if level not in self._backends:
            self._backends.setdefault(level, await asyncio.to_thread(self._make, level))
        return self._backends[level]

    async def probe(self, level: Level, policy: Policy, *, refresh: bool = False) -> Probe:
        return await (await self.backend(level)).probe(policy, refresh=refresh)

    async def probe_all(self, policy: Policy, *, refresh: bool = False) -> dict[Level, Probe]:
        probes = await asyncio.gather(*(self.probe(level, policy, refresh=refresh) for level in LEVELS))
        return {probe.level: probe for probe in probes}

    async def resolve(self, policy: Policy) -> Probe:
        """The probe of the level that `policy` asks for. `auto` is Docker, else Jail, and never Host or E2B."""
        if policy.level is not Level.AUTO:
            return await self.probe(policy.level, policy)
        docker = await self.probe(Level.DOCKER, policy)
        if docker.available:
            return docker
        jail = await self.probe(Level.JAIL, policy)
        if jail.available:
            return jail
        return Probe(
            Level.AUTO,
            "No isolated level is available.",
            available=False,
            fix=f"Docker: {docker.summary} {docker.fix} Jail: {jail.summary} {jail.fix} "
            "To run with no isolation, choose Host (--level host).",
        )

    async def sweep(self) -> None:
        for level in LEVELS:
            await (await self.backend(level)).sweep()

    def _make(self, level: Level) -> Backend:
        if level is Level.HOST:
            from helse_desktop.sandboxes.host import HostBackend

            return HostBackend(self._home, self._environ, self._owner)
        if level is Level.JAIL:
            from helse_desktop.sandboxes.jail import JailBackend

            return JailBackend(self._home, self._environ, self._owner)
        if level is Level.DOCKER:
            from helse_desktop.sandboxes.docker import DockerBackend

            return DockerBackend(self._home, self._owner, self._engines)
        assert level is Level.E2B
        from helse_desktop.sandboxes.e2b.backend import E2BBackend

        return E2BBackend(self._cloud())

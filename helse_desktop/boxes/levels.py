"""The backend of each level, and which level `auto` comes to."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from helse_desktop.base.errors import HelseError
from helse_desktop.boxes.base import Backend, Probe
from helse_desktop.model.levels import AUTO_LEVELS, LEVELS, UNISOLATED, Level
from helse_desktop.model.policy import Policy


class Levels:
    def __init__(self, make_backend: Callable[[Level], Backend]) -> None:
        self._make = make_backend
        self._backends: dict[Level, Backend] = {}

    async def backend(self, level: Level) -> Backend:
        if level not in self._backends:
            self._backends.setdefault(level, await asyncio.to_thread(self._make, level))
        return self._backends[level]

    async def probe(self, level: Level, policy: Policy, *, refresh: bool = False) -> Probe:
        backend = await self.backend(level)
        try:
            return await backend.probe(policy, refresh=refresh)
        except HelseError as error:
            return Probe.failed(level, error)

    async def probe_all(self, policy: Policy, *, refresh: bool = False) -> dict[Level, Probe]:
        probes = await asyncio.gather(*(self.probe(level, policy, refresh=refresh) for level in LEVELS))
        return {probe.level: probe for probe in probes}

    async def resolve(self, policy: Policy) -> Probe:
        """The probe of the level that `policy` asks for. `auto` takes the first of its levels that works."""
        if policy.level is not Level.AUTO:
            return await self.probe(policy.level, policy)
        failures = []
        for level in AUTO_LEVELS:
            probe = await self.probe(level, policy)
            if probe.available:
                return probe
            failures.append(f"{level.label}: {probe.summary} {probe.fix} ")
        last_resort = f"To run with no isolation, choose {UNISOLATED.label} (--level {UNISOLATED})."
        return Probe(
            Level.AUTO, "No isolated level is available.", available=False, fix="".join(failures) + last_resort
        )

    async def sweep(self) -> None:
        for level in LEVELS:
            await (await self.backend(level)).sweep()

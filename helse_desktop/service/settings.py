"""The settings in force, the person's own file, and trust in a project."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from pathlib import Path

from helse_desktop.base.errors import HelseError
from helse_desktop.base.threads import uncancellable
from helse_desktop.config.options import find_option
from helse_desktop.config.settings import Settings
from helse_desktop.model.option_kinds import Value
from helse_desktop.runs.parts import Parts


class SettingsService:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._saving = asyncio.Lock()  # Threads could overtake each other, and the last choice has to win.

    @property
    def path(self) -> Path:
        """The person's own settings file."""
        return self._parts.configuration.user_file.path

    async def resolve(
        self, project: Path | None, options: Mapping[str, object] | None = None, *, trust_project: bool = False
    ) -> Settings:
        """Raises InputError for a nonsense value, naming its source."""
        return await asyncio.to_thread(
            lambda: self._parts.configuration.resolve(project, options or {}, trust_project=trust_project)
        )

    async def inspect(self, project: Path | None) -> Settings:
        """As `resolve`, but with nonsense values in `problems`, for a page on which they can be put right."""
        return await asyncio.to_thread(lambda: self._parts.configuration.inspect(project, {}))

    async def own(self) -> Settings:
        """What the person's file says over the defaults, whatever the environment and projects say."""
        return await asyncio.to_thread(lambda: self._parts.configuration.own())

    async def theme(self) -> str:
        """Never fails, so that a broken settings file cannot keep the window from opening."""
        try:
            return (await self.inspect(None)).theme
        except HelseError:
            return Settings().theme

    async def save(self, changes: Mapping[str, object]) -> None:
        """Write options to the person's file, or remove those whose value is None. All or none."""

        def write() -> None:
            for name, raw in changes.items():
                if raw is not None and (option := find_option(name)).name == "allow_host":
                    _check_hosts(option.parse(raw, option.label))
            self._parts.configuration.user_file.save(changes)

        async with self._saving:
            await uncancellable(asyncio.to_thread(write))

    async def project_lines(self, project: Path) -> tuple[tuple[str, ...], str]:
        """What consent to the project's `.env` would let in, in words, and the digest to give it by."""
        return await asyncio.to_thread(lambda: self._parts.configuration.project_lines(project))

    async def trust_project(self, project: Path, digest: str | None = None) -> None:
        """`digest` is that of the `.env` which the person was shown. Raises ConflictError if it has changed since."""
        await asyncio.to_thread(lambda: self._parts.configuration.trust(project, digest))

    async def distrust_project(self, project: Path) -> bool:
        """Withdraw consent to the project's `.env` and Dockerfile. Returns whether there was any."""
        return await asyncio.to_thread(lambda: self._parts.configuration.distrust(project))


def _check_hosts(hosts: Value) -> None:
    from helse_desktop.access.gateway.allowlist import normalise_entry

    for host in hosts if isinstance(hosts, tuple) else ():
        normalise_entry(host)

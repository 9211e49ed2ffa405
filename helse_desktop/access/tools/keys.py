"""The secrets that tools use on the host, each opened when it is first needed."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.access.credentials.secret import BoundSecret, values_of
from helse_desktop.base.threads import cancellable

if TYPE_CHECKING:
    from helse_desktop.access.credentials.vault import Vault


class Keys:
    def __init__(self, vault: Callable[[], Vault], project: Path | None) -> None:
        self._vault = vault
        self._project = project
        self._bound: dict[str, BoundSecret] = {}
        self._binding = asyncio.Lock()

    async def bind(self, name: str) -> BoundSecret:
        async with self._binding:
            if name not in self._bound:
                self._bound[name] = await cancellable(
                    lambda cancel: self._vault().bind(name, cancel, project=self._project)
                )
        return self._bound[name]

    async def value(self, name: str) -> str:
        return await (await self.bind(name)).value() if name else ""

    def values(self) -> dict[str, str]:
        """Every value so far, with its secret's name."""
        return values_of(self._bound.values())

"""What the E2B level shares between runs: the key, the templates, and the sandboxes that are live."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.access.credentials.vault import Vault
from helse_desktop.base.errors import HelseError
from helse_desktop.base.home import Home
from helse_desktop.base.owner import Owner
from helse_desktop.base.threads import cancellable
from helse_desktop.boxes.e2b.account import APP_TAG, Account
from helse_desktop.boxes.e2b.cloud_sandbox import CloudSandbox, kill_tagged
from helse_desktop.boxes.e2b.keys import Keys
from helse_desktop.boxes.e2b.upload import Uploads
from helse_desktop.boxes.engine import labels
from helse_desktop.config.configuration import Configuration
from helse_desktop.store.database import Database
from helse_desktop.store.keyvalue import KeyValues

if TYPE_CHECKING:
    import e2b

_SWEEP_PATIENCE_S = 10


class SandboxUse(StrEnum):
    IN_USE = "in_use"
    ORPHANED = "orphaned"  # The Helse that started it has died.
    ELSEWHERE = "elsewhere"  # It belongs to another machine's Helse, or another home's.

    @property
    def label(self) -> str:
        return "Another Helse's" if self is SandboxUse.ELSEWHERE else self.value.replace("_", " ").capitalize()


@dataclass(frozen=True)
class LiveSandbox:
    id: str
    template: str
    run_id: str
    use: SandboxUse
    started_at: datetime
    expires_at: datetime

    def age_s(self, now: datetime) -> int:
        return max(round((now - self.started_at).total_seconds()), 1)  # The two clocks may differ.

    def to_json(self) -> dict[str, str]:
        times = {"started_at": self.started_at.isoformat(), "expires_at": self.expires_at.isoformat()}
        return {"id": self.id, "template": self.template, "run_id": self.run_id, "use": self.use, **times}


class Cloud:
    def __init__(
        self,
        home: Home,
        environ: Mapping[str, str],
        owner: Owner,
        database: Database,
        configuration: Configuration,
        vault: Callable[[], Vault],
    ) -> None:
        self.keys = Keys(configuration, database, vault)
        self.uploads = Uploads(home, database)
        self._home = home
        self._environ = environ
        self._owner = owner
        # Rentals that may not have ended. With none, a sweep needs neither the key nor the network.
        self._unsettled = KeyValues(database, "e2b_rentals/1")

    async def account(self, project: Path | str | None) -> Account:
        """`project` matters only if its `.env` is trusted and has a key."""
        key = await cancellable(partial(self.keys.get, Path(project) if project else None))
        return await Account.open(key, self._environ)

    async def rent(self, key_project: str | None, run_id: str) -> CloudSandbox:
        """Creates nothing yet. Hand it to `settle` in the end."""
        tags = {labels.HOME: self._home.id, labels.OWNER: self._owner.id, labels.RUN: run_id}
        cloud_sandbox = CloudSandbox(await self.account(key_project), tags)
        await asyncio.to_thread(
            self._unsettled.set, cloud_sandbox.id, {"owner": self._owner.id, "key_project": key_project}
        )
        return cloud_sandbox

    async def settle(self, cloud_sandbox: CloudSandbox) -> bool:
        """Returns whether its sandbox is known to be gone."""
        if is_gone := await cloud_sandbox.end():
            await asyncio.to_thread(self._unsettled.delete, cloud_sandbox.id)
        return is_gone

    async def live(self, project: Path | None) -> list[LiveSandbox]:
        """Those that any Helse started on the account, the oldest first."""
        found = await (await self.account(project)).sandboxes(APP_TAG)
        return [
            LiveSandbox(
                sandbox.sandbox_id,
                sandbox.name or sandbox.template_id,
                sandbox.metadata.get(labels.RUN, ""),
                self._use_of(sandbox),
                sandbox.started_at,
                sandbox.end_at,
            )
            for sandbox in sorted(found, key=lambda sandbox: sandbox.started_at)
        ]

    async def sweep(self) -> None:
        """Tries once for each orphan. What it cannot reach expires by itself."""
        notes = await asyncio.to_thread(self._unsettled.items)
        orphans = {name: note["key_project"] for name, note in notes if not self._owner.is_alive(note["owner"])}
        for key_project in set(orphans.values()):
            with contextlib.suppress(HelseError, TimeoutError):
                async with asyncio.timeout(_SWEEP_PATIENCE_S):
                    account, ours = await self.account(key_project), {labels.HOME: self._home.id}
                    await kill_tagged(account, ours, lambda sandbox: self._use_of(sandbox) is SandboxUse.ORPHANED)
        for name in orphans:
            await asyncio.to_thread(self._unsettled.delete, name)

    def _use_of(self, sandbox: e2b.SandboxInfo) -> SandboxUse:
        if sandbox.metadata.get(labels.HOME) != self._home.id:
            return SandboxUse.ELSEWHERE
        is_alive = self._owner.is_alive(sandbox.metadata.get(labels.OWNER, ""))
        return SandboxUse.IN_USE if is_alive else SandboxUse.ORPHANED

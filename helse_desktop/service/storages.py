"""The buckets that workspaces can be kept in."""

from __future__ import annotations

import asyncio
import re
import threading
from collections.abc import Sequence
from dataclasses import replace

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.base.errors import InputError
from helse_desktop.base.threads import cancellable, uncancellable
from helse_desktop.files.workspaces.bucket import Bucket, checked_keys
from helse_desktop.files.workspaces.storages import LOCAL, Storage
from helse_desktop.service.subservice import SubService


class StorageService(SubService):
    async def list(self) -> Sequence[Storage]:
        return await asyncio.to_thread(lambda: self._parts.workspaces.storages.all())

    async def choose(self, name: str | None) -> Storage | None:
        """The storage of that name, or with none, the default one. None is this machine."""
        return await asyncio.to_thread(lambda: self._parts.workspaces.storages.choose(name))

    async def default(self) -> str:
        storage = await self.choose(None)
        return storage.name if storage else LOCAL

    async def set_default(self, name: str) -> None:
        await uncancellable(asyncio.to_thread(lambda: self._parts.workspaces.storages.set_default(name)))

    async def add(self, storage: Storage, keys: str | None = None) -> Storage:
        """Add or replace it, once the bucket has passed a check. `keys` are saved as a new secret; without them,
        `storage.secret` names one. Raises LockedError when the secrets are out of reach.
        """

        def work(cancel: threading.Event) -> Storage:
            catalog, vault = self._parts.workspaces, self._parts.vault
            earlier = catalog.storages.find(storage.name)
            if earlier and earlier.url != storage.url:
                self._require_unused(earlier)
            if keys is None:
                added = replace(storage, secret=vault.describe(storage.secret).name)
                catalog.connect(added, cancel).check()
            else:
                added = replace(storage, secret=self._secret_for(storage, earlier))
                Bucket(added, value := checked_keys(keys)).check()
                vault.save(Secret(added.secret), value, cancel)
            catalog.storages.put(added)
            return added

        return await cancellable(work)

    async def remove(self, name: str) -> Storage:
        """Forget it. The bucket and the secret stay as they are."""

        def work() -> Storage:
            storages = self._parts.workspaces.storages
            self._require_unused(storage := storages.get(name))
            storages.remove(storage)
            return storage

        return await uncancellable(asyncio.to_thread(work))

    async def workspaces_in(self, name: str) -> Sequence[str]:
        """Those that the bucket holds, whether or not this machine has opened them."""
        catalog = await asyncio.to_thread(lambda: self._parts.workspaces)
        return await asyncio.to_thread(lambda: catalog.names_in(catalog.storages.get(name)))

    def _secret_for(self, storage: Storage, earlier: Storage | None) -> str:
        """A name that no other secret has."""
        name = "S3_" + re.sub(r"\W", "_", storage.name[:48]).upper()
        taken = {entry.secret.name.upper() for entry in self._parts.vault.entries()}
        while name in taken and not (earlier and earlier.secret == name):
            name += "_"
        return name

    def _require_unused(self, storage: Storage) -> None:
        catalog = self._parts.workspaces
        users = [
            each.name for each in catalog.all() if (used := catalog.storage_of(each)) and used.name == storage.name
        ]
        if users:
            raise InputError(
                f"The storage {storage.name} keeps the workspace {', '.join(users)}.",
                f"Move it first, as with `helse workspace move {users[0]} {LOCAL}`.",
            )

"""What the user has set up: databases, a search provider and attached servers. No credential is kept here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Generic, TypeVar

from helse_desktop.access.tools.attached.server import Server
from helse_desktop.access.tools.databases.source import DatabaseSource
from helse_desktop.access.tools.web.provider import Provider
from helse_desktop.base.errors import UnavailableError
from helse_desktop.store.database import Database
from helse_desktop.store.decoding import restore
from helse_desktop.store.keyvalue import KeyValues

VERSION = 1
T = TypeVar("T", DatabaseSource, Server, Provider)


@dataclass(frozen=True)
class Setup:
    databases: Mapping[str, DatabaseSource] = field(default_factory=dict)
    servers: Mapping[str, Server] = field(default_factory=dict)
    search: Provider | None = None

    def secret_users(self) -> dict[str, str]:
        """By secret, the database or the server that it is for, in words."""
        users = {name: f"the server {each.name}" for each in self.servers.values() for name in each.secret_names}
        return users | {each.secret: f"the database {each.name}" for each in self.databases.values() if each.secret}


class Shelf(Generic[T]):
    """Blocking. Each entry is a row of its own, so two Helse processes never overwrite each other's."""

    def __init__(self, database: Database, name: str, kind: type[T]) -> None:
        self._rows = KeyValues(database, f"tools/{name}")
        self._kind: type[T] = kind

    def all(self) -> dict[str, T]:
        rows = self._rows.items()
        if any(stored.pop("version") > VERSION for _, stored in rows):
            raise UnavailableError("Your tools were set up by a newer Helse.", "Update Helse to use or change them.")
        return {name: restore(self._kind, stored) for name, stored in rows}

    def put(self, name: str, entry: T) -> None:
        self.all()
        self._rows.set(name, {"version": VERSION, **asdict(entry)})

    def remove(self, name: str) -> None:
        self.all()
        self._rows.delete(name)


class Catalog:
    SEARCH = "provider"

    def __init__(self, database: Database) -> None:
        self.databases = Shelf(database, "databases", DatabaseSource)
        self.servers = Shelf(database, "servers", Server)
        self.search = Shelf(database, "search", Provider)

    def read(self) -> Setup:
        return Setup(self.databases.all(), self.servers.all(), self.search.all().get(self.SEARCH))

"""The buckets that a person has named. Their keys are not here, but among the secrets."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import urlsplit

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.files.workspaces.names import checked_name, no_such
from helse_desktop.store.database import Database
from helse_desktop.store.keyvalue import KeyValues

LOCAL = "local"
DEFAULT_REGION = "us-east-1"
_URL = re.compile(r"(?:s3://)?([a-z0-9][a-z0-9._-]{1,61}[a-z0-9])((?:/\w[\w.=-]*)*)/?", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class Storage:
    name: str
    bucket: str
    prefix: str
    endpoint: str
    region: str
    secret: str  # the secret that holds ACCESS_KEY_ID:SECRET_ACCESS_KEY

    @property
    def url(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".rstrip("/")

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def checked_storage(name: str, url: str, *, secret: str, endpoint: str = "", region: str = "") -> Storage:
    name, region = checked_name(name, "storage"), region.strip().lower() or DEFAULT_REGION
    if name.lower() == LOCAL:
        raise InputError(f'"{LOCAL}" already means this machine.', "Choose another name.")
    if not (found := _URL.fullmatch(url.strip())):
        raise InputError(
            f'"{printable(url[:200])}" is not the address of a bucket.',
            "Write it as s3://BUCKET or s3://BUCKET/FOLDER, and give a server's address as the endpoint.",
        )
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,62}", region):
        raise InputError(f'"{printable(region[:80])}" is not the name of a region.', "An example is eu-north-1.")
    endpoint = _checked_endpoint(endpoint.strip()) if endpoint.strip() else f"https://s3.{region}.amazonaws.com"
    return Storage(name, found[1], found[2].strip("/"), endpoint, region, secret.strip())


def _checked_endpoint(endpoint: str) -> str:
    address = endpoint if "://" in endpoint else f"https://{endpoint}"
    try:
        parts = urlsplit(address)
        is_plain = re.fullmatch(r"[\w.:\[\]-]+", parts.netloc, re.ASCII) and re.fullmatch(r"[\w/.-]*", parts.path)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and is_plain and not parts.query:
            return f"{parts.scheme}://{parts.netloc}{parts.path}".rstrip("/")
    except ValueError:
        pass
    # It is not quoted, since it may hold a password.
    raise InputError("The endpoint is not a server's address.", "Write it as https://HOST or http://HOST:PORT.")


class Storages:
    def __init__(self, database: Database) -> None:
        self._rows = KeyValues(database, "workspace_storages/1")
        self._choices = KeyValues(database, "workspace_choices/1")

    def all(self) -> list[Storage]:
        return [Storage(**stored) for _, stored in self._rows.items()]

    def find(self, name: str) -> Storage | None:
        stored = self._rows.get(name.lower())
        return Storage(**stored) if stored else None

    def get(self, name: str) -> Storage:
        name = checked_name(name, "storage")
        if storage := self.find(name):
            return storage
        known = [storage.name for storage in self.all()]
        raise no_such("storage", name, known, f"Add it with `helse workspace storage add {name} s3://BUCKET`.")

    def default(self) -> Storage | None:
        """Where new workspaces go. None is this machine."""
        return self.find(self._choices.get("storage", LOCAL))

    def set_default(self, name: str) -> None:
        storage = self.choose(name)
        self._choices.set("storage", storage.name if storage else LOCAL)

    def choose(self, name: str | None) -> Storage | None:
        if name is None:
            return self.default()
        return None if name.strip().lower() == LOCAL else self.get(name)

    def put(self, storage: Storage) -> None:
        self._rows.set(storage.name.lower(), storage.to_json())

    def remove(self, storage: Storage) -> None:
        if storage == self.default():
            self.set_default(LOCAL)
        self._rows.delete(storage.name.lower())

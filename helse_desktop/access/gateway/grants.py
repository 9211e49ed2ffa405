"""Hosts that a person allowed for a project for good. They are kept in Helse's state, where no project can add one."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from helse_desktop.access.gateway.allowlist import normalise_entry
from helse_desktop.store.database import Database
from helse_desktop.store.keyvalue import KeyValues

_NAMESPACE = "host_grants/1"


@dataclass(frozen=True, order=True)
class Grant:
    project: str
    host: str  # HOST[:PORT]
    granted_at: str  # ISO 8601, UTC


class Grants:
    """Blocking. Each grant is a row of its own, so two Helse processes never overwrite each other's."""

    def __init__(self, database: Database) -> None:
        self._rows = KeyValues(database, _NAMESPACE)

    def list(self, project: Path | None = None) -> tuple[Grant, ...]:
        """The grants of `project`, or of every project."""
        wanted = str(project.resolve()) if project else None
        grants = []
        for key, granted_at in self._rows.items():
            folder, host = json.loads(key)
            if wanted in (None, folder):
                grants.append(Grant(folder, host, str(granted_at)))
        return tuple(sorted(grants))

    def hosts(self, project: Path | None) -> tuple[str, ...]:
        """The entries that apply to a run in `project`. A run without a project has none."""
        return tuple(grant.host for grant in self.list(project)) if project else ()

    def allow(self, project: Path, host: str) -> Grant:
        grant = Grant(str(project.resolve()), normalise_entry(host), datetime.now(UTC).isoformat(timespec="seconds"))
        self._rows.set(_key(grant), grant.granted_at)
        return grant

    def revoke(self, grant: Grant) -> None:
        self._rows.delete(_key(grant))


def _key(grant: Grant) -> str:
    return json.dumps([grant.project, grant.host])

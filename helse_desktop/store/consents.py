"""Which of a project's own files the person has accepted. Kept outside the project, so it cannot vouch for itself."""

from __future__ import annotations

import os
from pathlib import Path

from helse_desktop.store.database import Database, outlasts_damage
from helse_desktop.store.encoding import pack_text


class Consents:
    """`kind` names the file's role, and `digest` is a hash of the content that was shown."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @outlasts_damage
    def has(self, project: Path, kind: str, digest: str) -> bool:
        with self._database.read() as connection:
            found = connection.execute(
                "SELECT 1 FROM consents WHERE project = ? AND kind = ? AND digest = ?", (_key(project), kind, digest)
            )
            return found.fetchone() is not None

    @outlasts_damage
    def grant(self, project: Path, kind: str, digest: str) -> None:
        with self._database.write() as connection:
            connection.execute(
                "INSERT OR IGNORE INTO consents (project, kind, digest) VALUES (?, ?, ?)", (_key(project), kind, digest)
            )

    @outlasts_damage
    def revoke(self, project: Path) -> bool:
        """Forget every consent for this project. Returns whether there was one."""
        with self._database.write() as connection:
            return connection.execute("DELETE FROM consents WHERE project = ?", (_key(project),)).rowcount > 0


def _key(project: Path) -> bytes:
    return pack_text(os.path.realpath(project))

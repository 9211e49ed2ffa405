"""Workflows: a script and a policy, kept exactly as they were approved, with the workspace that they work in."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from helse_desktop.base.errors import HelseError
from helse_desktop.files.workspaces.names import checked_name, no_such
from helse_desktop.model.languages import Language
from helse_desktop.model.policy import Policy
from helse_desktop.store.database import Database
from helse_desktop.store.decoding import restore
from helse_desktop.store.keyvalue import KeyValues

TIME_LIMIT_S = 30 * 60
_VERSION = 2


@dataclass(frozen=True)
class Workflow:
    name: str
    workspace: str
    code: str
    language: Language
    script_name: str
    args: tuple[str, ...]
    policy: Policy
    approved_at: str  # ISO 8601, UTC
    source: str | None = None  # the file that the code was read from, which is never read for a run
    encoding: str = "utf-8"  # what turns `code` into the bytes that run. Version 1 has only UTF-8

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class Workflows:
    def __init__(self, database: Database) -> None:
        self._rows = KeyValues(database, "workflows/1")

    def all(self) -> list[Workflow]:
        return [_read(stored) for _, stored in self._rows.items()]

    def find(self, name: str) -> Workflow | None:
        stored = self._rows.get(checked_name(name, "workflow").lower())
        return _read(stored) if stored else None

    def get(self, name: str) -> Workflow:
        if workflow := self.find(name):
            return workflow
        known = [workflow.name for workflow in self.all()]
        raise no_such("workflow", name.strip(), known, "`helse workflow list` lists them.")

    def owner_of(self, workspace: str) -> Workflow | None:
        return next((each for each in self.all() if each.workspace.lower() == workspace.strip().lower()), None)

    def put(self, workflow: Workflow) -> None:
        self._rows.set(workflow.name.lower(), {"version": _VERSION, **workflow.to_json()})

    def remove(self, workflow: Workflow) -> None:
        self._rows.delete(workflow.name.lower())


def _read(stored: dict[str, Any]) -> Workflow:
    if stored.pop("version") > _VERSION:
        raise HelseError(f"The workflow {stored['name']} was saved by a newer version of Helse.", "Update Helse.")
    return restore(Workflow, stored)

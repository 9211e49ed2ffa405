"""Where an agent's file tools work: its own copy of the project, or a named workspace."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.base.errors import RefusedError
from helse_desktop.boxes.supervised import BOX_PATHS
from helse_desktop.files.agent_files import AgentFiles
from helse_desktop.files.change_set import parents_of
from helse_desktop.files.exclusions import BYTECODE_FOLDER, is_dependency_folder
from helse_desktop.files.git.places import is_private_repository
from helse_desktop.files.tool_caches import has_cache_name
from helse_desktop.files.tree import Tree
from helse_desktop.model.policy import Mount
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service

if TYPE_CHECKING:
    from helse_desktop.runs.shared_copy import SharedCopy


@dataclass(frozen=True)
class Written:
    note: str  # what becomes of the change, for the agent
    run_id: str = ""


class AgentFolder(Protocol):
    """Used for one thing at a time, each beginning with `open`."""

    label: str  # for the person

    @property
    def step(self) -> str | None:
        """The run that has the pending changes."""

    async def open(self, agent: str, redactor: Redactor) -> AgentFiles:
        """The files, as they should be now."""

    async def write(self, path: str, data: bytes, title: str, expected: bytes | None) -> Written:
        """`expected` is what the file held when it was read, if the new content depends on that."""


def folder_for(service: Service, request: Request) -> AgentFolder:
    """Where runs like `request` work."""
    return _InWorkspace(service, request.workspace) if request.workspace else _InCopy(service, request)


class _InCopy:
    def __init__(self, service: Service, request: Request) -> None:
        self.label = str(request.project or "No project")
        self._service = service
        self._request = request
        self._shared: SharedCopy | None = None

    @property
    def step(self) -> str | None:
        return self._shared.copy.step if self._shared else None

    async def open(self, agent: str, redactor: Redactor) -> AgentFiles:
        self._shared = await (await self._service.door()).shared_copy(replace(self._request, agent=agent))
        staged, project = self._shared.staged, self._request.project
        tops = (BOX_PATHS.project, *([project.as_posix()] if project else []))
        if project and project.is_relative_to(home := Path.home().resolve()):
            tops += (f"~/{project.relative_to(home).as_posix()}",)
        return AgentFiles(Tree(staged.root), "project", tops, staged.dependencies, redactor)

    async def write(self, path: str, data: bytes, title: str, expected: bytes | None) -> Written:
        assert self._shared
        if self._shared.usual.policy.mount is Mount.READ_ONLY:
            raise RefusedError("The project is read-only on this server.", "Only the user can change that.")
        result = await self._shared.write({path: data}, title)
        (await self._service.door()).enforce_retention_soon()
        if any(change.path == path and change.held_back for change in result.changes):
            return Written("This path is held back: it is applied only if the person chooses it by name.", result.id)
        root = self._shared.staged.root
        if any(is_private_repository(root, folder, folder.rpartition("/")[2]) for folder in parents_of(path)):
            return Written("It is in the sandbox's own git repository, so it is not among the changes.")
        if all(change.path != path for change in result.changes) and (
            has_cache_name(path) or any(_is_passed_over(root, f) for f in parents_of(path))
        ):
            return Written("It is in a dependency or cache folder, so it is not among the changes, and may not last.")
        has_project = self._shared.usual.staged_project is not None
        return Written("The project changes when the person applies it." if has_project else "", result.id)


def _is_passed_over(root: Path, folder: str) -> bool:
    name = folder.rpartition("/")[2]
    return name == BYTECODE_FOLDER or is_dependency_folder(root, folder, name)


class _InWorkspace:
    step = None

    def __init__(self, service: Service, name: str) -> None:
        self.label = f"Workspace {name}"
        self._service = service
        self._name = name

    async def open(self, agent: str, redactor: Redactor) -> AgentFiles:
        tops = tuple(f"{home}/workspace" for home in ("~", "$HOME", BOX_PATHS.home))
        return AgentFiles(Tree((await self._service.workspaces.get(self._name)).root), "workspace", tops, (), redactor)

    async def write(self, path: str, data: bytes, title: str, expected: bytes | None) -> Written:
        edited = await self._service.workspaces.write(self._name, path, data, expected=expected)
        return Written(" ".join(edited.notices))

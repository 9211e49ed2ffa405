"""What a run needs to know about a language: what its file is called, what starts it, and how its errors read."""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.auditing.source import source_bytes
from helse_desktop.base.errors import UnavailableError
from helse_desktop.model.languages import Language

if TYPE_CHECKING:
    from helse_desktop.boxes.base import Box
    from helse_desktop.model.policy import Policy
    from helse_desktop.runs.launch import BoxFiles
    from helse_desktop.runs.plan import Plan, Script
    from helse_desktop.runs.working_files import WorkingFiles


@dataclass(frozen=True)
class Placement:
    name: str
    data: bytes
    in_project: str | None = None  # its path there; None keeps it out of the project's listings
    as_module: bool = False


class Runtime(ABC):
    def file_of(self, script: Script) -> Placement:
        """The file that the interpreter is given."""
        return Placement(script.name, source_bytes(script.code, script.encoding, script.language))

    @abstractmethod
    def needs_project_folder(self, script: Script, copy: WorkingFiles) -> bool:
        """Whether it must lie among the project's files, as a script that asks where it is expects to."""

    @abstractmethod
    async def interpreter(self, script: Script, placement: Placement, box_files: BoxFiles) -> tuple[str, ...]:
        """The command that the file's path is added to. What that command needs goes into `box_files`."""

    def declared_packages(
        self, script: Script, policy: Policy, project: Path | None, environ: Mapping[str, str]
    ) -> tuple[list[str], list[str]]:
        """The packages that the script's own text asks for, and notices about them."""
        return [], []

    def missing_package(self, untrusted_stderr: str) -> str | None:
        """The package that would provide a module that a failed run did not find."""
        return None

    def is_own_module(self, plan: Plan, package: str) -> bool:
        """Whether the name is that of the person's own module. A package of that name would be a stranger's."""
        return False


def runtime_of(language: Language) -> Runtime:
    runtime: Runtime = importlib.import_module(f"{__package__}.{language.traits.runtime}").RUNTIME
    return runtime


def required_tool(box: Box, name: str) -> str:
    if name not in box.tools:
        raise UnavailableError(f"This level has no `{name}`.", "Install it, or choose an image that has it.")
    return box.tools[name]

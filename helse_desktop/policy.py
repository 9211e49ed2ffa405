"""What a run may do: its level, what it can reach, and its limits."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from enum import StrEnum
from typing import Any

from helse_desktop.levels import Level as Level

DEFAULT_IMAGE = "helse-sandbox"


class Mount(StrEnum):
    REVIEW = "review"
    READ_ONLY = "read-only"
    READ_WRITE = "read-write"
    NONE = "none"


class Mode(StrEnum):
    """When a person is asked before a run: always, or only when there is something to weigh."""

    STANDARD = "standard"
    AUTO = "auto"


@dataclass(frozen=True)
class Policy:
    level: Level = Level.AUTO
    jail_tool: str | None = None  # "nsjail" or "bwrap", to force that jail
    mount: Mount = Mount.REVIEW
    timeout_s: float = 60
    memory_mb: int = 1024
    processes: int = 512
    disk_mb: int = 2048
    max_output_mb: int = 1024
    max_code_length: int = 1_000_000
    allowed_imports: tuple[str, ...] = ()  # empty allows all
    validation: bool = True
    network: bool = False
    allowed_hosts: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    env_secrets: tuple[str, ...] = ()
    databases: tuple[str, ...] = ()  # those that the code may query
    tools: tuple[str, ...] = ()  # web tools, attached servers, or single tools of theirs
    packages: tuple[str, ...] = ()
    image: str = DEFAULT_IMAGE
    runtime: str | None = None  # a container runtime such as gVisor's "runsc"
    keep: bool = False
    workspace: str | None = None  # the workspace that it works in, in place of a project
    key_project: str | None = None  # the project whose trusted .env has the E2B key, if one does

    @property
    def has_default_image(self) -> bool:
        """Whether a box is made from Helse's own image, whose contents are known."""
        return self.level.traits.has_local_image and self.image == DEFAULT_IMAGE

    def widened_access(self) -> list[str]:
        """What this policy opens beyond a closed box around a copy, in words."""
        access = []
        if not self.level.traits.isolates:
            access.append("No isolation: the code can do anything that you can")
        if self.level.traits.is_remote:
            whose = "workspace" if self.workspace else "project"
            access.append(f"The code and the {whose}'s files are uploaded to {self.level.label}")
        if self.mount is Mount.READ_WRITE:
            access.append("Writes straight to your project")
        if self.network:
            access.append("A direct network, which is not logged")
        access += [f"Can contact {host}" for host in self.allowed_hosts]
        access += [f"Can use the secret {name}, without seeing it" for name in self.secrets]
        access += [f"Can read the secret {name}" for name in self.env_secrets]
        access += [f"Can read the database {name}" for name in self.databases]
        access += [f"Can call the tool {name}, which runs outside the sandbox" for name in self.tools]
        access += [f"Installs the package {name}" for name in self.packages]
        return access

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Policy:
        """Fields that `stored` lacks take their defaults, so a policy from an earlier version still opens."""
        values = {field.name: stored[field.name] for field in fields(cls) if field.name in stored}
        values = {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
        values["level"] = Level(values.get("level", Level.AUTO))
        values["mount"] = Mount(values.get("mount", Mount.REVIEW))
        return cls(**values)

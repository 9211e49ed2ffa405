"""What has to happen before a run can have the project's Python environment."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from helse_desktop.base.text import count, printable
from helse_desktop.boxes.python.contents import Contents
from helse_desktop.boxes.python.environment import Environment

# The names of the attachments from which a box makes an environment around its image's Python.
LIBRARY, COMMANDS = "environment", "environment-commands"

_MAX_NAMED_PINS = 30


class Way(Enum):
    AS_IT_IS = auto()  # with its own interpreter
    BORROWED = auto()  # its packages, with the image's Python of the same version
    REBUILT = auto()  # its pinned versions, installed for the image's Python


@dataclass(frozen=True)
class EnvironmentNeed:
    environment: Environment
    project: Path
    contents: Contents
    way: Way | None = None  # None until there is an image to try it in
    pins: tuple[str, ...] = ()  # what a rebuild installs
    is_cached: bool = False  # a rebuild has been kept
    interpreter: Path | None = None  # the Python outside the project that it was made from
    mounts: Mapping[str, Path] = field(default_factory=dict)  # what a container must see to use it as it is, by place
    uv: Path | None = None  # the person's, for a container on this machine

    @property
    def may_install(self) -> bool:
        return self.way in (None, Way.REBUILT) and bool(self.pins) and not self.is_cached

    @property
    def name(self) -> str:
        return printable(self.environment.name)

    @property
    def summary(self) -> str:
        """The rebuild in words, for whoever approves it."""
        named, others = ", ".join(self.pins[:_MAX_NAMED_PINS]), len(self.pins) - _MAX_NAMED_PINS
        when = "" if self.way else ", if it does not work as it is,"
        return (
            f"Rebuilds the Python environment {self.name}{when} by installing {count(len(self.pins), 'package')}: "
            f"{named}{f' and {others:,} more' if others > 0 else ''}"
        )


def environ_with(need: EnvironmentNeed | None, environ: Mapping[str, str]) -> Mapping[str, str]:
    """For whatever looks for a run's interpreter, so that it finds the one that was planned."""
    return need.environment.activated_in(environ) if need else environ

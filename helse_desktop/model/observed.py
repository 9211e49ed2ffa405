"""What a run was seen to do. It is evidence from inside the box, and every name in it was chosen by the code."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

from helse_desktop.model.findings import Severity

_LISTS = ("surprises", "read", "processes", "connections", "missed", "lost")


@dataclass(frozen=True)
class Program:
    number: int  # from 1, in the order of their starts
    parent: int  # 0 for the run's own interpreter, and for one that was there before it
    path: str
    command: str

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def names(self) -> tuple[str, ...]:
        """Its own, and that of the script or module that it runs, if it is an interpreter."""
        words = (word for word in self.command.split(" ", 8)[1:8] if not word.startswith("-"))
        script = next(words, "").rpartition("/")[2] if self.name.startswith(("node", "python")) else ""
        return (self.name, script) if script else (self.name,)


@dataclass(frozen=True)
class Contact:
    host: str
    port: int
    program: str  # its name, if that is known
    process: int  # its number, or 0


@dataclass(frozen=True)
class Miss:
    """A path that it looked for, which the person has and the box lacks."""

    path: str
    reason: str


@dataclass(frozen=True)
class Surprise:
    severity: Severity
    text: str


@dataclass(frozen=True)
class Observed:
    """A path in the project is relative to it, and one in the home folder starts with `~`."""

    available: bool = False
    reason: str = ""  # why it is not available, as a sentence
    surprises: tuple[Surprise, ...] = ()
    read: tuple[str, ...] = ()  # the project's files, and those that were granted
    processes: tuple[Program, ...] = ()
    connections: tuple[Contact, ...] = ()
    missed: tuple[Miss, ...] = ()
    lost: tuple[str, ...] = ()  # files that it left where they go with the box
    truncated: bool = False

    @property
    def ran(self) -> tuple[str, ...]:
        """The programs that the code started, each once."""
        return tuple(dict.fromkeys(program.path for program in self.processes if program.parent))

    def plus(self, news: Observed) -> Observed:
        lists: dict[str, Any] = {name: getattr(self, name) + getattr(news, name) for name in _LISTS}
        return replace(news, truncated=self.truncated or news.truncated, **lists)

    def first(self, most: int) -> Observed:
        """With no list longer than that."""
        lists: dict[str, Any] = {name: getattr(self, name)[:most] for name in _LISTS if len(getattr(self, name)) > most}
        return replace(self, truncated=self.truncated or bool(lists), **lists)

    def to_json(self) -> dict[str, Any]:
        values = {name: list(value) if name in _LISTS else value for name, value in asdict(self).items()}
        return values | {"reason": self.reason or None, "ran": list(self.ran)}

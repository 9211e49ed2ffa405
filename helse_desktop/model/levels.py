"""The levels, and what is true of each. Code outside `boxes` asks for a trait and does not name a level."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

JAIL_USER = 1000


@dataclass(frozen=True, kw_only=True)
class LevelTraits:
    """A trait has a default only where that is the safe answer, so a new level gets no trust that it did not claim."""

    label: str
    icon: str  # a drawing in resources/icons
    about: str = ""  # one line for a newcomer
    aliases: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()  # names that choose this level, and force one of the tools that can build its box
    is_remote: bool  # the code and the files are uploaded, and each box is billed
    isolates: bool = False  # the code cannot reach this machine's files, processes or network
    has_image: bool = False  # a box is made from the policy's image
    uses_host_tools: bool = False  # a box runs this machine's interpreters
    box_user: int | None = None  # the id that the copy's files have in a box, where they do not keep their own
    starts_ahead: bool = False  # a box may be opened before anyone has approved a run
    ends_all_processes: bool = False  # once a command has ended, so has every process that it started
    auto_rank: int | None = None  # `auto` takes the working level with the lowest, and never one that has none

    @property
    def has_local_image(self) -> bool:
        """Whether the image is one of the container engine's, so that Helse knows what its own image holds."""
        return self.has_image and not self.is_remote


class Level(StrEnum):
    AUTO = "auto"
    HOST = "host"
    JAIL = "jail"
    DOCKER = "docker"
    E2B = "e2b"

    @classmethod
    def named(cls, name: str) -> Level:
        """The level that has this name, or a variant of this name."""
        return next((level for level in cls if name in level.traits.variants), None) or cls(name)

    @property
    def traits(self) -> LevelTraits:
        return _TRAITS[self]

    @property
    def label(self) -> str:
        return self.traits.label

    @property
    def caption(self) -> str:
        """The label, with what a person should know before choosing it."""
        if not self.traits.isolates:
            return f"{self.label} (no isolation)"
        return f"{self.label} (in the cloud)" if self.traits.is_remote else self.label


_TRAITS = {
    Level.AUTO: LevelTraits(label="Auto", icon="shield", is_remote=False, isolates=True),
    Level.HOST: LevelTraits(
        label="Host",
        icon="shield-off",
        about="No isolation. The code starts in a copy, but can do anything that you can.",
        aliases=("local",),
        is_remote=False,
        uses_host_tools=True,
    ),
    Level.JAIL: LevelTraits(
        label="Jail",
        icon="jail",
        about="A light sandbox on Linux. It starts fastest, and uses the tools that you have installed.",
        variants=("nsjail", "bwrap"),
        box_user=JAIL_USER,
        is_remote=False,
        isolates=True,
        uses_host_tools=True,
        starts_ahead=True,
        ends_all_processes=True,  # The supervisor is process 1 of the box, here and in a container.
        auto_rank=2,
    ),
    Level.DOCKER: LevelTraits(
        label="Docker",
        icon="container",
        about="A container with Python, Node.js and the usual data libraries. It needs Docker or Podman.",
        is_remote=False,
        isolates=True,
        has_image=True,
        starts_ahead=True,
        ends_all_processes=True,
        auto_rank=1,
    ),
    Level.E2B: LevelTraits(
        label="E2B",
        icon="cloud",
        about="A sandbox in E2B's cloud. It needs a key, and your files are uploaded.",
        is_remote=True,
        isolates=True,
        has_image=True,
    ),
}

LEVELS = tuple(level for level in Level if level is not Level.AUTO)  # those that a box can be opened at
UNISOLATED = Level.HOST  # what a person is offered when no isolated level works; Helse never falls back to it
AUTO_LEVELS = tuple(  # those that `auto` tries, in order
    sorted((level for level in LEVELS if level.traits.auto_rank), key=lambda level: level.traits.auto_rank or 0)
)

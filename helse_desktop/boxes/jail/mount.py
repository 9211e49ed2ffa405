"""One piece of a jail's file system."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto


class MountKind(Enum):
    READ = auto()
    WRITE = auto()
    LINK = auto()
    OVERLAY = auto()  # It can be written, and its source never changes.


@dataclass(frozen=True)
class JailMount:
    kind: MountKind
    source: str  # on this machine; for a link, its text
    target: str
    upper: str = ""  # where an overlay's changes go
    work: str = ""  # an empty folder beside that, for the kernel

    @property
    def is_mounted(self) -> bool:
        return self.kind is not MountKind.LINK

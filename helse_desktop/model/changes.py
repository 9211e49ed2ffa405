"""What a run changed."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class ChangeKind(StrEnum):
    ADDED = "added"
    MODIFIED = "modified"
    DELETED = "deleted"
    RENAMED = "renamed"


class ReviewState(StrEnum):
    NONE = "none"  # the run changed nothing
    PENDING = "pending"
    PARTLY_APPLIED = "partly_applied"
    APPLIED = "applied"
    DISCARDED = "discarded"
    SAVED = "saved"  # in a workspace, which has no apply step
    OUTPUTS = "outputs"  # the run had no project, so there is nothing to apply them to
    CARRIED = "carried"  # a later step's changes include these

    @property
    def is_open(self) -> bool:
        """Whether there is something left to apply."""
        return self in (ReviewState.PENDING, ReviewState.PARTLY_APPLIED)


@dataclass(frozen=True)
class Change:
    """One line of a run's summary. Paths are relative to the project, with `/` between their parts."""

    path: str
    kind: ChangeKind
    old_path: str | None = None
    held_back: bool = False
    ignored: bool = False  # by git, so it is listed after the others

"""Which runs may go, and what would be lost with one."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Any

from helse_desktop.base.text import count, format_size
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Status
from helse_desktop.runs.history.listing import RunSummary


@dataclass(frozen=True)
class Scope:
    project: str | None  # None for the runs that had none


@dataclass(frozen=True)
class PrunePlan:
    """The runs beyond a limit: those that would go, and the number that stay for each reason."""

    dropped: tuple[RunSummary, ...] = ()
    kept_pinned: int = 0
    kept_pending: int = 0
    kept_undo: int = 0
    scope: Scope | None = None  # None for every project, and the caches that they share

    def loss(self) -> str:
        pending, undoable = sum(run.pending for run in self.dropped), sum(run.applied for run in self.dropped)
        losses = (
            (pending, f"The pending changes of {count(pending, 'run')} will be lost."),
            (undoable, f"The changes of {count(undoable, 'run')} can then no longer be undone."),
        )
        return " ".join(words for number, words in losses if number)

    def kept(self) -> str:
        reasons = (
            (self.kept_pinned, "pinned"),
            (self.kept_pending, "with changes that wait for review"),
            (self.kept_undo, "whose changes can still be undone"),
        )
        parts = [f"{number:,} {reason}" for number, reason in reasons if number]
        return f"Kept beyond the limit: {', '.join(parts)}." if parts else ""


@dataclass(frozen=True)
class Pruned:
    plan: PrunePlan
    deleted: tuple[str, ...]
    freed_bytes: int

    def summary(self) -> str:
        return f"Deleted {count(len(self.deleted), 'run')} and freed {format_size(self.freed_bytes)}."

    def to_json(self) -> dict[str, Any]:
        kept = {"pinned": self.plan.kept_pinned, "pending": self.plan.kept_pending, "undo": self.plan.kept_undo}
        return {"status": "ok", "deleted": list(self.deleted), "kept": kept, "freed_bytes": self.freed_bytes}


def plan_prune(
    beyond_limit: Iterable[RunSummary],
    *,
    give_up_undo: bool = False,
    give_up_pending: bool = False,
    scope: Scope | None = None,
    needed: Container[str] = (),
) -> PrunePlan:
    """`needed` are the earlier steps of runs that stay, and runs whose commits would be lost."""
    dropped, pinned, pending, undo = [], 0, 0, 0
    for run in beyond_limit:
        if run.status is Status.RUNNING:
            continue
        if run.pinned:
            pinned += 1
        elif (run.pending and not give_up_pending) or run.id in needed:
            pending += 1
        elif run.applied and not give_up_undo:
            undo += 1
        else:
            dropped.append(run)
    return PrunePlan(tuple(dropped), pinned, pending, undo, scope)


def loss_of(run: RunSummary) -> str:
    """What deleting this run costs besides its record, for the person who is asked. Empty when nothing."""
    sentences = ["It is pinned."] if run.pinned else []
    if run.review is ReviewState.PENDING:
        sentences.append("Its changes have not been applied, and will be lost.")
    elif run.review is ReviewState.PARTLY_APPLIED:
        sentences.append("The changes that were applied can no longer be undone, and the others will be lost.")
    elif run.review is ReviewState.APPLIED:
        sentences.append("Its changes can no longer be undone.")
    if run.commit_count:
        sentences.append("Its commits will be lost, unless they are on a branch.")
    return " ".join(sentences)

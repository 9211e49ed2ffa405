"""Where a review stands, in words."""

from __future__ import annotations

from typing import NamedTuple

from helse_desktop.base.text import count
from helse_desktop.model.changes import ReviewState
from helse_desktop.service.exports.reviews import Outcome
from helse_desktop.service.reviews import Review
from helse_desktop.ui.theme.roles import Tone


class Standing(NamedTuple):
    tone: Tone
    icon: str
    title: str
    detail: str


def standing_of(review: Review) -> Standing:
    pending = review.pending
    applied = sum(item.outcome is Outcome.APPLIED or bool(item.applied_hunks) for item in review.items)
    if review.state is ReviewState.DISCARDED:
        return Standing(Tone.NEUTRAL, "trash", "Discarded", "Nothing was written to your project")
    if review.state is ReviewState.SAVED:
        saved = f"{count(len(review.items), 'change')} saved"
        return Standing(Tone.NEUTRAL, "database", saved, "To roll back, open the workspace's Saves tab")
    if review.state is ReviewState.OUTPUTS:
        written = f"{count(len(review.items), 'file')} written"
        return Standing(Tone.NEUTRAL, "file", written, "The run had no project. Save them from Outputs")
    if review.state is ReviewState.CARRIED:
        return Standing(Tone.NEUTRAL, "diff", "Carried on", "A later step includes these changes, so apply that step")
    if review.state is ReviewState.APPLIED:
        left_out = f", and {len(review.items) - applied:,} left out" if applied < len(review.items) else ""
        return Standing(Tone.SUCCESS, "success", "Applied", f"{count(applied, 'change')} in your project{left_out}")
    if review.state is ReviewState.PARTLY_APPLIED:
        details = [f"{applied:,} applied, {len(pending):,} pending"]
    else:
        # Without isolation, a run can write outside its copy, so we cannot vouch for the project.
        details = ["Your project is unchanged" if review.isolated else "Nothing is applied yet"]
    if held_back := sum(bool(item.change.held_back) for item in pending):
        details.append(f"{held_back:,} held back")
    if ignored := sum(item.change.ignored for item in pending):
        details.append(f"{ignored:,} ignored by git")
    if conflicts := sum(item.conflict is not None for item in pending):
        is_in_use = any(item.conflict and item.conflict.is_in_use for item in pending)
        may_merge = any(item.conflict and item.conflict.may_merge for item in pending)
        advice = "Merge, or choose which version to keep" if may_merge else "Choose which version to keep"
        advice = "Close the program that is using the file" if is_in_use else advice
        detail = "  ·  ".join(details if applied else details[1:]) or advice
        return Standing(Tone.WARNING, "warning", count(conflicts, "conflict"), detail)
    is_partly_applied = review.state is ReviewState.PARTLY_APPLIED
    title = "Partly applied" if is_partly_applied else f"{count(len(pending), 'change')} pending"
    return Standing(Tone.ACCENT, "diff", title, "  ·  ".join(details))

"""What there is to show about merging one change."""

from __future__ import annotations

from dataclasses import dataclass

from helse_desktop.files.line_diff import CONTEXT_LINES, Edit, Hunk, LineDiff
from helse_desktop.files.merging import FileMerge
from helse_desktop.files.text_merge import Lines, Overlap, TextMerge
from helse_desktop.files.text_page import TextPage, page_of_diff


@dataclass(frozen=True)
class MergePage:
    obstacle: str = ""  # why it cannot be merged
    seen: str = ""  # for `Picks`
    overlaps: TextPage | None = None  # a hunk for each: the person's lines are its old side, the run's its new one


def merge_page(merge: FileMerge, name: str) -> MergePage:
    overlaps = page_of_diff(_as_diff(merge.text), name) if merge.text and merge.overlaps else None
    return MergePage(seen=merge.mine.content, overlaps=overlaps)


def _as_diff(merge: TextMerge) -> LineDiff:
    mine: Lines = []
    run: Lines = []
    edits = []
    for part in merge.parts:
        starts = len(mine), len(run)
        mine += part.mine if isinstance(part, Overlap) else part
        run += part.run if isinstance(part, Overlap) else part
        if isinstance(part, Overlap):
            edits.append(Edit(starts[0], len(mine), starts[1], len(run)))
    ends, starts_after = [0, *(edit.old_end for edit in edits)], [*(edit.old_start for edit in edits[1:]), len(mine)]
    hunks = []
    for edit, earlier_end, later_start in zip(edits, ends, starts_after, strict=False):
        above, below = min(CONTEXT_LINES, edit.old_start - earlier_end), min(CONTEXT_LINES, later_start - edit.old_end)
        span = Edit(edit.old_start - above, edit.old_end + below, edit.new_start - above, edit.new_end + below)
        hunks.append(Hunk((edit,), span))
    return LineDiff(mine, run, tuple(hunks))

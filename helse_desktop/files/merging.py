"""Joining one of a run's changes with what the person has done to the same file since. Nothing here writes to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from helse_desktop.base.text import count
from helse_desktop.files.change_set import Entry, is_file
from helse_desktop.files.line_diff import MAX_TEXT_BYTES
from helse_desktop.files.text_merge import TOO_LARGE, CannotMergeError, Pick, TextMerge, merge_text
from helse_desktop.files.tree import Tree, is_unread
from helse_desktop.store.blobs import Blobs, digest_of


@dataclass(frozen=True)
class Picks:
    """What the person chose at each overlap of one file, in order."""

    seen: str  # the digest of their file as it was shown, since an edit can move the overlaps
    each: Sequence[Pick]


@dataclass(frozen=True)
class FileMerge:
    path: str  # where the person's version is
    base: Entry | None
    mine: Entry
    run: Entry
    text: TextMerge | None  # None when at most one side changed the content

    @classmethod
    def of(
        cls, path: str, base: Entry | None, mine: Entry | None, run: Entry | None, tree: Tree, blobs: Blobs
    ) -> FileMerge:
        if run is None:
            raise CannotMergeError("The run deleted it and you changed it, so there is nothing to merge")
        if mine is None:
            raise CannotMergeError("You deleted or moved it and the run changed it, so there is nothing to merge")
        if not all(map(is_file, (base or mine, mine, run))):
            raise CannotMergeError("Only files can be merged, and one version is a link or a folder")
        if is_unread(run):
            raise CannotMergeError("The run's version was too large to keep")
        if mine.content == run.content or (base and base.content in (mine.content, run.content)):
            return cls(path, base, mine, run, None)
        if any(entry and entry.size > MAX_TEXT_BYTES for entry in (base, mine, run)):
            raise CannotMergeError(TOO_LARGE)
        if base and not blobs.has(base.content):
            raise CannotMergeError("The version that the run started from was not kept, so it cannot be merged")
        with tree.open(path) as file:
            data = file.read(mine.size + 1)
        if digest_of([data]) != mine.content:
            raise CannotMergeError("It is being written just now")
        text = merge_text(blobs.read(base.content) if base else b"", data, blobs.read(run.content))
        return cls(path, base, mine, run, text)

    @property
    def overlaps(self) -> int:
        return len(self.text.overlaps) if self.text else 0

    def result(self, picks: Picks | None, blobs: Blobs) -> Entry:
        """The merged file, with its content stored."""
        base, mine, run = self.base, self.mine, self.run
        if picks and (picks.seen != mine.content or len(picks.each) != self.overlaps):
            raise CannotMergeError("It was edited again while you were choosing")
        if self.overlaps and not picks:
            raise CannotMergeError(f"Your edits and the run's overlap in {count(self.overlaps, 'place')}")
        merged = replace(run, mode=base.mode ^ (base.mode ^ mine.mode | base.mode ^ run.mode) if base else mine.mode)
        if self.text is not None:
            data = self.text.data(picks.each if picks else ())
            merged = replace(merged, size=len(data), content=blobs.put([data])).having(is_written=True)
        elif base and run.content == base.content:
            merged = replace(merged, size=mine.size, content=mine.content)
        return merged.having(origin=self.path)

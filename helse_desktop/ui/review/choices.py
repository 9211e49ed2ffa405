"""Which files and hunks are ticked."""

from __future__ import annotations

from collections.abc import Sequence

from helse_desktop.service.reviews import Review, ReviewItem


class Choices:
    """Everything starts ticked but what is held back. A conflict cannot be ticked: it has buttons of its own."""

    def __init__(self, review: Review | None = None, earlier: Choices | None = None) -> None:
        pending = review.pending if review is not None and review.problem is None else []
        self.open = {item.change.name: item for item in pending if item.conflict is None}
        self.whole = {name for name, item in self.open.items() if not item.change.held_back}
        self.hunks: dict[str, set[int]] = {}  # of files that are ticked in part
        if earlier is not None:
            same = {name for name, item in self.open.items() if earlier.open.get(name) == item}
            self.whole = (self.whole - same) | (earlier.whole & same)
            self.hunks = {name: numbers for name, numbers in earlier.hunks.items() if name in same}

    def __len__(self) -> int:
        return len(self.whole) + len(self.hunks)

    def is_ticked(self, name: str) -> bool | None:
        """None for a file that is ticked in part."""
        return None if name in self.hunks else name in self.whole

    def are_ticked(self, names: frozenset[str]) -> bool | None:
        if self.whole.isdisjoint(names) and names.isdisjoint(self.hunks):
            return False
        return True if self.whole >= names else None

    def tick(self, name: str, ticked: bool) -> None:
        self.hunks.pop(name, None)
        if ticked and name in self.open:
            self.whole.add(name)
        else:
            self.whole.discard(name)

    def tick_folder(self, names: frozenset[str], ticked: bool) -> None:
        """A held-back change is ticked only by its own box."""
        for name in names:
            if not ticked or not self.open[name].change.held_back:
                self.tick(name, ticked)

    def ticked_hunks(self, item: ReviewItem, total: int) -> set[int]:
        if item.change.name in self.whole:
            return _remaining(item.applied_hunks, total)
        return set(self.hunks.get(item.change.name, ()))

    def toggle_hunk(self, item: ReviewItem, number: int, total: int) -> None:
        remaining = _remaining(item.applied_hunks, total)
        if item.change.name not in self.open or number not in remaining:
            return
        numbers = self.ticked_hunks(item, total) ^ {number}
        self.tick(item.change.name, numbers == remaining)
        if numbers and numbers != remaining:
            self.hunks[item.change.name] = numbers


def _remaining(applied: Sequence[int], total: int) -> set[int]:
    return set(range(1, total + 1)).difference(applied)

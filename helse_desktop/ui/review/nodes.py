"""A review's changes arranged as folders and files. No Qt here, so a thread can do it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from helse_desktop.service.reviews import ReviewItem

# Qt lays out every row of an open folder at once, so a larger one is split into groups.
_GROUP_SIZE = 200
_MANY_RENAMES = 10


@dataclass(eq=False, slots=True)
class Node:
    label: str
    item: ReviewItem | None = None
    children: Sequence[Node] = ()
    parent: Node | None = field(default=None, repr=False)
    row: int = 0
    files: int = 1
    open_names: frozenset[str] = frozenset()  # of the changes below that can be ticked
    starts_closed: bool = False
    renames: Sequence[ReviewItem] = ()  # of the group that is shown as one table

    def leaves(self) -> Iterator[Node]:
        if self.item is not None:
            yield self
        for child in self.children:
            yield from child.leaves()


def arrange(items: Sequence[ReviewItem], open_items: Mapping[str, ReviewItem]) -> Node:
    """An unseen root with one child, "All changes", whose box ticks everything. What git ignores is its last group."""
    entries = [(item.change.path.split("/"), item) for item in items]
    renames = [entry for entry in entries if _only_moves(entry[1])]
    if has_many := len(renames) >= _MANY_RENAMES:
        entries = [entry for entry in entries if not _only_moves(entry[1])]
    top = _folder("All changes", [entry for entry in entries if not entry[1].change.ignored], 0, open_items)
    if has_many:
        group = _folder("Renamed", renames, 0, open_items)
        group.starts_closed, group.renames = True, [item for _, item in renames]
        _adopt(top, [group, *top.children], open_items)
    if ignored := [entry for entry in entries if entry[1].change.ignored]:
        group = _folder("Ignored by git", ignored, 0, open_items)
        group.starts_closed = bool(top.children) and not any(_needs_a_look(item) for _, item in ignored)
        _adopt(top, [*top.children, group], open_items)
    return _adopt(Node(""), [top] if items else [], open_items)


def _only_moves(item: ReviewItem) -> bool:
    change = item.change
    is_plain = change.before == change.after and not change.metadata_in_words and not _needs_a_look(item)
    return change.old_path is not None and is_plain


def _needs_a_look(item: ReviewItem) -> bool:
    """A deletion does, since git has no copy of an ignored file."""
    return bool(item.conflict or item.change.held_back or item.change.secrets or item.change.after is None)


def _folder(
    label: str, entries: list[tuple[list[str], ReviewItem]], depth: int, open_items: Mapping[str, ReviewItem]
) -> Node:
    folders: dict[str, list[tuple[list[str], ReviewItem]]] = {}
    files = []
    for entry in entries:
        parts, item = entry
        if len(parts) > depth + 1:
            folders.setdefault(parts[depth], []).append(entry)
        else:
            files.append(Node(parts[depth] + "/" * item.change.name.endswith("/"), item))
    if depth and not files and len(folders) == 1:  # A folder that holds only a folder shares its row.
        return _folder(f"{label}/{next(iter(folders))}", entries, depth + 1, open_items)
    children = [_folder(name, inside, depth + 1, open_items) for name, inside in folders.items()] + files
    while len(children) > _GROUP_SIZE:
        groups = (children[start : start + _GROUP_SIZE] for start in range(0, len(children), _GROUP_SIZE))
        children = [_adopt(Node(f"{group[0].label} …"), group, open_items) for group in groups]
    return _adopt(Node(label), children, open_items)


def _adopt(parent: Node, children: list[Node], open_items: Mapping[str, ReviewItem]) -> Node:
    names: set[str] = set()
    for row, child in enumerate(children):
        child.parent, child.row = parent, row
        names |= child.open_names
        if child.item is not None and child.item.change.name in open_items:
            names.add(child.item.change.name)
    parent.children, parent.files, parent.open_names = children, sum(c.files for c in children), frozenset(names)
    return parent

"""What a run did to its private repository, kept so that the next step's repository goes on from there.

Only objects, refs and the index go on. Hooks and configuration do not, since the next step may run on Host.
"""

from __future__ import annotations

import re
import stat
from collections.abc import Mapping

from helse_desktop.files.change_set import parents_of
from helse_desktop.files.git.mirror import Mirror
from helse_desktop.files.git.program import GitError
from helse_desktop.files.scanning import Signature
from helse_desktop.files.tree import Tree, User
from helse_desktop.store.blobs import Blobs, read_chunks

_OBJECT = r"objects/(?:[0-9a-f]{2}/[0-9a-f]{38,62}|pack/pack-[0-9a-f]{40,64}\.(?:pack|idx))"
_GOES_ON = re.compile(rf"{_OBJECT}|(?:refs|logs)/.+|(?:[A-Z_]+_)?HEAD|MERGE_(?:MSG|MODE)|index|packed-refs")


def save_writes(mirror: Mirror, found: Mapping[str, Signature], blobs: Blobs, max_bytes: int) -> dict[str, str]:
    """By path, the digest of each file that differs from what Helse wrote, or "" for one that has gone."""
    paths = [p for p in filter(_GOES_ON.fullmatch, {*found, *mirror.written}) if found.get(p) != mirror.written.get(p)]
    files = [path for path in paths if path in found and stat.S_ISREG(found[path][0])]
    if sum(found[path][1] for path in files) > max_bytes + mirror.size_bytes:
        raise GitError("they are larger than the disk limit")
    writes = {path: "" for path in paths if path not in found and stat.S_ISREG(mirror.written[path][0])}
    for path in files:
        with Tree(mirror.root).open(path, unlock=True) as file:
            writes[path] = blobs.put(read_chunks(file))
    return writes


def lay_writes(mirror: Mirror, writes: Mapping[str, str], blobs: Blobs, user: User | None) -> None:
    tree = Tree(mirror.root)
    for path, digest in sorted(writes.items()):
        if tree.status(path):
            tree.unlink(path)
        if digest:
            for folder in parents_of(path):
                if tree.status(folder) is None:
                    tree.make_folder(folder, 0o755, user=user)
            tree.create(path, blobs.chunks(digest), 0o644, user=user)

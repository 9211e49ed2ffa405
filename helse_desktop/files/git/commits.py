"""Reading the commits that a run made out of its repository, which is hostile by then."""

from __future__ import annotations

import contextlib
import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from helse_desktop.files.git.mirror import Mirror
from helse_desktop.files.git.program import GitError, GitProgram, lines
from helse_desktop.files.git.source import Source
from helse_desktop.files.git.view import View, state_files
from helse_desktop.files.records import Record, write_record
from helse_desktop.files.scanning import Signature
from helse_desktop.files.tree import remove_tree
from helse_desktop.model.commit import Commit

MAX_LISTED = 1000
PATIENCE_S = 120
_SUBJECT_COLUMNS = 200
MAX_OBJECT = "512m"  # A small file can unpack to any size.
# Anything else among the objects, such as a list of alternates, could lead git to another folder.
_OBJECT_FILE = re.compile(r"objects/(?:[0-9a-f]{2}/[0-9a-f]{38,62}|pack/pack-[0-9a-f]{40,64}\.(?:pack|idx))")


def keep_commits(
    git: GitProgram,
    mirror: Mirror,
    found: Mapping[str, Signature],
    source: Source,
    cache: Path,
    *,
    object_format: str,
    folder: str,
    target: Path,
    max_bytes: int,
) -> list[Commit]:
    """Store them in the folder `target`, as a pack and a record of where they belong. The oldest comes first."""
    state = [path for path in state_files(mirror.root) if path in ("HEAD", "packed-refs") or path.startswith("refs/")]
    if all(found.get(path) == mirror.written.get(path) for path in state):
        return []
    paths = [*state, *filter(_OBJECT_FILE.fullmatch, mirror.new_objects(found))]
    if sum(found[path][1] for path in paths if path in found) > max_bytes + mirror.size_bytes:
        raise GitError("they are larger than the disk limit")
    view = View(replace(git, patience_s=PATIENCE_S), cache / "view", object_format, [cache / "objects"])
    view.env["GIT_ALLOC_LIMIT"] = MAX_OBJECT
    try:
        view.take(mirror.root, paths)
        if "shallow" in source.files:
            (view.folder / "shallow").write_bytes(source.files["shallow"])
        refs = view.refs()
        own = {name: tip for name, tip in refs.ids.items() if name.startswith(("refs/heads/", "refs/tags/"))}
        new = [*sorted({refs.head, *own.values()} - {""}), *(f"^{tip}" for tip in source.tips)]
        shape = f"--format=%H %<({_SUBJECT_COLUMNS},trunc)%s"
        listing = view.run("log", "--stdin", "-z", "--topo-order", f"-n{MAX_LISTED}", shape, stdin=lines(new))
        if not (rows := listing.decode(errors="replace").split("\0")[:-1]):
            return []
        commits = [Commit(row.partition(" ")[0], row.partition(" ")[2].rstrip()[:1000]) for row in reversed(rows)]
        with contextlib.ExitStack() as on_failure:
            target.mkdir(mode=0o700, parents=True, exist_ok=True)
            on_failure.callback(remove_tree, target)
            record: Record = {
                "folder": folder,
                "real_head": source.real_head,
                "baseline": "" if source.has_history else source.head,  # the stand-in for `real_head`
                "head": refs.head,
                "branch": refs.branch,
                "refs": own,
                "pack": _store_pack(view, new, target, "--revs"),
            }
            if record["baseline"]:  # To move the commits off it later takes its trees, which no repository has.
                trees = view.words("rev-list", "--objects", "--no-object-names", "--filter=blob:none", source.head)
                record["baseline_pack"] = _store_pack(view, trees, target)
            write_record(target / "commits.json", record)
            on_failure.pop_all()
        return commits
    finally:
        remove_tree(view.folder)


def _store_pack(view: View, wanted: list[str], target: Path, *options: str) -> list[str]:
    """The cache and the store may be on different disks."""
    names = view.pack(view.folder, wanted, *options)
    for name in names:
        shutil.move(view.folder / name, target / name)
    return names

"""The one commit that stands in for a history which a run does not get."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from helse_desktop.files.git.index import SUBMODULE, IndexEntry, index_bytes
from helse_desktop.files.git.view import View

_MESSAGE = b"Baseline\n"
# Writing an object that a borrowed folder already has would touch the date of the real file.
_NOTHING_BORROWED = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": ""}


def make_baseline(
    view: View, head: str, files: Sequence[IndexEntry], target: Path, options: Sequence[str]
) -> tuple[str, list[str]]:
    """The id of a commit of `files`, and the names of its pack in `target`. The same `head` gives the same id."""
    date = f"{view.words('log', '-1', '--format=%ct', head)[0]} +0000"
    (index := view.folder / "baseline").write_bytes(index_bytes(files, view.object_format))
    env = {**_NOTHING_BORROWED, "GIT_INDEX_FILE": str(index)}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "Helse", f"GIT_{role}_EMAIL": "helse@localhost", f"GIT_{role}_DATE": f"@{date}"}
    tree = view.run("write-tree", "--missing-ok", env=env).decode().strip()
    commit = view.run("commit-tree", tree, stdin=_MESSAGE, env=env).decode().strip()
    return commit, view.pack(target, [commit], "--revs", *options)


def contents_of(entries: Sequence[IndexEntry]) -> set[str]:
    return {entry.object_id for entry in entries if entry.mode != SUBMODULE}

"""A run's save, as the change set that history, the diff and the outputs read."""

from __future__ import annotations

from helse_desktop.base.text import some_paths
from helse_desktop.files.change_set import ChangeSet, Entry, FileChange, Ledger, is_file, is_folder, parents_of
from helse_desktop.files.change_store import ChangeStore
from helse_desktop.files.collecting import SecretScan
from helse_desktop.files.renames import pair_renames
from helse_desktop.files.staged_copy import Collected
from helse_desktop.files.workspaces.manifest import Delta, digests_of, entry_of
from helse_desktop.files.workspaces.workspace import Workspace

_SECRET_OVERLAP_BYTES = 128 * 1024


def store_changes(
    workspace: Workspace, delta: Delta, changes: ChangeStore, run_id: str, scan: SecretScan | None
) -> Collected:
    change_set = _change_set(workspace, delta, scan)
    ledger = Ledger(in_workspace=True)
    if change_set.changes:
        with workspace.errors("compared with its last save"), changes.storing() as blobs:
            for digest in digests_of(row for rows in delta.values() for row in rows):
                workspace.contents.share(digest, blobs)
            changes.save(run_id, change_set, ledger)
    notices = [
        f"{some_paths([c.path])} holds the secret {', '.join(c.secrets)}." for c in change_set.changes if c.secrets
    ]
    summaries = tuple(change.summary() for change in change_set.changes)
    return Collected(summaries, ledger.state(len(summaries)), tuple(notices))


def _change_set(workspace: Workspace, delta: Delta, scan: SecretScan | None) -> ChangeSet:
    files, folders = [], []
    tables: tuple[dict[str, Entry], dict[str, Entry]] = {}, {}
    implied = {parent for path in delta for parent in parents_of(path)}
    for path, rows in delta.items():
        sides = [entry_of(row) for row in rows]
        was, now = (side if is_folder(side) else None for side in sides)
        before, after = (None if is_folder(side) else side for side in sides)
        for table, folder in zip(tables, (was, now), strict=True):
            table |= {path: folder} if folder else {}
        if (was and now) or ((was or now) and path not in implied):
            folders.append(FileChange(path, was, now))
        if before or after:
            files.append(FileChange(path, before, after, secrets=_secrets_in(workspace, after, scan)))
    listed = sorted([*pair_renames(files, workspace.contents), *folders], key=lambda change: change.name)
    return ChangeSet(None, tuple(listed), *tables)


def _secrets_in(workspace: Workspace, entry: Entry | None, scan: SecretScan | None) -> tuple[str, ...]:
    names: set[str] = set()
    if scan and entry and is_file(entry):
        tail = b""
        for chunk in workspace.contents.chunks(entry.content):
            names.update(scan(tail + chunk))
            tail = chunk[-_SECRET_OVERLAP_BYTES:]
    return tuple(sorted(names))

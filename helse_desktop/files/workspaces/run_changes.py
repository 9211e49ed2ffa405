"""A run's save, as the change set that history, the diff and the outputs read."""

from __future__ import annotations

from dataclasses import replace

from helse_desktop.files.change_set import ChangeSet, Entry, Ledger, is_file
from helse_desktop.files.change_store import ChangeStore
from helse_desktop.files.comparing import SecretScan, scanned, secret_notices, split_changes
from helse_desktop.files.renames import pair_renames
from helse_desktop.files.staged_copy import Collected
from helse_desktop.files.workspaces.manifest import Delta, digests_of, entry_of
from helse_desktop.files.workspaces.workspace import Workspace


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
    summaries = tuple(change.summary() for change in change_set.changes)
    return Collected(summaries, ledger.state(len(summaries)), tuple(secret_notices(change_set.changes)))


def _change_set(workspace: Workspace, delta: Delta, scan: SecretScan | None) -> ChangeSet:
    pairs = {path: (entry_of(before), entry_of(after)) for path, (before, after) in delta.items()}
    files, folders, folders_before, folders_after = split_changes(pairs)
    files = [replace(change, secrets=_secrets_in(workspace, change.after, scan)) for change in files]
    listed = sorted([*pair_renames(files, workspace.contents), *folders], key=lambda change: change.name)
    return ChangeSet(None, tuple(listed), folders_before, folders_after)


def _secrets_in(workspace: Workspace, entry: Entry | None, scan: SecretScan | None) -> tuple[str, ...]:
    chunks = workspace.contents.chunks(entry.content) if scan and entry and is_file(entry) else ()
    return tuple(sorted({name for _, names in scanned(chunks, scan) for name in names}))

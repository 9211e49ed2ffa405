"""The steps of finding changes that are the same for a project's copy and for a workspace."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from helse_desktop.base.text import some_paths
from helse_desktop.files.change_set import Entry, FileChange, is_folder, parents_of

_SECRET_OVERLAP_BYTES = 128 * 1024  # the longest secret, written as hex or UTF-16

SecretScan = Callable[[bytes], Sequence[str]]


def split_changes(
    pairs: Mapping[str, tuple[Entry | None, Entry | None]],
) -> tuple[list[FileChange], list[FileChange], dict[str, Entry], dict[str, Entry]]:
    """The changed files, the folders that no other change implies, and every changed folder before and after."""
    files, folders, folders_before, folders_after = [], [], {}, {}
    implied = {parent for path in pairs for parent in parents_of(path)}
    for path, (before, after) in pairs.items():
        if before and is_folder(before):
            folders_before[path], before = before, None
        if after and is_folder(after):
            folders_after[path], after = after, None
        if before or after:
            files.append(FileChange(path, before, after))
        old, new = folders_before.get(path), folders_after.get(path)
        if (old and new) or ((old or new) and path not in implied):
            folders.append(FileChange(path, old, new))
    return files, folders, folders_before, folders_after


def scanned(chunks: Iterable[bytes], scan: SecretScan | None) -> Iterator[tuple[bytes, Sequence[str]]]:
    """Each chunk, with the secrets that it holds or that reach into it from the one before."""
    tail = b""
    for chunk in chunks:
        yield chunk, scan(tail + chunk) if scan else ()
        tail = chunk[-_SECRET_OVERLAP_BYTES:]


def secret_notices(changes: Iterable[FileChange]) -> list[str]:
    return [f"{some_paths([c.path])} holds the secret {', '.join(c.secrets)}." for c in changes if c.secrets]

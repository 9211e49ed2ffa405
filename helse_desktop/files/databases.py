"""A SQLite database is up to four files, which make sense only together."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from helse_desktop.files.change_set import Entry, is_file
from helse_desktop.files.tree import Tree
from helse_desktop.store.blobs import digest_of, read_chunks

HEADER = b"SQLite format 3\0"
LOG, INDEX, JOURNAL = _ENDINGS = "-wal", "-shm", "-journal"
_LEAST_PAGE_BYTES = 512


def main_file(path: str) -> str:
    """The database that `path` would belong to."""
    is_beside = path.endswith(_ENDINGS) and path.rpartition("/")[2] not in _ENDINGS
    return path.rpartition("-")[0] if is_beside else path


def files_of(database: str) -> list[str]:
    return [database, *(database + ending for ending in _ENDINGS)]


def has_size_of_one(size_bytes: int) -> bool:
    """It is made of whole pages, which spares opening nearly every other file."""
    return size_bytes % _LEAST_PAGE_BYTES == 0


def is_database(tree: Tree, path: str) -> bool:
    with contextlib.suppress(OSError):
        if (status := tree.status(path)) and has_size_of_one(status.st_size):
            with tree.open(path) as file:
                return file.read(len(HEADER)) == HEADER
    return False


def checkpointed_digest(tree: Tree, database: str, scratch: Path) -> str:
    """The digest that the main file will have once its log has been folded in, as closing the database does."""
    import sqlite3

    with contextlib.suppress(OSError, sqlite3.Error), tempfile.TemporaryDirectory(dir=scratch) as folder:
        copy = os.path.join(folder, "database")
        for ending in ("", LOG):  # Never a journal: one can name any file for SQLite to delete.
            with tree.open(database + ending) as source, open(copy + ending, "wb") as target:
                shutil.copyfileobj(source, target)
        with contextlib.closing(sqlite3.connect(copy)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with open(copy, "rb") as file:
            return digest_of(read_chunks(file))
    return ""


def holds_the_same(
    database: str, before: Mapping[str, Entry | None], after: Mapping[str, Entry | None], checkpointed: str
) -> bool:
    """Whether only what a reader does has happened to it. `checkpointed` is that digest of `before`, or ""."""
    old, new = before.get(database), after.get(database)
    if old is None or new is None or not is_file(new) or old.mode != new.mode:
        return False
    old_log, new_log = (
        entry.content if (entry := side.get(database + LOG)) and entry.size else "" for side in (before, after)
    )
    return (new == old and new_log == old_log) or (new.content == checkpointed and new_log in ("", old_log))

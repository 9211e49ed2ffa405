"""The contents of every version of a workspace's files. No two workspaces share any."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from helse_desktop.store.blobs import Blobs


class Contents(Blobs):
    def flush(self, digests: Collection[str]) -> None:
        if digests:
            self.make_durable(digests)

    def has_whole(self, digest: str, size: int) -> bool:
        """A power cut can leave a blob that was never flushed shorter than it should be."""
        try:
            return os.stat(self.path_of(digest)).st_size == size
        except FileNotFoundError:
            return False

    def file(self, digest: str) -> Path:
        return Path(self.path_of(digest))

    def share(self, digest: str, other: Blobs) -> None:
        """Let `other` have a blob too, with no copy where the file system has hard links."""
        if self.has(digest) and not other.has(digest):
            try:
                os.link(self.path_of(digest), other.path_of(digest))
            except OSError:
                other.put(self.chunks(digest))

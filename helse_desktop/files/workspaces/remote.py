"""A workspace as it lies in a bucket.

`NAME/head.json` says what the workspace holds, and is only ever replaced on condition that nobody else has. Contents
are at `NAME/ID/DIGEST`, and are all there before a head names them. So that a small save sends a small head, the head
holds only the changes since a full list of files, which is stored like any other content.
"""

from __future__ import annotations

import hashlib
import json
import re
import zlib
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from helse_desktop.base.errors import HelseError
from helse_desktop.files.workspaces.bucket import Bucket
from helse_desktop.files.workspaces.contents import Contents
from helse_desktop.files.workspaces.manifest import Manifest, Row, checked_rows, overlay

VERSION = 1
_MAX_CHANGES_IN_HEAD = 500
_MAX_LIST_BYTES = 256 << 20
_TRANSFERS_AT_ONCE = 8


@dataclass(frozen=True)
class Head:
    id: str  # tells this workspace from an earlier one of the same name
    revision: int = 0
    full_list: str = ""
    changes: dict[str, Row | None] = field(default_factory=dict)
    stamp: str = ""  # by which its writer knows it again
    tag: str | None = None  # the bucket's, for the condition on the next write


class Remote:
    def __init__(self, bucket: Bucket, name: str) -> None:
        self._bucket = bucket
        self._folder = name.lower()
        self._head_path = f"{self._folder}/head.json"

    def exists(self) -> bool:
        return self._bucket.read(self._head_path, _MAX_LIST_BYTES) is not None

    def head(self) -> Head | None:
        if (found := self._bucket.read(self._head_path, _MAX_LIST_BYTES)) is None:
            return None
        try:
            stored = json.loads(found[0])
            if stored["version"] > VERSION:
                raise HelseError("The bucket's copy was saved by a newer version of Helse.", "Update Helse to use it.")
            if not re.fullmatch(r"[0-9a-f]{16} ([0-9a-f]{64})?", f"{stored['id']} {stored['full_list']}"):
                raise ValueError("its id is not valid")
            changes = checked_rows(stored["changes"])
            return Head(
                stored["id"], int(stored["revision"]), stored["full_list"], changes, str(stored["stamp"]), found[1]
            )
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise self._damaged(str(error)) from error

    def manifest(self, head: Head) -> Manifest:
        manifest: Manifest = {}
        if head.full_list:
            found = self._bucket.read(self._path(head, head.full_list), _MAX_LIST_BYTES)
            if found is None or hashlib.sha256(found[0]).hexdigest() != head.full_list:
                raise self._damaged("its list of files is missing or altered")
            try:
                overlay(manifest, checked_rows(json.loads(zlib.decompressobj().decompress(found[0], _MAX_LIST_BYTES))))
            except (ValueError, zlib.error, RecursionError) as error:
                raise self._damaged(str(error)) from error
        return overlay(manifest, head.changes)

    def publish(self, head: Head, changes: dict[str, Row | None], manifest: Manifest) -> Head:
        """Raises OvertakenError if the bucket's head is no longer `head`."""
        new = replace(head, revision=head.revision + 1, changes=head.changes | changes)
        if len(new.changes) > _MAX_CHANGES_IN_HEAD:
            packed = zlib.compress(json.dumps(manifest, separators=(",", ":")).encode(), 1)
            new = replace(new, full_list=hashlib.sha256(packed).hexdigest(), changes={})
            self._bucket.put(self._path(head, new.full_list), packed)
        stored = {"version": VERSION, **{name: value for name, value in vars(new).items() if name != "tag"}}
        return replace(new, tag=self._bucket.replace(self._head_path, json.dumps(stored).encode(), head.tag))

    def upload(self, head: Head, digests: Collection[str], contents: Contents, tick: Callable[[], None]) -> None:
        _for_each(digests, lambda digest: self._bucket.put(self._path(head, digest), contents.file(digest)), tick)

    def download(self, head: Head, sizes: dict[str, int], contents: Contents, tick: Callable[[], None]) -> None:
        def bounded(digest: str) -> Iterator[bytes]:
            room = sizes[digest]
            for chunk in self._bucket.chunks(self._path(head, digest)):
                tick()
                if (room := room - len(chunk)) < 0:
                    return
                yield chunk

        def fetch(digest: str) -> None:
            if contents.put(bounded(digest)) != digest:
                raise self._damaged("a file is not what was uploaded")

        _for_each(sizes, fetch, tick)
        contents.flush(sizes)

    def delete(self, workspace_id: str) -> None:
        """The head goes first, so that no machine sees one whose files are missing."""
        if (head := self.head()) and head.id == workspace_id:
            self._bucket.delete(self._head_path)
        self._bucket.delete_folder(f"{self._folder}/{workspace_id}")

    def _path(self, head: Head, digest: str) -> str:
        return f"{self._folder}/{head.id}/{digest}"

    def _damaged(self, why: str) -> HelseError:
        return HelseError(f"The copy at {self._bucket.storage.url}/{self._folder} is damaged: {why[:100]}.")


def _for_each(digests: Collection[str], move: Callable[[str], None], tick: Callable[[], None]) -> None:
    pool = ThreadPoolExecutor(_TRANSFERS_AT_ONCE)
    try:
        for _ in pool.map(move, digests):
            tick()
    finally:
        pool.shutdown(cancel_futures=True)

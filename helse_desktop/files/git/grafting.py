"""Moving commits that were made on a baseline to the real commit that it stood in for."""

from __future__ import annotations

import functools
from collections.abc import Callable

from helse_desktop.files.git.view import View

_TREE = b"040000 tree "
_SIGNATURES = (b"gpgsig", b"mergetag")  # They vouch for the old bytes.


class Graft:
    """A baseline lacks the left-out files, and all that is outside `prefix`. Each commit gets those back."""

    def __init__(self, view: View, real_head: str, baseline: str, prefix: bytes) -> None:
        self._view, self._real_head, self._baseline, self._prefix = view, real_head, baseline, prefix
        self._list: Callable[[bytes], dict[bytes, bytes]] = functools.cache(self._listing)

    def move(self, tip: str) -> str:
        """The new id of `tip`."""
        view, moved = self._view, {self._baseline.encode(): self._real_head.encode()}
        real, base = (
            _TREE + view.run("rev-parse", f"{commit}^{{tree}}").strip() if commit else b""
            for commit in (self._real_head, self._baseline)
        )
        base = self._in_place(base)
        for commit in view.words("rev-list", "--reverse", "--topo-order", tip):
            if commit == self._baseline:
                continue
            head, _, message = view.run("cat-file", "commit", commit).partition(b"\n\n")
            first, *fields = head.replace(b"\n ", b"\0").split(b"\n")
            tree = self._join(real, base, self._in_place(_TREE + first.removeprefix(b"tree "))) or self._make({})
            parents = [moved[field[7:]] for field in fields if field.startswith(b"parent ")]
            headers = [
                b"tree " + tree.removeprefix(_TREE),
                *(b"parent " + parent for parent in parents or [self._real_head.encode()] if parent),
                *(field.replace(b"\0", b"\n ") for field in fields if not field.startswith((b"parent ", *_SIGNATURES))),
            ]
            text = b"\n".join([*headers, b"", message])
            moved[commit.encode()] = view.run("hash-object", "-w", "-t", "commit", "--stdin", stdin=text).strip()
        return moved[tip.encode()].decode()

    def _in_place(self, tree: bytes) -> bytes:
        for name in reversed(self._prefix.split(b"/")[:-1]) if tree else ():
            tree = self._make({name: tree})
        return tree

    def _join(self, real: bytes, base: bytes, made: bytes) -> bytes:
        """Each is an entry of a tree without its name, or empty. Only folders that the baseline altered are entered."""
        if made == base:
            return real
        if real == base or not all(entry.startswith(_TREE) for entry in (real, base, made) if entry):
            return made
        sides = [self._list(entry) for entry in (real, base, made)]
        joined = {name: self._join(*(side.get(name, b"") for side in sides)) for name in {*sides[0], *sides[2]}}
        return self._make(joined) if any(joined.values()) else b""

    def _listing(self, tree: bytes) -> dict[bytes, bytes]:
        rows = self._view.run("ls-tree", "-z", tree.removeprefix(_TREE).decode()).split(b"\0")[:-1] if tree else []
        return {name: entry for entry, _, name in (row.partition(b"\t") for row in rows)}

    def _make(self, entries: dict[bytes, bytes]) -> bytes:
        rows = b"".join(entry + b"\t" + name + b"\0" for name, entry in entries.items() if entry)
        return _TREE + self._view.run("mktree", "-z", "--missing", stdin=rows).strip()

"""Folders on this machine that live as long as one box, named for their owner so that orphans can be swept."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path

from helse_desktop.base.errors import HelseError
from helse_desktop.base.owner import Owner

_GET_FLAGS, _SET_FLAGS, _TOP_OF_HIERARCHIES = 0x80086601, 0x40086602, 0x20000  # as for `chattr +T`


class ScratchFolders:
    def __init__(self, parent: Path, prefix: str, owner: Owner) -> None:
        self._parent = parent
        self._prefix = prefix
        self._owner = owner

    def make(self, *children: str) -> Path:
        try:
            self._parent.mkdir(mode=0o700, exist_ok=True)
            _spread_out(self._parent)
            folder = self._parent.resolve() / f"{self._prefix}{self._owner.id}-{os.urandom(4).hex()}"
            folder.mkdir(mode=0o700)
            for child in children:
                (folder / child).mkdir(mode=0o700)
        except OSError as error:
            raise HelseError(
                f"Helse cannot make a scratch folder in {self._parent}: {error.strerror}.",
                "If the disk is full, `helse prune` frees some space.",
            ) from error
        return folder

    def lend(self, clean_up: contextlib.ExitStack, *children: str) -> Path:
        clean_up.callback(_remove, folder := self.make(*children))
        return folder

    def sweep(self) -> None:
        for folder in self._parent.glob(f"{self._prefix}*"):
            with contextlib.suppress(OSError):
                owner_id = folder.name.removeprefix(self._prefix).partition("-")[0]
                is_ours = sys.platform == "win32" or folder.lstat().st_uid == os.getuid()
                if is_ours and not self._owner.is_alive(owner_id):
                    _remove(folder)


def _remove(folder: Path) -> None:
    from helse_desktop.files.tree import remove_tree  # A head start makes its folder before this can be loaded.

    remove_tree(folder)


def _spread_out(parent: Path) -> None:
    """Have ext4 put each folder in it in another part of the disk.

    With no journal, it steps over every inode that was freed lately. So each file that a run made in /tmp would be
    slowed by all those of the runs before it.
    """
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError), contextlib.ExitStack() as opened:
            opened.callback(os.close, descriptor := os.open(parent, os.O_RDONLY))
            flags = int.from_bytes(fcntl.ioctl(descriptor, _GET_FLAGS, bytes(8))[:4], sys.byteorder)
            if not flags & _TOP_OF_HIERARCHIES:
                fcntl.ioctl(descriptor, _SET_FLAGS, (flags | _TOP_OF_HIERARCHIES).to_bytes(4, sys.byteorder))


def account_files(uid: int, gid: int, home: str) -> dict[str, str]:
    """A box's /etc/passwd and /etc/group. Tools such as git and Node want their user to have a name."""
    return {
        "passwd": (
            "root:x:0:0:root:/root:/bin/sh\n"
            f"sandbox:x:{uid}:{gid}:sandbox:{home}:/bin/bash\n"
            "nobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"
        ),
        "group": f"root:x:0:\nsandbox:x:{gid}:\nnogroup:x:65534:\n",
    }

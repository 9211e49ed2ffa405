"""Folders on this machine that live as long as one box, named for their owner so that orphans can be swept."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from pathlib import Path

from helse_desktop.base.errors import HelseError
from helse_desktop.base.owner import Owner
from helse_desktop.files.tree import remove_tree


class ScratchFolders:
    def __init__(self, parent: Path, prefix: str, owner: Owner) -> None:
        self._parent = parent
        self._prefix = prefix
        self._owner = owner

    def make(self, *children: str) -> Path:
        try:
            self._parent.mkdir(mode=0o700, exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix=f"{self._prefix}{self._owner.id}-", dir=self._parent)).resolve()
            for child in children:
                (folder / child).mkdir(mode=0o700)
        except OSError as error:
            raise HelseError(
                f"Helse cannot make a scratch folder in {self._parent}: {error.strerror}.",
                "If the disk is full, `helse prune` frees some space.",
            ) from error
        return folder

    def sweep(self) -> None:
        for folder in self._parent.glob(f"{self._prefix}*"):
            with contextlib.suppress(OSError):
                owner_id = folder.name.removeprefix(self._prefix).partition("-")[0]
                is_ours = sys.platform == "win32" or folder.lstat().st_uid == os.getuid()
                if is_ours and not self._owner.is_alive(owner_id):
                    remove_tree(folder)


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

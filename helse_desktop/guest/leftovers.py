"""What commands leave in a box that is kept: their scratch folders, and the ports that they listen on."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile

from .tree import HAS_PROC, Tree, open_files, read

_LISTENING = b"0A"
_MAX_NOTE_BYTES = 4096


class Scratch:
    """Each command's own $TMPDIR. It goes when the last process that was given it has."""

    def __init__(self) -> None:
        self._folders: list[str] = []

    def make(self, parent: str) -> str:
        os.makedirs(parent, exist_ok=True)
        self._folders.append(tempfile.mkdtemp(prefix="", dir=parent))
        return self._folders[-1]

    def clear(self, tree: Tree, is_running: bool) -> None:
        if tree.has_children and not HAS_PROC:
            return
        in_use = {entry for pid in tree.members() for entry in read(f"/proc/{pid}/environ").split(b"\0")}
        for folder in self._folders[: -1 if is_running else None]:
            if os.fsencode(f"TMPDIR={folder}") not in in_use:
                self._folders.remove(folder)
                remove(folder)


def remove(folder: str) -> None:
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)


def listening_ports(pids: list[int]) -> list[int]:
    """Only those of these processes: on Host, the tables hold the whole machine's."""
    sockets = {os.fsencode(target) for _, target in open_files(pids) if target.startswith("socket:")}
    if not sockets:
        return []
    rows = [line.split() for table in ("tcp", "tcp6") for line in read(f"/proc/self/net/{table}").splitlines()[1:]]
    ours = (row for row in rows if row[3] == _LISTENING and b"socket:[%b]" % row[9] in sockets)
    return sorted({int(row[1].rpartition(b":")[2], 16) for row in ours})


def read_note(path: str) -> str:
    """The code may have put a pipe there, which must not hold up the supervisor."""
    try:
        with open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            return os.read(file.fileno(), _MAX_NOTE_BYTES).decode(errors="replace")
    except OSError:
        return ""

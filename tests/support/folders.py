"""Filling a folder, and looking at what it holds."""

import os
import stat
from pathlib import Path

NUMBERED = "".join(f"line {number}\n" for number in range(1, 41))
THREE_HUNKS = NUMBERED.replace("line 2\n", "two\n").replace("line 20\n", "twenty\n").replace("line 39\n", "")


def write(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content.encode() if isinstance(content, str) else content)


def snapshot(root):
    """Every path with its kind, mode and bytes."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            mode = path.lstat().st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
            found[path.relative_to(root).as_posix()] = (stat.filemode(mode), content)
    return found


def held_in(root):
    """Each file's text, each link's target after an arrow, and None for an empty folder."""
    held = {}
    for path in Path(root).rglob("*"):
        name = path.relative_to(root).as_posix()
        if path.is_symlink():
            held[name] = f"-> {os.readlink(path)}"
        elif path.is_file():
            held[name] = path.read_text(errors="replace")
        elif path.is_dir() and not os.listdir(path):
            held[name] = None
    return held


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def files_holding(folder, text):
    return [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]

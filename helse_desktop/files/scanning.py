"""Listing a tree by stat alone. This is the inner loop of every run, so it deals in plain tuples."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from helse_desktop.files.tree import BY_DESCRIPTOR, FOLDER_FLAGS, is_real_folder, mode_of

MAX_DEPTH = 100
MAX_PATH_BYTES = 2048

# Mode, size, mtime, ctime and inode. A program can put a file's mtime back, but not its ctime.
Signature = tuple[int, int, int, int, int]
# A folder's mtime, ctime and inode, which move when a name in it is added, removed or replaced.
Stamp = tuple[int, int, int]
_WINDOWS = sys.platform == "win32"
_CHECK_EVERY = 2048


def signature_of(status: os.stat_result) -> Signature:
    if is_real_folder(status):
        return status.st_mode, 0, 0, 0, 0
    if _WINDOWS:  # A listing there gives no inode, and ctime is the time of creation.
        return mode_of(status), status.st_size, status.st_mtime_ns, 0, 0
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_mtime_ns, status.st_ctime_ns, status.st_ino


@dataclass
class Scan:
    found: dict[str, Signature] = field(default_factory=dict)  # files, links and the folders that were entered
    passed_over: list[str] = field(default_factory=list)  # what `enter` or `admit` turned down
    special: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    too_deep: list[str] = field(default_factory=list)
    stamps: dict[str, Stamp] = field(default_factory=dict)  # of the folders that were entered; the root is ""


def scan(
    root: Path,
    *,
    enter: Callable[[str, str], bool],
    admit: Callable[[str, str], bool] | None = None,
    check: Callable[[Scan], None],
    unlock: bool = False,
) -> Scan:
    """`enter` is asked about each folder and `admit` about all else, with its path and name.

    `check` is called now and then, and raises to end the scan. With `unlock`, a folder that its owner may not list
    is opened up first.
    """
    result = Scan()
    found, waiting, until_check = result.found, [""], _CHECK_EVERY
    while waiting:
        folder = waiting.pop()
        prefix = folder + "/" if folder else ""
        location, descriptor = os.path.join(root, folder) if folder else str(root), None
        try:
            if unlock and not os.access(location, os.R_OK | os.X_OK):
                os.chmod(location, 0o700 | os.lstat(location).st_mode)
            # With a descriptor, each stat looks up one name in place of a whole path.
            descriptor = os.open(location, FOLDER_FLAGS) if BY_DESCRIPTOR else None
            result.stamps[folder] = stamp_of(os.lstat(location) if descriptor is None else os.fstat(descriptor))
            with os.scandir(location if descriptor is None else descriptor) as listing:
                for entry in listing:
                    if not (until_check := until_check - 1):
                        until_check = _CHECK_EVERY
                        check(result)
                    name = entry.name
                    path = prefix + name
                    try:
                        status = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        continue
                    mode = status.st_mode
                    if (kind := mode & 0o170000) in (0o100000, 0o120000):  # a file or a link
                        if admit is not None and not admit(path, name):
                            result.passed_over.append(path)
                        elif _WINDOWS:
                            found[path] = signature_of(status)
                        else:
                            found[path] = mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
                    elif kind != stat.S_IFDIR or not is_real_folder(status):
                        result.special.append(path)
                    elif path.count("/") >= MAX_DEPTH or len(os.fsencode(path)) > MAX_PATH_BYTES:
                        result.too_deep.append(path)
                    elif enter(path, name):
                        found[path] = mode, 0, 0, 0, 0
                        waiting.append(path)
                    else:
                        result.passed_over.append(path)
        except OSError:
            if not folder:
                raise
            del found[folder]
            result.unreadable.append(folder)
        finally:
            if descriptor is not None:
                os.close(descriptor)
    check(result)
    return result

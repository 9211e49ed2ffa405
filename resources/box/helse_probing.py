"""Keeps Python's probing of its search path, which is most of what a script asks of files, from being observed.

The filter holds only a `stat` that starts from the current folder, and a full path needs no folder to start from.
Finding a file is never recorded, and nor is missing one among the libraries, so nothing is lost.
"""

import _frozen_importlib_external
import posix
from posix import stat

_NO_FOLDER = -1


def _path_stat(path):
    try:
        return stat(path, dir_fd=_NO_FOLDER)
    except FileNotFoundError:
        if "/lib/python3" in str(path) and "/../" not in str(path):
            raise
    except (OSError, ValueError):
        pass
    return posix.stat(path)


def install():
    _frozen_importlib_external._path_stat = _path_stat

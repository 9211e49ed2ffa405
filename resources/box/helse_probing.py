"""Keeps Python's search for its libraries and its reading of their bytecode from being observed.

That is most of what a script asks of files. A full path needs no folder to start from, and the filter passes a call
that names `_NO_FOLDER` as one. Finding a file is never recorded, and nor is anything among the libraries.
"""

import _frozen_importlib_external
import posix
import sys
from _io import FileIO
from posix import stat

_NO_FOLDER = -4853  # as in helse_desktop/guest/calls.py
_LIBRARIES = (f"{sys.base_prefix}/lib/python3", f"{sys.prefix}/lib/python3")
_read_observed = _frozen_importlib_external.FileLoader.get_data


def _path_stat(path):
    try:
        return stat(path, dir_fd=_NO_FOLDER)
    except FileNotFoundError:
        if "/lib/python3" in str(path) and "/../" not in str(path):
            raise
    except (OSError, ValueError):
        pass
    return posix.stat(path)


def _open(path, flags):
    return posix.open(path, flags, dir_fd=_NO_FOLDER)


def get_data(self, path):
    try:
        if type(path) is str and path.startswith(_LIBRARIES) and path.endswith(".pyc") and "/../" not in path:
            with FileIO(path, opener=_open) as file:
                return file.read()
        return _read_observed(self, path)
    except OSError as error:
        error.__traceback__ = error.__traceback__.tb_next  # From Python 3.11, that hides this frame.
        raise


def install():
    _frozen_importlib_external.FileLoader.get_data = get_data
    _frozen_importlib_external._path_stat = _path_stat

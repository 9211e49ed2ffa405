"""Gives Python and pytest the bytecode that the project has outside the box, for a source file that is the same."""

import marshal
import os
import sys
from _frozen_importlib_external import MAGIC_NUMBER, SourceFileLoader

_BUNDLE = os.environ.get("HELSE_BYTECODE", "")
_index = None


def _kept(path):
    """The contents of the .pyc file `path`, or None."""
    global _index
    try:
        from _blake2 import blake2b

        with open(_BUNDLE, "rb") as bundle:
            start = 8 + int(bundle.read(8))
            _index = _index or marshal.loads(bundle.read(start - 8))
            source, digest, offset, size = _index[path]
            bundle.seek(start + offset)
            data = bundle.read(size)
        with open(source, "rb") as file:
            # The digest covers both, since a session's next command writes the bundle anew under a running server.
            is_same = blake2b(file.read() + data).digest() == digest
    except (ImportError, OSError, ValueError, EOFError, KeyError):
        return None
    return data if is_same and data[:4] == MAGIC_NUMBER else None


def _serve_pytest():
    """It rewrites the assertions of test modules, and keeps those apart. It has imported this by its first one."""
    rewrite = sys.modules.get("_pytest.assertion.rewrite")
    read = getattr(rewrite, "_read_pyc", None)
    if read is None or read.__module__ == __name__:
        return

    def read_pyc(source, pyc, *args, **kwargs):
        code = read(source, pyc, *args, **kwargs)
        if code is None and (data := _kept(str(pyc))):
            from importlib.util import source_hash

            if data[4] and data[8:16] != source_hash(source.read_bytes()):
                return None
            code = marshal.loads(data[16:])
            # In a project that was moved, its tracebacks would name the old place.
            return code if code.co_filename == str(source) else None
        return code

    rewrite._read_pyc = read_pyc


def install():
    real = SourceFileLoader.get_data

    def get_data(self, path):
        _serve_pytest()
        try:
            return real(self, path)
        except FileNotFoundError:
            if data := str(path).endswith(".pyc") and _kept(path):
                return data
            raise

    SourceFileLoader.get_data = get_data

"""Imports Helse's modules and the standard library's straight from where they are.

Python's own search lists every folder and takes some forty calls for each module, and a run loads 450 of them. The
bytecode is the usual file, checked against its source as usual. Whatever is not that plain is left to Python.
"""

from __future__ import annotations

import _imp
import io
import marshal
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

TYPE_CHECKING = False  # so that `typing` is among the modules that this loads
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType

_PACKAGES = sys.stdlib_module_names | {__name__.partition(".")[0]}
_STANDARD_LIBRARY = os.path.dirname(getattr(os, "__file__", ""))
_MAGIC_NUMBER: bytes = vars(sys.modules["_frozen_importlib_external"])["MAGIC_NUMBER"]


def import_directly() -> None:
    """From now on, in this process. A frozen app has an importer of its own."""
    has_usual_bytecode = sys.implementation.cache_tag and not (sys.pycache_prefix or sys.flags.optimize)
    if has_usual_bytecode and os.path.isabs(_STANDARD_LIBRARY) and not hasattr(sys, "frozen"):
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in _PACKAGES or (path is not None and len(path) != 1):
            return None
        parent, tail = path[0] if path else _STANDARD_LIBRARY, name.rpartition(".")[2]
        for folder, stem in ((parent, tail), (f"{parent}{os.sep}{tail}", "__init__")):
            try:
                status = os.stat(source := f"{folder}{os.sep}{stem}.py")
            except OSError:
                continue
            spec = ModuleSpec(name, loader := _Loader(name, source), origin=source)
            spec.has_location, spec.submodule_search_locations = True, None if folder is parent else [folder]
            spec.cached = f"{folder}{os.sep}__pycache__{os.sep}{stem}.{sys.implementation.cache_tag}.pyc"
            stamp = (int(status.st_mtime) & 0xFFFFFFFF) << 32 | (status.st_size & 0xFFFFFFFF) << 64
            loader.expected = spec.cached, _MAGIC_NUMBER + stamp.to_bytes(12, "little")
            return spec
        return None


class _Loader(SourceFileLoader):
    expected: tuple[str, bytes]  # the bytecode's file, and the header that it has while it is up to date

    def get_code(self, fullname: str) -> CodeType | None:
        cached, header = self.expected
        try:
            with io.FileIO(cached) as file:
                data = file.readall()
        except OSError:
            data = b""
        if not data.startswith(header):
            return super().get_code(fullname)
        code: CodeType = marshal.loads(memoryview(data)[len(header) :])
        vars(_imp)["_fix_co_filename"](code, self.path)  # as Python does, for an installation that was moved
        return code

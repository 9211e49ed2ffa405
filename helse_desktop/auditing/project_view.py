"""The project's files as a run will find them: with an earlier step's changes on top."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from helse_desktop.auditing.modules import MAX_MODULE_BYTES, module_of, read_module
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import Decoded

_MAX_LINKS = 40

# What stands at a path: a way to read up to so many bytes of a file, a link's target, or nothing.
Changed = Callable[[int], bytes] | str | None


@dataclass(frozen=True)
class ProjectView:
    """Paths are relative to `root`, which is None for an empty folder."""

    root: Path | None
    changed: Mapping[str, Changed] = field(default_factory=dict)

    def is_file(self, path: str) -> bool:
        if (path := self._resolve(path)) in self.changed:
            return callable(self.changed[path])
        return self.root is not None and os.path.isfile(self.root / path)

    def is_folder(self, path: str) -> bool:
        path = self._resolve(path)
        if any(what and name.startswith(f"{path}/") for name, what in self.changed.items()):
            return True
        return self.root is not None and path not in self.changed and os.path.isdir(self.root / path)

    def holds(self, folder: str, pattern: str) -> bool:
        folder = self._resolve(folder)
        depth = len(PurePosixPath(folder, pattern).parts)
        for name in map(PurePosixPath, self.changed):
            if len(name.parts) == depth and name.is_relative_to(folder) and name.match(pattern):
                return True
        return self.root is not None and next((self.root / folder).glob(pattern), None) is not None

    def read_module(self, path: str) -> tuple[Decoded, str]:
        """Its text, and a digest of it. Raises InputError."""
        path = self._resolve(path)
        if callable(read := self.changed.get(path)):
            return module_of(read(MAX_MODULE_BYTES + 1), path)
        if self.root is None or path in self.changed:
            raise InputError("It is not there.")
        if not Path(os.path.realpath(self.root / path)).is_relative_to(self.root):
            raise InputError("It links to somewhere else.")
        return read_module(self.root / path)

    def _resolve(self, path: str) -> str:
        """Follows the links of both the step and the project, since one of either can lead to a file of the other."""
        if not self.changed:
            return path
        done, waiting, links = "", path.split("/"), 0
        while waiting:
            here = posixpath.normpath(posixpath.join(done, waiting.pop(0)))
            if (target := self._target(here)) and (links := links + 1) <= _MAX_LINKS:
                done = "/" if target.startswith("/") else done
                waiting[:0] = filter(None, target.split("/"))
            else:
                done = here
        if self.root and posixpath.isabs(done) and Path(done).is_relative_to(self.root):
            return Path(done).relative_to(self.root).as_posix()
        return done

    def _target(self, path: str) -> str:
        if path in self.changed:
            return target if isinstance(target := self.changed[path], str) else ""
        return os.readlink(self.root / path) if self.root and os.path.islink(self.root / path) else ""

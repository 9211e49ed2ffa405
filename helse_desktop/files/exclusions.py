"""Which of a project's paths a run never sees."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from helse_desktop.base.env_files import is_env_template
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable, read_text_file
from helse_desktop.base.version import __version__
from helse_desktop.files.change_set import parents_of

IGNORE_FILE = ".helseignore"
BYTECODE_FOLDER = "__pycache__"
HOOKS_POINTER = "helse-hooks.pth"  # Helse puts it into the copy of a Python environment, so it is no install.
_MAX_IGNORE_BYTES = 64 * 1024
_MAX_WILDCARDS = 6  # Matching time grows as a power of their number.

_PRIVATE_NAMES = frozenset(
    """
    .git .ssh .gnupg .aws .azure .kube .netrc _netrc .npmrc .pypirc .pgpass .git-credentials .htpasswd
    id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk
    """.split()  # noqa: SIM905
)
_PRIVATE_ENDINGS = (".env", ".pem", ".key", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx")


def is_private_name(name: str) -> bool:
    name = name.lower()
    is_private = name in _PRIVATE_NAMES or name.endswith(_PRIVATE_ENDINGS) or name[:4] == ".env"
    return is_private and not is_env_template(name)


def has_too_many_wildcards(pattern: str) -> bool:
    return len(re.findall(r"\*+", pattern)) > _MAX_WILDCARDS


def is_dependency_folder(root: Path, path: str, name: str) -> bool:
    """Whether this is node_modules, a virtual environment or a conda environment, whatever it is called."""
    inside = f"{root}/{path}/"
    return (
        name == "node_modules" or os.access(inside + "pyvenv.cfg", os.F_OK) or os.access(inside + "conda-meta", os.F_OK)
    )


class Exclusions:
    """`.helseignore` can only add to what is left out: a project's own files are not trusted to reveal its keys."""

    def __init__(self, project: Path | None, own_folders: Iterable[Path] = ()) -> None:
        self._paths: set[str] = set()
        self._ignored: Callable[[str], bool] | None = None
        self._patterns: list[str] = []
        if project is not None:
            resolved = (folder.resolve() for folder in own_folders)
            self._paths = {path.relative_to(project).as_posix() for path in resolved if path.is_relative_to(project)}
            self._patterns = _read_ignore_file(project / IGNORE_FILE)
            self._ignored = _matcher(self._patterns)

    def add(self, path: str) -> None:
        self._paths.add(path)

    @property
    def fingerprint(self) -> str:
        """The same for as long as the same paths are left out."""
        return repr((__version__, sorted(_PRIVATE_NAMES), _PRIVATE_ENDINGS, sorted(self._paths), self._patterns))

    def admits_file(self, path: str, name: str) -> bool:
        return not (is_private_name(name) or (self._ignored is not None and self._ignored(path)))

    def names_folder(self, path: str) -> bool:
        """Whether `.helseignore` names this folder, or it is one of Helse's own."""
        return path in self._paths or (self._ignored is not None and self._ignored(path + "/"))

    def covers(self, path: str, *, is_folder: bool = False) -> bool:
        """Whether `path` is left out, itself or by a folder above it."""
        folders = [*parents_of(path), *([path] if is_folder else [])]
        if any(self.names_folder(folder) or is_private_name(folder.rpartition("/")[2]) for folder in folders):
            return True
        return not is_folder and (path in self._paths or not self.admits_file(path, path.rpartition("/")[2]))


def _read_ignore_file(path: Path) -> list[str]:
    if not path.is_file():
        return []
    return [line.strip() for line in read_text_file(path, _MAX_IGNORE_BYTES).text.split("\n")]


def _matcher(lines: list[str]) -> Callable[[str], bool] | None:
    if not lines:
        return None
    import pathspec

    for number, line in enumerate(lines, 1):
        try:
            if not line.startswith("#") and has_too_many_wildcards(line):
                raise ValueError(f"it has more than {_MAX_WILDCARDS} wildcards")
            pathspec.GitIgnoreSpec.from_lines([line], backend="simple")
        except (ValueError, re.error) as error:
            raise InputError(
                f"Line {number} of {IGNORE_FILE} is not a usable pattern ({printable(str(error))}).",
                "Write it as you would in .gitignore.",
            ) from error
    # Letter case is ignored, because a pattern that misses by case would reveal what it was meant to hide.
    spec = pathspec.GitIgnoreSpec.from_lines([line.lower() for line in lines], backend="simple")
    return partial(_matches, spec.match_file)  # Unlike a lambda, this can be sent to a process that helps to copy.


def _matches(match_file: Callable[[str], bool], candidate: str) -> bool:
    return match_file(candidate.lower().replace("\n", " "))

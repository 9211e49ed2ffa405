"""Which Python environment is the project's: one in its folder, the activated one, or the one that Poetry keeps."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from helse_desktop.base.toml import read_toml, toml_text
from helse_desktop.boxes.python.installation import environment_setting

_USUAL_NAMES = (".venv", "venv", "env")
_LIBRARIES = ("lib/p*3*/site-packages", "Lib/site-packages")


@dataclass(frozen=True)
class Environment:
    prefix: Path
    in_project: str | None = None  # its path from the top of the project, if it lies there

    @property
    def python(self) -> Path:
        return self.prefix / "bin" / "python"

    @property
    def name(self) -> str:
        return self.in_project or self.prefix.name

    @property
    def is_conda(self) -> bool:
        return os.path.isdir(self.prefix / "conda-meta")

    @property
    def variable(self) -> str:
        """The one that names it while it is active."""
        return "CONDA_PREFIX" if self.is_conda else "VIRTUAL_ENV"

    def activated_in(self, environ: Mapping[str, str]) -> dict[str, str]:
        """The person's variables, changed so that `find_environment` finds this one."""
        return {**environ, "VIRTUAL_ENV": "", "CONDA_PREFIX": "", self.variable: str(self.prefix)}

    @property
    def library(self) -> Path | None:
        """Its site-packages. One that is reached through a link could be any folder, and does not count."""
        found = (folder for pattern in _LIBRARIES for folder in sorted(self.prefix.glob(pattern)))
        return next((folder for folder in found if is_plain_folder(folder, self.prefix)), None)

    @property
    def version(self) -> str:
        """Such as "3.12", or "" when it does not say."""
        library = self.library
        said = [library.parent.name if library else ""]
        said += [environment_setting(self.prefix, name) for name in ("version", "version_info")]
        return next((found[0] for text in said if (found := re.search(r"3\.\d{1,2}t?", text, re.ASCII))), "")


def find_environment(
    project: Path | None, dependencies: Sequence[str], environ: Mapping[str, str]
) -> Environment | None:
    """`dependencies` are the project's dependency folders that a run may see."""
    if project is None:
        return None
    activated = list(_activated(environ))
    inside = [prefix.relative_to(project).as_posix() for prefix in activated if prefix.is_relative_to(project)]
    at_top = sorted((name for name in dependencies if "/" not in name), key=_by_custom)
    found = [Environment(project / name, name) for name in (*inside, *at_top) if name in dependencies]
    if own := [each for each in found if each.python.is_file()] or [each for each in found if each.library]:
        return own[0]
    for prefix in (*activated, *_poetrys(project, environ)):
        each = Environment(prefix)
        is_apart = not prefix.is_relative_to(project) and not project.is_relative_to(prefix)
        if is_apart and each.library and not _serves_everything(each, project):
            return each
    return None


def nearest_below_top(project: Path, start: str) -> Environment | None:
    """The one in the folder that a run starts in, or in the closest folder above it, short of the project's top."""
    folders = [PurePosixPath(start), *PurePosixPath(start).parents][:-1]
    found = (Environment(project / folder / name, f"{folder}/{name}") for folder in folders for name in _USUAL_NAMES)
    return next((each for each in found if is_plain_folder(each.prefix, project) and each.library), None)


def activated_folders(project: Path, environ: Mapping[str, str]) -> list[str]:
    """The activated environments that lie in the project, by their paths from its top."""
    inside = (prefix for prefix in _activated(environ) if project in prefix.parents)
    return [prefix.relative_to(project).as_posix() for prefix in inside]


def is_plain_folder(folder: Path, top: Path) -> bool:
    """Whether it is a folder, with no link on the way to it from `top`."""
    return os.path.isdir(folder) and Path(os.path.realpath(folder)) == top.resolve() / folder.relative_to(top)


def _by_custom(name: str) -> tuple[int, str]:
    return (*_USUAL_NAMES, name).index(name), name


def _activated(environ: Mapping[str, str]) -> Iterator[Path]:
    for variable, sign in (("VIRTUAL_ENV", "pyvenv.cfg"), ("CONDA_PREFIX", "conda-meta")):
        if os.path.isabs(prefix := environ.get(variable, "")) and os.path.exists(os.path.join(prefix, sign)):
            yield Path(os.path.realpath(prefix))


def _serves_everything(environment: Environment, project: Path) -> bool:
    """Conda's base and Helse's own environment are active in every folder, unless the project is installed there."""
    from helse_desktop.boxes.python.contents import read_contents

    is_general = (environment.prefix / "condabin").is_dir() or environment.prefix == Path(sys.prefix).resolve()
    return is_general and not read_contents(environment, project).own


def _poetrys(project: Path, environ: Mapping[str, str]) -> list[Path]:
    """Poetry names an environment for the project, a hash of its path, and the Python. The chosen one comes first."""
    if not os.path.isfile(project / "poetry.lock"):
        return []
    home = Path(environ.get("HOME") or Path.home())
    if sys.platform == "darwin":
        cache, settings = home / "Library/Caches/pypoetry", home / "Library/Application Support/pypoetry"
    elif sys.platform == "win32":
        cache, settings = home / "AppData/Local/pypoetry/Cache", home / "AppData/Roaming/pypoetry"
    else:
        cache = Path(environ.get("XDG_CACHE_HOME") or home / ".cache", "pypoetry")
        settings = Path(environ.get("XDG_CONFIG_HOME") or home / ".config", "pypoetry")
    config = read_toml(Path(environ.get("POETRY_CONFIG_DIR") or settings, "config.toml"))
    cache_text = environ.get("POETRY_CACHE_DIR") or toml_text(config, "cache-dir") or str(cache)
    place = environ.get("POETRY_VIRTUALENVS_PATH") or toml_text(config, "virtualenvs", "path")
    folder = Path(os.path.expanduser((place or "{cache-dir}/virtualenvs").replace("{cache-dir}", cache_text)))
    digest = hashlib.sha256(os.fsencode(os.path.normcase(project))).digest()
    chosen = read_toml(folder / "envs.toml")

    def rank(prefix: Path) -> tuple[bool, float]:
        name, _, version = prefix.name.rpartition("-py")
        return toml_text(chosen, name, "minor") != version, -prefix.lstat().st_mtime

    found = folder.glob(f"*-{base64.urlsafe_b64encode(digest).decode()[:8]}-py3*")
    return [prefix.resolve() for prefix in sorted(found, key=rank)]

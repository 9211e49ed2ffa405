"""The dependencies that a toolchain has already downloaded, so that a project builds with no network.

They can hold private packages, so a box gets those of a toolchain only if its project has that toolchain's build file.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections.abc import Mapping
from pathlib import Path

from helse_desktop.boxes.user_tools.cargo_config import without_credentials
from helse_desktop.boxes.user_tools.found import UserTools
from helse_desktop.boxes.user_tools.installations import read_start, within

_GRADLE_FILES = {"build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"}
_DEPTH = 3
_MAX_FOLDERS = 60
# Maven does not use what it fetched from a mirror that its settings no longer name, unless it finds no record of that.
_ANY_REPOSITORY = "-Daether.enhancedLocalRepository.trackingFilename=_sandbox.repositories"


def add_downloads(tools: UserTools, project: Path, environ: Mapping[str, str], home: Path) -> None:
    names = names_near_the_top(project)

    def place(variable: str, usual: Path) -> Path:
        return Path(os.path.realpath(environ[variable] if os.path.isabs(environ.get(variable, "")) else usual))

    if "Cargo.toml" in names:
        _add_cargo(tools, place("CARGO_HOME", home / ".cargo"))
    if names & {"go.mod", "go.work"}:
        settings = read_start(place("GOENV", place("XDG_CONFIG_HOME", home / ".config") / "go/env"))
        _add_go(tools, {**dict(re.findall(r"(?m)^(\w+)=(.*?)\r?$", os.fsdecode(settings))), **environ}, home)
    if "pom.xml" in names:
        _add_maven(tools, home)
    if names & _GRADLE_FILES:
        gradle = place("GRADLE_USER_HOME", home / ".gradle")
        _add(tools, gradle, ".gradle", ("caches/modules-2", "wrapper/dists", "jdks"))
        tools.emptied += [f".gradle/{path.relative_to(gradle)}" for path in gradle.glob("wrapper/dists/*/*/*/init.d")]
    if names & {"pnpm-lock.yaml", "yarn.lock"}:
        corepack = place("COREPACK_HOME", place("XDG_CACHE_HOME", home / ".cache") / "node/corepack")
        _add(tools, corepack, ".cache/node/corepack", ("v1",))
        if chosen := read_start(corepack / "lastKnownGood.json"):
            tools.home_files[".cache/node/corepack/lastKnownGood.json"] = chosen


def names_near_the_top(project: Path) -> set[str]:
    names: set[str] = set()
    folders = [(str(project), 1)]
    for folder, depth in itertools.islice(folders, _MAX_FOLDERS):
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in itertools.islice(entries, 1000):
                names.add(entry.name)
                is_own = not entry.name.startswith(".") and entry.name not in ("node_modules", "venv")
                if depth < _DEPTH and is_own and entry.is_dir(follow_symlinks=False):
                    folders.append((entry.path, depth + 1))
    return names


def _add(tools: UserTools, source: Path, place: str, names: tuple[str, ...]) -> None:
    tools.downloads |= {f"{place}/{part.relative_to(source)}": part for part in within(source, names) if part.is_dir()}


def _add_cargo(tools: UserTools, cargo: Path) -> None:
    _add(tools, cargo, ".cargo", ("registry", "git"))
    if config := without_credentials(read_start(cargo / "config") or read_start(cargo / "config.toml")):
        tools.home_files[".cargo/config.toml"] = config


def _add_go(tools: UserTools, settings: Mapping[str, str], home: Path) -> None:
    first_workspace = settings.get("GOPATH", "").partition(os.pathsep)[0] or home / "go"
    modules = settings.get("GOMODCACHE") or f"{first_workspace}/pkg/mod"
    if os.path.isabs(modules) and os.path.isdir(f"{modules}/cache/download"):
        tools.downloads["go/pkg/mod"] = Path(os.path.realpath(modules))
        if os.path.isdir(f"{modules}/cache/vcs"):  # whole clones, whose remotes' URLs can hold tokens
            tools.emptied.append("go/pkg/mod/cache/vcs")


def _add_maven(tools: UserTools, home: Path) -> None:
    maven = Path(os.path.realpath(home / ".m2"))
    settings = re.sub(r"(?s)<!--.*?-->", "", os.fsdecode(read_start(maven / "settings.xml")))
    chosen = re.search(r"<localRepository>\s*([^<\0]+?)\s*</localRepository>", settings)
    repository = chosen[1].replace("${user.home}", str(home)) if chosen else f"{maven}/repository"
    if os.path.isabs(repository) and os.path.isdir(f"{repository}/org/apache/maven"):
        tools.downloads[".m2/repository"] = Path(os.path.realpath(repository))
        tools.variables["MAVEN_OPTS"] = _ANY_REPOSITORY
    _add(tools, maven, ".m2", ("wrapper/dists",))
    for path in (
        *maven.glob("wrapper/dists/*/*/conf/settings.xml"),
        *maven.glob("wrapper/dists/*/*/*/conf/settings.xml"),
    ):
        tools.covers[path] = b"<settings/>\n"

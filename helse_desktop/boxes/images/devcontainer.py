"""A project's devcontainer.json, as one Dockerfile: its image or its build, and its variables.

Nothing else in it is ever honoured. Its commands, mounts and privileges would reach the machine that Helse protects.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable, read_text_file
from helse_desktop.boxes.images.dockerfile import MAX_FILE_BYTES, Dockerfile, DockerfileError, parse_dockerfile
from helse_desktop.boxes.images.names import image_name
from helse_desktop.files.exclusions import Exclusions

T = TypeVar("T")

NAME = "devcontainer.json"
_MAX_BYTES = 64 << 10
_BUILD_KEYS = ("dockerfile", "dockerFile", "context", "args", "target")
_ENV_KEYS = ("containerEnv", "remoteEnv")
# These mean something only to an editor, so a run is no different without them.
_FOR_EDITORS = ("$schema", "name", "customizations", "extensions", "settings", "portsAttributes", "shutdownAction")
_VARIABLE = re.compile(r"(\$\{[^{}]*\})")
_VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_KINDS: dict[object, str] = {str: "text", dict: "an object"}


@dataclass(frozen=True)
class DevContainer:
    dockerfile: Dockerfile
    context: Path
    skipped: tuple[str, ...]


def find_devcontainer(project: Path) -> Path | None:
    """Where the specification looks, in its order. Of several in folders of their own, the first by name."""
    folder = project / ".devcontainer"
    found = next((path for path in (folder / NAME, project / f".{NAME}") if os.path.isfile(path)), None)
    return found or (min(folder.glob(f"*/{NAME}"), default=None) if os.path.isdir(folder) else None)


def is_devcontainer(path: Path) -> bool:
    return path.name.endswith(NAME)


def read_devcontainer(path: Path, project: Path, exclusions: Exclusions) -> DevContainer:
    return _Reader(path, project, exclusions).read()


@functools.lru_cache(4)
def _parse(untrusted_text: str) -> Any:
    import json5

    return json5.loads(untrusted_text)


class _Reader:
    def __init__(self, path: Path, project: Path, exclusions: Exclusions) -> None:
        self._path, self._project, self._exclusions = path, project, exclusions
        self._skipped: list[str] = []

    def read(self) -> DevContainer:
        settings = self._settings()
        build = self._field(settings, "build", dict) or {}
        older = {key: settings[key] for key in ("dockerFile", "context") if key in settings}
        known = ("image", "build", *older, *_ENV_KEYS, *_FOR_EDITORS)
        self._skipped += [key for key, value in settings.items() if key not in known and value]
        self._skipped += [f"build.{key}" for key, value in build.items() if key not in _BUILD_KEYS and value]
        build, context = older | build, self._project
        if written := self._field(build, "dockerfile", str) or self._field(build, "dockerFile", str):
            dockerfile = self._built(self._inside(written), build)
            context = self._inside(self._field(build, "context", str) or ".", is_folder=True)
        elif image := self._field(settings, "image", str):
            dockerfile = parse_dockerfile(f"FROM {image_name(self._text(image, 'image'))}\n", self._path)
        else:
            lacks = "uses Docker Compose, which Helse does not run" if "dockerComposeFile" in settings else ""
            problem = f"it {lacks or 'names no image and no Dockerfile'}."
            raise self._error(problem, "Write a sandbox.Dockerfile, which comes first, or choose another image.")
        if steps := [f"ENV {each}" for key in _ENV_KEYS for each in self._variables(settings, key, dockerfile)]:
            dockerfile = parse_dockerfile(dockerfile.followed_by("\n".join(steps)), dockerfile.path)
        return DevContainer(dockerfile, context, tuple(printable(name[:80]) for name in self._skipped))

    def _settings(self) -> dict[str, Any]:
        try:
            settings = _parse(read_text_file(self._inside(self._path.name), _MAX_BYTES).text)
        except (ValueError, RecursionError) as error:
            place = re.match(r"<string>:(\d+) (.*)", str(error))
            why = f" ({printable(place[2][:100])})" if place else ""
            problem, line = f"it is not valid JSON{why}.", int(place[1]) if place else 0
            raise DockerfileError(self._path, line, problem, "Correct it, or choose another image.") from None
        if not isinstance(settings, dict):
            raise self._error("it must hold one object, in braces.")
        return settings

    def _built(self, path: Path, build: dict[str, Any]) -> Dockerfile:
        dockerfile = parse_dockerfile(read_text_file(path, MAX_FILE_BYTES).text, path)
        if target := self._field(build, "target", str):
            dockerfile = dockerfile.up_to(self._text(target, "build.target"))
        arguments = self._variables(build, "args", dockerfile)
        return dockerfile.with_arguments({each.partition("=")[0]: each for each in arguments})

    def _variables(self, holder: dict[str, Any], key: str, dockerfile: Dockerfile) -> Iterator[str]:
        """Each as `NAME="value"`, in a Dockerfile's quoting."""
        for name, value in (self._field(holder, key, dict) or {}).items():
            text = str(value).lower() if isinstance(value, bool) else str(value)
            is_plain = isinstance(value, str | int | float) and text.isprintable() and _VARIABLE_NAME.fullmatch(name)
            if is_plain and (quoted := self._expand(text, dockerfile.escape)) is not None:
                yield f'{name}="{quoted}"'
            else:
                self._skipped.append(f"{'build.' * (key == 'args')}{key}.{name}")

    def _expand(self, text: str, escape: str = "") -> str | None:
        """None if it takes something from this machine. With `escape`, it is to stand between double quotes."""
        pieces = []
        for number, piece in enumerate(_VARIABLE.split(text)):
            match piece[2:-1].split(":", 2) if number % 2 else None:
                case ["containerEnv", name, *default] if escape and _VARIABLE_NAME.fullmatch(name):
                    if default and not re.fullmatch(r"[\w/.:=+-]*", default[0]):
                        return None
                    pieces.append(f"${{{':-'.join([name, *default])}}}")
                    continue
                case ["localEnv" | "env", _, default]:
                    piece = default
                case ["containerWorkspaceFolder"]:
                    piece = "/project"
                case ["containerWorkspaceFolderBasename" | "localWorkspaceFolderBasename"]:
                    piece = printable(self._project.name)
                case ["localEnv" | "env" | "localWorkspaceFolder" | "devcontainerId", *_]:
                    return None
                case [name] if escape and _VARIABLE_NAME.fullmatch(name):  # as in "${PATH}:/opt/bin"
                    pieces.append(piece)
                    continue
            pieces.append("".join(escape * (letter in f'"${escape}') + letter for letter in piece))
        return "".join(pieces)

    def _text(self, written: str, key: str) -> str:
        if (text := self._expand(written.strip())) is None:
            raise self._error(f"`{key}` takes a value from this machine, which Helse never does.", "Give it a default.")
        return text

    def _inside(self, written: str, *, is_folder: bool = False) -> Path:
        """What a run may not see, a build may not read."""
        relative = re.sub(r"^\$\{localWorkspaceFolder\}", lambda _: str(self._project), printable(written.strip()))
        top = Path(os.path.realpath(self._project))
        path = Path(os.path.realpath(self._path.parent / relative.replace("\\", "/")))
        if not path.is_relative_to(top):
            raise self._error(f"{printable(written[:200])} is outside the project.", "Open the folder that holds both.")
        if path != top and self._exclusions.covers(path.relative_to(top).as_posix(), is_folder=is_folder):
            raise self._error(f"{printable(written[:200])} is left out of every run, and so of a build too.")
        if not (os.path.isdir if is_folder else os.path.isfile)(path):
            kind = "folder" if is_folder else "file"
            raise self._error(f"there is no {kind} {printable(written[:200])}.", "Paths start from this file's folder.")
        return self._project / path.relative_to(top)

    def _field(self, holder: dict[str, Any], key: str, kind: type[T]) -> T | None:
        if (value := holder.get(key)) is None or isinstance(value, kind):
            return value
        raise self._error(f"`{key}` must be {_KINDS[kind]}.")

    def _error(self, problem: str, fix: str = "") -> InputError:
        return DockerfileError(self._path, 0, problem, fix)

"""What an environment holds, read from the records that installers leave. Nothing in it is imported or run."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from helse_desktop.boxes.python.environment import Environment
from helse_desktop.files.tree import Tree

_NAME = r"[A-Za-z0-9](?:[\w.]{0,99}[A-Za-z0-9])?"
_VERSION = r"(?:\d+!)?\d+(?:\.\d+)*(?:(?:a|b|rc)\d+)?(?:\.post\d+)?(?:\.dev\d+)?(?:\+[a-z\d]+(?:[._][a-z\d]+)*)?"
_RECORD = re.compile(rf"({_NAME})-(.+?)(?:-py[\d.]+)?\.(?:dist|egg)-info", re.ASCII)
_POINTER = re.compile(r"[\w.+-]+\.(?:pth|py)(?=,)", re.ASCII)
_DESCRIPTIONS = ("METADATA", "entry_points.txt", "direct_url.json", "top_level.txt", "INSTALLER", "RECORD")
_MAX_FILE_BYTES = 1024 * 1024


@dataclass(frozen=True)
class OwnPackage:
    """One that was installed from a folder of the project."""

    name: str
    record: str  # the name of its dist-info folder
    folder: Path
    is_editable: bool


@dataclass
class Contents:
    pins: list[str] = field(default_factory=list)  # NAME==VERSION, for what came from an index
    own: list[OwnPackage] = field(default_factory=list)
    # What came from a file or an address, by name. An index's package of the same name could be a stranger's.
    from_elsewhere: list[str] = field(default_factory=list)
    editable_outside: dict[str, Path] = field(default_factory=dict)  # those of them whose code stays in a folder


def read_contents(environment: Environment, project: Path) -> Contents:
    contents = Contents()
    if (library := environment.library) is None:
        return contents
    tree = Tree(library)
    for record in filter(None, map(_RECORD.fullmatch, _names(library))):
        name = re.sub(r"[_.]+", "-", record[1]).lower()
        origin = _read(tree, f"{record[0]}/direct_url.json")
        # Conda's packages name the folder that they were built in.
        if not origin or _read(tree, f"{record[0]}/INSTALLER").strip() == b"conda":
            if re.fullmatch(_VERSION, record[2], re.ASCII):
                contents.pins.append(f"{name}=={record[2]}")
            else:
                contents.from_elsewhere.append(name)
            continue
        folder, is_editable = _source_folder(origin)
        if folder and folder.is_relative_to(project):
            contents.own.append(OwnPackage(name, record[0], folder, is_editable))
            continue
        contents.from_elsewhere.append(name)
        if folder and is_editable:
            contents.editable_outside[name] = folder
    return contents


def own_files(environment: Environment, project: Path, contents: Contents) -> dict[str, bytes]:
    """The small files of site-packages that make the project's own code importable, by their paths there."""
    if (library := environment.library) is None:
        return {}
    tree, files = Tree(library), dict[str, bytes]()
    for name in _names(library):  # `setup.py develop` and `conda develop` leave only a line in one of these.
        if name.endswith(".pth") and (lines := list(_lines_about(project, _read(tree, name)))):
            files[name] = b"".join(lines)
    for package in contents.own:
        paths = [f"{package.record}/{name}" for name in _DESCRIPTIONS]
        if package.is_editable:
            listed = _read(tree, f"{package.record}/RECORD").decode(errors="replace").splitlines()
            paths += [found[0] for found in map(_POINTER.match, listed) if found]
        else:
            source = package.folder / "src" if os.path.isdir(package.folder / "src") else package.folder
            files[f"{package.name}.pth"] = os.fsencode(source) + b"\n"
        files |= {path: data for path in paths if (data := _read(tree, path))}
    return files


def _lines_about(project: Path, untrusted_text: bytes) -> Iterator[bytes]:
    for line in untrusted_text.splitlines():
        if Path(line.decode(errors="replace").strip()).is_relative_to(project):
            yield line + b"\n"


def _source_folder(untrusted_origin: bytes) -> tuple[Path | None, bool]:
    """The folder that a direct_url.json names, if it names one, and whether the install is editable."""
    with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        origin = json.loads(untrusted_origin)
        address = urlsplit(origin["url"])
        if address.scheme == "file":
            path = unquote(address.path)
            path = path.removeprefix("/") if re.match(r"/[A-Za-z]:", path) else path
            return Path(os.path.realpath(path)), origin["dir_info"].get("editable") is True
    return None, False


def _names(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _read(tree: Tree, path: str) -> bytes:
    try:
        with tree.open(path) as file:
            return file.read(_MAX_FILE_BYTES)
    except OSError:
        return b""

"""Folders of wheels that the person's pip settings name, made fit to attach to an install box."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from helse_desktop.packages.pip_sources import ADDRESS_SETTINGS, is_remote
from helse_desktop.packages.sources import in_home

_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")


@dataclass
class LocalSources:
    folders: dict[str, Path] = field(default_factory=dict)  # by attachment name
    names: dict[str, str] = field(default_factory=dict)  # the attachment that stands for each address

    def in_box(self, settings: Mapping[str, str], attached: Mapping[str, str]) -> dict[str, str]:
        """`settings`, with each folder at its place in the box. One that does not exist is dropped, as pip does."""
        moved = dict(settings)
        for setting in settings.keys() & ADDRESS_SETTINGS:
            moved[setting] = " ".join(
                address if is_remote(address) else _file_url(attached[self.names[address]])
                for address in settings[setting].split()
                if is_remote(address) or address in self.names
            )
            if setting == "index-url" and not moved[setting]:
                moved[setting] = "file:///nonexistent"  # Without one, pip would turn to the public index.
        return moved


def gather(settings: Mapping[str, str], environ: Mapping[str, str], scratch: Path) -> LocalSources:
    found = LocalSources()
    for setting in ADDRESS_SETTINGS:
        for address in settings.get(setting, "").split():
            path = None if is_remote(address) else _path_of(address, environ)
            if path is None or not path.exists() or address in found.names:
                continue
            name = found.names[address] = f"source-{len(found.names)}"
            if setting == "find-links" and not _holds_only_archives(path):
                path = _archives_of(path, scratch / name)
            found.folders[name] = path.resolve()
    return found


def _path_of(address: str, environ: Mapping[str, str]) -> Path:
    if address.lower().startswith("file:"):
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        return Path(url2pathname(urlsplit(address).path))
    return in_home(address, environ)


def _file_url(path: str) -> str:
    from urllib.parse import quote

    return f"file://{quote(path)}"


def _holds_only_archives(folder: Path) -> bool:
    """Whether it can be shown as it is: there is nothing else in it, and a container's user can read it."""
    if not folder.is_dir() or folder.stat().st_mode & 0o005 != 0o005:
        return False
    return all(_is_archive(path) and not path.is_symlink() and _is_public(path) for path in folder.iterdir())


def _archives_of(source: Path, target: Path) -> Path:
    target.mkdir()
    target.chmod(0o755)
    folder = source if source.is_dir() else source.parent  # A page of links usually stands beside its files.
    for path in [source] if _is_archive(source) else filter(_is_archive, folder.iterdir()):
        if not (_is_public(path) and _link(path.resolve(), target / path.name)):
            shutil.copyfile(path, target / path.name)
            (target / path.name).chmod(0o644)
    return target


def _link(source: Path, target: Path) -> bool:
    try:
        os.link(source, target)
    except OSError:
        return False
    return True


def _is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVES) and path.is_file()


def _is_public(path: Path) -> bool:
    return bool(path.stat().st_mode & 0o004)
